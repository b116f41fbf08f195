package plan

import (
	"slices"
	"time"
)

const (
	// unschedulableGrace is how long the scheduler gets to place a surge pod.
	unschedulableGrace = 5 * time.Second
	// handOverDelay gives kube-proxy time to route to a new pod before the old goes.
	handOverDelay = 2 * time.Second
	// restartProbation is how long a new pod that has restarted must stay Ready.
	restartProbation = time.Minute
	// unreadyPatience is how long a surge waits for an unready pod that is in the way.
	unreadyPatience = time.Minute
	// blipPatience is how long a pod that has served must be unready to count as broken.
	blipPatience = 10 * time.Second
	// returnGrace is how long a node that is Ready again gets for its pods to be so too.
	returnGrace = 15 * time.Second
	// confirmationLife is how long a Confirm counts as fresh.
	confirmationLife = time.Second
	// watchPatience is how long the watch gets to show a created pod. One that was
	// created and deleted while the watch was broken never shows.
	watchPatience = 30 * time.Second
	// failureMemory is how long after its last dead pod a node is forgiven.
	failureMemory = 30 * time.Minute
	// missingImagePatience lets a push that is a little late arrive, and registryPatience
	// covers the kubelet's first four attempts.
	missingImagePatience = 30 * time.Second
	registryPatience     = 2 * time.Minute
	// quotaYield is how long pullers keep out of the way of a pod that was refused.
	quotaYield = 10 * time.Second
	// quotaPatience is how long new nodes leave a full quota to a node whose old pod is stopping.
	quotaPatience = time.Minute
	// canaryRefusalMemory is how long after its backoff a node that is no canary keeps its refusal.
	// It is longer than a pause between two rounds of creates.
	canaryRefusalMemory = 30 * time.Second
	// inspectionLife is how long after it was found drained a node may start without another look.
	inspectionLife = 30 * time.Second
	// maxInFlight bounds the requests of one DaemonSet, and with that how old a
	// decision can be when the rate limit lets its request through.
	maxInFlight = 64
	// slowCreate is how long a create may keep the next round of creates waiting.
	slowCreate = 500 * time.Millisecond
)

// schedule is the first and the longest delay of a backoff.
type schedule struct{ first, longest time.Duration }

var (
	// Passing faults are retried soon, and what will be refused again seldom.
	retrySchedule      = schedule{200 * time.Millisecond, 2 * time.Second}
	refusalSchedule    = schedule{200 * time.Millisecond, 30 * time.Second}
	failureSchedule    = schedule{time.Second, 15 * time.Minute}
	placementSchedule  = schedule{2 * time.Second, 5 * time.Minute}
	inspectionSchedule = schedule{time.Second, 5 * time.Second}
	roundSchedule      = schedule{100 * time.Millisecond, 5 * time.Second}
)

// backoff is a delay that doubles with every failure.
type backoff struct {
	until time.Time
	delay time.Duration
}

func (b *backoff) lengthen(now time.Time, s schedule) {
	b.delay = min(max(2*b.delay, s.first), s.longest)
	b.until = now.Add(b.delay)
}

// slowStart lets creates out in rounds of 1, 2, 4 and so on, and pauses after a
// failure, so that a refusal that applies to every pod is not provoked on every node.
type slowStart struct {
	// extra is how many requests beyond the first may be out at once.
	extra    int
	out      []sentCreate
	pause    backoff
	lastNode *node
}

type sentCreate struct {
	node *node
	at   time.Time
}

// opensAt is when another request may go out, unless an answer comes first.
func (s *slowStart) opensAt(now time.Time) time.Time {
	if now.Before(s.pause.until) {
		return s.pause.until
	}
	if len(s.out) <= s.extra {
		return now
	}
	return s.out[len(s.out)-s.extra-1].at.Add(slowCreate)
}

func (s *slowStart) sent(n *node, now time.Time) { s.out = append(s.out, sentCreate{n, now}) }

// answered ends n's request, and reports whether it went out through s.
func (s *slowStart) answered(n *node) bool {
	before := len(s.out)
	s.out = slices.DeleteFunc(s.out, func(c sentCreate) bool { return c.node == n })
	return len(s.out) < before
}

func (s *slowStart) succeeded() {
	s.extra = min(s.extra+1, maxInFlight-1)
	s.pause, s.lastNode = backoff{}, nil
}

// failed pauses all nodes, unless the fault seems to lie with one alone.
func (s *slowStart) failed(n *node, now time.Time) {
	s.extra = 0
	if n != s.lastNode && !now.Before(s.pause.until) {
		s.pause.lengthen(now, roundSchedule)
	}
	s.lastNode = n
}

// idle starts the next burst of creates from one again.
func (s *slowStart) idle() {
	if len(s.out) == 0 {
		s.extra = 0
	}
}

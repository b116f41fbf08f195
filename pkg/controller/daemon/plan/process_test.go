package plan

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// process is one running daemon controller: a Fleet, how far it has read each
// watch, and its requests in flight.
type process struct {
	// inVain is true where the last Measure met a node that no fallback can help.
	inVain                             map[string]bool
	fleet                              *Fleet
	podAt, pullerAt, nodeAt, settingAt int
	// pods, pullers, nodes, history and permit are what its watches have shown.
	pullers map[string]types.UID
	pods    podSet
	nodes   map[string]simNode
	history *revision.History
	permit  *release.Permit
	// recorded is the last history that had the template, and daemonSet what history is of.
	recorded  *revision.History
	daemonSet *appsv1.DaemonSet
	// permitAt is the version of the DaemonRollout that permit comes from.
	permitAt int
	// spec is what the Fleet was last configured with. It has no History before that.
	spec Spec
	past Past
	// standsDown is true while it must leave the DaemonSet to the stock controller.
	standsDown bool

	pinning  pinningJob
	requests []*request
	wake     time.Time
	books    *books
}

func (p *process) acts() bool { return !p.standsDown && p.spec.History != nil }

// fallsBack is true while the template has no revision.
func (p *process) fallsBack() bool { return p.history != p.recorded }

type request struct {
	Action
	// under is the index of the settings that it was decided under.
	under   int
	outcome *Outcome
	// onEligibleNode is true if the sender took the node to be eligible.
	onEligibleNode bool
	// relieved is true if the sender saw another pod of the node serving.
	relieved bool
	// joinsSurvey is true for a Survey that one read answers together with an earlier one.
	joinsSurvey bool
	// subject is the planner's record of the node. A restart, or a node that joins again, brings another.
	subject *node
}

// fate is what happens to a request on its way.
type fate int

const (
	answered fate = iota
	turnedAway
	requestLost
	replyLost
	refused
	fateCount
)

// failer is what *testing.T and *rapid.T share. Fatalf does not return.
type failer interface {
	Fatalf(format string, args ...any)
}

// sim is a world with controllers. A broken promise fails its test on the spot.
type sim struct {
	*world
	configMaps *configMaps
	t          failer
	processes  []*process
	seeds      uint64
	// queueLength is how many requests of a priority may wait for the rate limit.
	queueLength int
	// longLine replaces the Fleet's unless it is zero, so that a few nodes can make one.
	longLine int
	// sent is every action so far.
	sent []Action
	// sabotage breaks the engine on purpose, between its decisions.
	sabotage sabotage
	staging
	referee
	rollbacks
}

type sabotage struct {
	beforeNext func(*Fleet)
	onAction   func(*Action, uint64)
	onSpec     func(*Spec)
	onRoom     func(*Room)
	onProgress func(*release.Progress)
	// losesAbortMark drops the rollout controller's writes to revisions.
	losesAbortMark bool
}

func newSim(t failer, first settings, nodes ...simNode) *sim {
	s := &sim{world: newWorld(first), configMaps: newConfigMaps(), t: t, referee: newReferee(), queueLength: math.MaxInt}
	s.undone, s.wasStable = map[int64]map[image]bool{}, map[image]bool{}
	for _, n := range nodes {
		s.putNode(n)
	}
	s.processes = []*process{s.boot(newBooks(), Past{})}
	return s
}

func (s *sim) boot(b *books, past Past) *process {
	s.seeds++
	p := &process{inVain: map[string]bool{}, fleet: NewFleet(s.seeds), books: b, past: past, nodes: map[string]simNode{}, nodeAt: len(s.nodeLog), settingAt: len(s.settingsLog) - 1}
	p.fleet.longLine = cmp.Or(s.longLine, p.fleet.longLine)
	for _, name := range s.nodeNames() {
		p.nodes[name], b.down[name] = s.nodes[name], s.nodes[name].down
		p.fleet.SetNode(s.nodes[name].info())
	}
	maps.DeleteFunc(b.taken, func(name string, t *taking) bool { return p.nodes[name].name == "" || t.endsOn(p.nodes[name]) })
	s.relist(p)
	s.listPullers(p)
	s.readPermit(p)
	s.readSettings(p)
	return p
}

// restart kills a process. Its requests land or are lost before the next one lists.
func (s *sim) restart(i int, f fate) {
	p := s.processes[i]
	s.abandon(p, f)
	var past Past
	if old := s.seen(p); p.acts() && old.generation == s.settings().generation && old.uid == s.settings().uid {
		summary := p.fleet.Summary(s.now)
		past = Past{Complete: summary.Reason == wellknown.ReasonComplete, Moving: summary.Moving, Stalled: summary.Reason == wellknown.ReasonProgressDeadlineExceeded}
	}
	s.restarting(p)
	if i == 0 {
		s.report, s.decidedFor = nil, syncInputs{}
	}
	s.processes[i] = s.boot(p.books, past)
}

func (s *sim) abandon(p *process, f fate) {
	for _, r := range p.requests {
		s.execute(p, r, f)
	}
	p.requests = nil
}

func (s *sim) seen(p *process) settings { return s.settingsLog[p.settingAt] }

func (s *sim) relist(p *process) {
	p.pods, p.podAt = podSet{}, len(s.podLog)
	var ours []*Pod
	for _, pod := range s.pods.sorted() {
		if pod.incarnation == s.seen(p).incarnation {
			p.pods[pod.Name] = pod
			ours = append(ours, &pod.Pod)
			p.books.sawPod(pod)
		} else {
			p.fleet.Occupied(pod.Node)
		}
	}
	p.fleet.Relist(ours, s.now)
}

const everything = 1 << 30

func (s *sim) showPods(p *process, most int) {
	for ; most > 0 && p.podAt < len(s.podLog); most, p.podAt = most-1, p.podAt+1 {
		c := &s.podLog[p.podAt]
		switch pod := &c.object; {
		case pod.incarnation != s.seen(p).incarnation:
			if c.deleted {
				p.fleet.Vacated(pod.Node)
			} else {
				p.fleet.Occupied(pod.Node)
			}
		case c.deleted && !pod.Terminating && !pod.Orphan:
			delete(p.pods, pod.Name)
			p.fleet.Stray(pod.Name, pod.UID)
		case c.deleted:
			delete(p.pods, pod.Name)
			p.fleet.DeletePod(pod.Name, pod.UID)
		default:
			p.pods[pod.Name] = *pod
			p.fleet.SetPod(&pod.Pod, s.now)
			p.books.sawPod(*pod)
		}
	}
}

func (s *sim) showNodes(p *process, most int) {
	for ; most > 0 && p.nodeAt < len(s.nodeLog); most, p.nodeAt = most-1, p.nodeAt+1 {
		c := s.nodeLog[p.nodeAt]
		if c.deleted {
			delete(p.nodes, c.object.name)
			p.fleet.DeleteNode(c.object.name)
		} else {
			p.nodes[c.object.name] = c.object
			p.fleet.SetNode(c.object.info())
		}
		s.sawNode(p, c)
	}
}

func (s *sim) showSettings(i int) {
	switch p := s.processes[i]; {
	case p.settingAt == len(s.settingsLog)-1:
	case s.seen(p).uid != s.settings().uid:
		s.restart(i, replyLost)
	default:
		s.readSettings(p)
	}
}

// readSettings does the work of the history job, and passes its result on.
func (s *sim) readSettings(p *process) {
	before := s.seen(p)
	p.settingAt = len(s.settingsLog) - 1
	if p.standsDown, _, _ = s.authorityOf(p); p.standsDown {
		return
	}
	if !s.revisionWritesFail {
		for _, object := range p.recorded.Lost(s.settings().revisions, p.fleet.IsHeldBack()) {
			s.edit(func(s *settings) { s.putRevision(object) })
		}
	}
	if !s.settings().isRecorded() && !s.revisionWritesFail {
		s.edit(func(settings *settings) { settings.record("", s.now) })
	}
	p.settingAt = len(s.settingsLog) - 1
	switch now := s.seen(p); {
	case !now.isRecorded():
		fallback, err := revision.FallbackFor(now.daemonSet(), now.template(), now.revisions, p.fleet.HashesInUse())
		if err != nil {
			s.violate("empty nodes: there is no history to serve them from: %v", err)
		}
		p.history, p.daemonSet = fallback.History, cmp.Or(fallback.Earlier, now.daemonSet())
	case p.history != p.recorded || p.history == nil || before.generation != now.generation || !slices.Equal(before.revisions, now.revisions) || before.unparked:
		p.history, p.daemonSet = now.history(), now.daemonSet()
		p.recorded = p.history
	}
	if p.permit == nil && before.generation != s.seen(p).generation {
		// Only a fresh read may say that a release is not staged.
		s.readPermit(p)
	}
	s.configure(p)
}

func (s *sim) configure(p *process) {
	if p.standsDown || p.history == nil {
		return
	}
	seen := s.seen(p)
	spec := SpecFor(p.daemonSet, seen.policy, p.history, p.permit)
	spec.Policy.Paused = spec.Policy.Paused || p.fallsBack()
	if seen.permit != nil {
		spec.Permit = seen.permit
	}
	_, spec.TakingOver, _ = s.authorityOf(p)
	spec.ConfigHold = p.configHold()
	if s.sabotage.onSpec != nil {
		s.sabotage.onSpec(&spec)
	}
	if p.spec.History == nil {
		p.past.Began = spec.History.Target.Created
		p.fleet.Resume(p.past)
	}
	p.spec = spec
	p.fleet.Configure(spec, s.now)
	s.sawSettings(p)
}

// think lets a process decide, and send what its queue has room for.
func (s *sim) think(p *process) {
	_, takingOver, until := s.authorityOf(p)
	if takingOver != p.spec.TakingOver {
		s.configure(p)
	}
	if p.wake = until; !p.acts() {
		return
	}
	if s.sabotage.beforeNext != nil {
		p.fleet.refresh(s.now)
		s.sabotage.beforeNext(p.fleet)
	}
	room := s.roomIn(p)
	if s.sabotage.onRoom != nil {
		s.sabotage.onRoom(&room)
	}
	s.showEvents(p)
	var actions []Action
	var wake time.Time
	s.checkIsNoProgress(p, "a request without an answer", func() { actions, wake = p.fleet.NextWithin(s.now, room) })
	p.wake = earliest(p.wake, wake)
	for i, a := range actions {
		if s.sabotage.onAction != nil {
			s.sabotage.onAction(&a, s.seeds+uint64(len(s.sent)))
		}
		r := &request{Action: a, subject: p.fleet.nodes[a.Node], under: p.settingAt, onEligibleNode: p.takesAsEligible(a)}
		r.relieved = p.pods.count(a.Node, func(q simPod) bool { return q.serving() && q.Name != a.Pod }) > 0
		r.joinsSurvey = a.Verb == Survey && slices.ContainsFunc(actions[:i], isSurvey)
		s.sent = append(s.sent, a)
		s.checkSent(p, r)
		p.requests = append(p.requests, r)
	}
}

func (s *sim) roomIn(p *process) Room {
	room, forGaps := Room{Urgent: s.queueLength, Patient: s.queueLength}, s.queueLength
	for _, r := range p.requests {
		switch {
		case r.outcome != nil || r.Urgent && r.Verb == Delete:
		case r.EndsGap:
			forGaps--
		case r.Urgent:
			room.Urgent--
		default:
			room.Patient--
		}
	}
	room.Urgent = min(room.Urgent, forGaps)
	room.ForGaps = forGaps - room.Urgent
	return room
}

// storeMark writes the next mark that a Fleet asks for.
func (s *sim) storeMark(p *process) {
	if !p.acts() || p.fallsBack() || s.seen(p).uid != s.settings().uid {
		return
	}
	p.fleet.Summary(s.now)
	mark, ok := p.fleet.NextMark()
	if !ok {
		return
	}
	a, err := p.history.Annotation(mark)
	if err != nil {
		s.violate("a mark cannot be encoded: %v", err)
	}
	if a.Object != nil && s.settings().revisionNamed(a.Object.Name) == a.Object {
		s.wasStable[imageOf(mark.On)] = s.annotate(a) && mark.Applied.At.IsZero() || s.wasStable[imageOf(mark.On)]
	}
}

func (s *sim) execute(p *process, r *request, f fate) {
	if r.outcome != nil {
		return
	}
	outcome, effective := Outcome{Result: Unknown}, false
	switch f {
	case answered, replyLost:
		before := s.pods[r.Pod]
		served := s.serve(r.Action, s.settingsLog[r.under].incarnation)
		if effective = served.Result == Succeeded; effective {
			s.checkEffect(p, r, before)
			s.checkFallback(p, r)
		}
		if f == answered {
			outcome = served
		}
	case turnedAway:
		outcome = Outcome{Result: Rejected, Message: "too many requests"}
	case refused:
		outcome = Outcome{Result: Rejected, Message: "exceeded quota", Lasting: true, OverQuota: r.Verb == Create}
		s.refusedPull[r.Node] = s.refusedPull[r.Node] || r.Verb == Pull
	default:
	}
	r.outcome = &outcome
	if !effective {
		p.books.refund(r)
	}
}

func (s *sim) reply(p *process, r *request) {
	s.execute(p, r, answered)
	p.requests = slices.DeleteFunc(p.requests, func(q *request) bool { return q == r })
	if r.Verb == Inspect && r.outcome.Drained {
		p.books.inspected[r.Node] = s.now
	}
	if r.Verb == Survey && r.outcome.Result != Succeeded || (r.Verb == Create || r.Verb == Delete) && r.outcome.Lasting {
		p.books.failed[r.subject] = failedRequest{r, s.now}
	}
	if delete(p.books.overQuota, r.subject); r.outcome.OverQuota {
		p.books.overQuota[r.subject], p.books.sawQuotaRefuse = r, true
	}
	if done := func() { p.fleet.Done(r.Action, *r.outcome, s.now) }; r.outcome.Lasting {
		s.checkIsNoProgress(p, "a refusal", done)
	} else {
		done()
	}
}

func (s *sim) run(p simPod) {
	if s.world.run(p); p.serving() && !s.pods[p.Name].serving() {
		s.harm(p.Node)
	}
}

// exchange lets every controller catch up, decide and be answered, without faults.
func (s *sim) exchange() {
	for i := range s.processes {
		s.showNodes(s.processes[i], everything)
		s.showPods(s.processes[i], everything)
		s.showPullers(s.processes[i], everything)
		s.showSettings(i)
		p := s.processes[i]
		s.showPermit(p)
		s.keepConfig(p)
		s.think(p)
		s.storeMark(p)
		for len(p.requests) > 0 {
			s.reply(p, p.requests[0])
		}
	}
	s.sendReport()
	s.syncRollout(noWriteFails)
}

// round is an exchange and one step of every pod. It reports whether anything happened.
func (s *sim) round() bool {
	activity := func() int {
		return len(s.podLog) + len(s.pullerLog) + len(s.settingsLog) + len(s.sent) + s.rolloutVersion
	}
	before, waiting := activity(), slices.ContainsFunc(s.processes, func(p *process) bool { return len(p.requests) > 0 })
	s.exchange()
	s.runStock()
	for _, pod := range s.pods.sorted() {
		s.run(pod)
	}
	s.runPullers()
	s.checkAlways()
	return waiting || activity() != before
}

// pass runs without faults for a time, skipping the stretches in which all wait.
func (s *sim) pass(d time.Duration) {
	for end, busy := s.now.Add(d), 0; s.now.Before(end); {
		if s.round() {
			if busy++; busy > 2000 {
				s.violate("the controllers never come to rest")
			}
			s.now = s.now.Add(100 * time.Millisecond)
			continue
		}
		s.checkAtRest()
		next := earliest(end, s.rolloutWake)
		for _, p := range s.processes {
			next = earliest(next, p.wake)
		}
		if !next.After(s.now) {
			s.violate("a controller asks to be woken in the past")
		}
		s.now = s.nextChange(next)
	}
}

// nextChange is when the world next changes by itself, or limit if that is sooner.
func (w *world) nextChange(limit time.Time) time.Time {
	if w.probesFailUntil.After(w.now) {
		limit = earliest(limit, w.probesFailUntil)
	}
	for _, p := range w.pods {
		if p.Terminating && p.stopsAt().After(w.now) {
			limit = earliest(limit, p.stopsAt())
		}
	}
	return w.nextPullChange(limit)
}

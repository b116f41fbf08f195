// Package throttle shares one client rate limit among DaemonSets. Work waits in
// a line for each, before it has a goroutine, a request or a deadline, so that a
// backlog costs little memory and causes no timeouts.
package throttle

import (
	"container/list"
	"context"
	"math"
	"sync"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

const (
	// ownPlaces is how many jobs of each priority a line may run beyond sharedPlaces,
	// so that no DaemonSet whose requests hang can stop another.
	ownPlaces = 2
	// mostExtras is how many such jobs all lines together may run. The own places of
	// hundreds of lines would flood an API server until it dropped its watchers.
	mostExtras = 16
	// hangsAfter is when a job stops counting against mostExtras.
	hangsAfter = 2 * time.Second
	// A line has room for as many waiting jobs of each priority as the rate limit
	// serves in backlogTime, within these bounds. What waits can no longer be changed.
	backlogTime                     = 500 * time.Millisecond
	shortestBacklog, longestBacklog = 1, 64
)

// sharedPlaces is how many running jobs keep a job of a priority from starting.
var sharedPlaces = [priorities]int{
	// Below the 100 streams of one connection.
	Pressing: 64, Urgent: 64,
	// An API server that cannot keep up with the rate limit queues what it has been
	// sent, and there an urgent request cannot overtake.
	Patient: 16,
}

// window limits the running jobs that are not slow yet. More make an API server no faster,
// and their bursts make it close other clients' watches.
type window struct {
	// Lines that have no job running may use the spare places too.
	places, spare int
	slowAfter     time.Duration
}

// windows let jobs of each priority start at the same rate if all are slow.
var windows = [priorities]window{
	Pressing: {6, 2, 250 * time.Millisecond},
	// No budget limits these, and each pod brings more writes from the scheduler and its kubelet.
	Urgent: {6, 2, 250 * time.Millisecond},
	// Their answers may be read in batches.
	Patient: {12, 4, 500 * time.Millisecond},
}

// Priority orders jobs. Among those of one priority the lines take turns.
type Priority int

const (
	// Pressing jobs end a gap that a patient one has begun, and go before all others.
	Pressing Priority = iota
	// Urgent jobs go before all patient ones.
	Urgent
	// Patient jobs get what is left of the rate limit.
	Patient
	priorities
)

// Job is work that makes requests. The first has been paid for when it starts.
type Job func(context.Context)

// Throttle is the rate limiter for the clients that jobs use. A request from
// outside a job finds at most one job ahead of it.
type Throttle struct {
	flowcontrol.RateLimiter
	backlogSize int
	lanes       [laneCount]callQueue
	workers     workers

	mu sync.Mutex
	// turns holds the backlogs that are not empty, the next to be served first.
	turns   [priorities]list.List
	running int
	// extras counts the running jobs that found no shared place, and do not hang.
	extras int
	// recent counts the running jobs that are not slow yet.
	recent [priorities]int
	pace   pace
	// dispatching is true while a goroutine is starting jobs.
	dispatching bool
	dispatcher  sync.WaitGroup
	lifetime    context.Context // It bounds the dispatcher, which comes and goes.
	end         context.CancelFunc
}

// New wraps a first-come, first-served limiter.
func New(inner flowcontrol.RateLimiter) *Throttle {
	t := &Throttle{RateLimiter: inner, workers: workers{idle: make(chan func())}}
	for i := range t.lanes {
		t.lanes[i] = callQueue{turn: make(chan struct{}, 1), recent: make(chan struct{}, mostRecentCalls)}
	}
	t.backlogSize = int(min(max(float64(inner.QPS())*backlogTime.Seconds(), shortestBacklog), longestBacklog))
	t.lifetime, t.end = context.WithCancel(context.Background())
	return t
}

// Unlimited returns the limiter for a Throttle without a rate limit.
func Unlimited() flowcontrol.RateLimiter { return unlimited{flowcontrol.NewFakeAlwaysRateLimiter()} }

type unlimited struct{ flowcontrol.RateLimiter }

func (unlimited) QPS() float32 { return math.MaxFloat32 }

// Close returns once nothing of the Throttle is running. Close its lines first.
func (t *Throttle) Close() {
	t.end()
	t.dispatcher.Wait()
	t.workers.all.Wait()
}

// Wait lets the first request of a job through at once.
func (t *Throttle) Wait(ctx context.Context) error {
	if job, ok := ctx.Value(startedKey{}).(*startedJob); ok && !job.spent.Swap(true) {
		return nil
	}
	if c, ok := ctx.Value(callKey{}).(*call); ok && !c.begun.Swap(true) {
		return t.beginCall(ctx, c)
	}
	return t.RateLimiter.Wait(ctx)
}

// Line is the jobs of one DaemonSet.
type Line struct {
	throttle *Throttle
	backlogs [priorities]backlog
	started  sync.WaitGroup
}

type backlog struct {
	line    *Line
	waiting []waitingJob
	running int
	// turn is its place in Throttle.turns, or nil.
	turn *list.Element
	// refill is called, once, when a backlog that had no room is half empty.
	refill func()
}

type waitingJob struct {
	ctx context.Context
	job Job
}

// NewLine returns an empty Line.
func (t *Throttle) NewLine() *Line {
	l := &Line{throttle: t}
	for p := range l.backlogs {
		l.backlogs[p].line = l
	}
	return l
}

// Room returns how many more jobs of a priority should be given to the Line. If
// that is none, refill will be called when there is room again. It must not block.
func (l *Line) Room(p Priority, refill func()) int {
	t, b := l.throttle, &l.backlogs[p]
	t.mu.Lock()
	defer t.mu.Unlock()
	room := max(t.backlogSize-len(b.waiting), 0)
	if room == 0 {
		b.refill = refill
	}
	return room
}

// Go runs a job in the background when its turn comes.
func (l *Line) Go(ctx context.Context, p Priority, job Job) {
	t, b := l.throttle, &l.backlogs[p]
	t.mu.Lock()
	defer t.mu.Unlock()
	b.waiting = append(b.waiting, waitingJob{ctx, job})
	if b.turn == nil {
		b.turn = t.turns[p].PushBack(b)
	}
	t.dispatch()
}

// Close drops the jobs that have not started, and waits for those that have.
func (l *Line) Close() {
	l.throttle.mu.Lock()
	for p := range priorities {
		l.throttle.empty(&l.backlogs[p], p)
	}
	l.throttle.mu.Unlock()
	l.started.Wait()
}

func (t *Throttle) empty(b *backlog, p Priority) {
	if b.turn != nil {
		t.turns[p].Remove(b.turn)
	}
	b.waiting, b.turn = nil, nil
}

// next returns the backlog whose turn it is, or nil if none may start a job.
func (t *Throttle) next() (*backlog, Priority) {
	for p := range priorities {
		w := windows[p]
		for turn := t.turns[p].Front(); turn != nil && t.recent[p] < w.places+w.spare; turn = turn.Next() {
			b := turn.Value.(*backlog)
			hasPlace := t.running < sharedPlaces[p] || b.running < ownPlaces && t.extras < mostExtras
			if hasPlace && (t.recent[p] < w.places || b.running == 0) {
				return b, p
			}
		}
	}
	return nil, 0
}

// dispatch starts the jobs that the limit has room for, and leaves a goroutine to
// wait for the rest. The lock is held.
func (t *Throttle) dispatch() {
	for b, p := t.next(); b != nil && !t.dispatching; b, p = t.next() {
		if t.TryAccept() {
			t.start(b, p)
			continue
		}
		t.dispatching = true
		t.dispatcher.Go(t.awaitToken)
	}
}

// awaitToken picks the job only once it has the token, so that an urgent one
// that came meanwhile gets it.
func (t *Throttle) awaitToken() {
	if t.RateLimiter.Wait(t.lifetime) != nil {
		return
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if b, p := t.next(); b != nil {
		t.start(b, p)
	}
	t.dispatching = false
	t.dispatch()
}

func (t *Throttle) start(b *backlog, p Priority) {
	first := b.waiting[0]
	b.waiting[0], b.waiting = waitingJob{}, b.waiting[1:]
	if len(b.waiting) == 0 {
		t.empty(b, p)
	} else {
		t.turns[p].MoveToBack(b.turn)
	}
	if b.refill != nil && len(b.waiting) <= t.backlogSize/2 {
		b.refill()
		b.refill = nil
	}
	endRecent, endExtra := t.countFor(&t.recent[p], windows[p].slowAfter), func() {}
	if t.running >= sharedPlaces[p] {
		endExtra = t.countFor(&t.extras, hangsAfter)
	}
	now := time.Now()
	t.pace.count(now)
	b.running++
	t.running++
	b.line.started.Add(1)
	t.workers.run(t.lifetime, func() {
		defer b.line.started.Done()
		first.job(context.WithValue(first.ctx, startedKey{}, &startedJob{slowAt: now.Add(windows[p].slowAfter)}))

		t.mu.Lock()
		defer t.mu.Unlock()
		b.running--
		t.running--
		endRecent()
		endExtra()
		t.dispatch()
	})
}

// countFor counts a job until it ends, or for a time at most. The lock is held, for end too.
func (t *Throttle) countFor(count *int, longest time.Duration) (end func()) {
	*count++
	expiry := time.AfterFunc(longest, func() {
		t.mu.Lock()
		defer t.mu.Unlock()
		*count--
		t.dispatch()
	})
	return func() {
		if expiry.Stop() {
			*count--
		}
	}
}

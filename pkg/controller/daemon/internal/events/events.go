// Package events records events on DaemonSets.
package events

import (
	"context"
	"sync"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/recording"
	"github.com/baton-k8s/baton/staging/wellknown"
)

const component = "baton-controller-manager"

// Recorder is safe for concurrent use.
type Recorder struct {
	clock clock.PassiveClock
	// Each recorder writes one event at a time, so the many routine ones have their own.
	events, routineEvents record.EventRecorder
	// shared rations the routine events of all DaemonSets together.
	shared *rate.Limiter
}

// Allowances ration the events that one DaemonSet has one of for every pod. The job
// that records those holds them, so they end with it. The zero value is ready for use.
type Allowances struct {
	mu       sync.Mutex
	byReason map[wellknown.EventReason]*rate.Limiter
}

// The broadcaster drops what exceeds this same allowance, but only after it has
// worked out a patch for each event.
const (
	routineBurst    = 25
	routineInterval = 5 * time.Minute
)

// An event costs the API server a write, so hundreds of DaemonSets that get their pods at
// once would add thousands to its busiest minute.
const (
	sharedBurst     = 10 * routineBurst
	sharedPerSecond = 2
)

// take never refuses the first event after a quiet spell, so that no DaemonSet's work goes unmentioned.
func (a *Allowances) take(reason wellknown.EventReason, shared *rate.Limiter, now time.Time) bool {
	a.mu.Lock()
	defer a.mu.Unlock()
	if a.byReason == nil {
		a.byReason = map[wellknown.EventReason]*rate.Limiter{}
	}
	if a.byReason[reason] == nil {
		a.byReason[reason] = rate.NewLimiter(rate.Every(routineInterval), routineBurst)
	}
	own := a.byReason[reason]
	left := own.TokensAt(now)
	return (left >= routineBurst || left >= 1 && shared.AllowN(now, 1)) && own.AllowN(now, 1)
}

// New returns a Recorder that hands its events to another.
func New(events record.EventRecorder, clock clock.PassiveClock) *Recorder {
	return &Recorder{clock: clock, events: events, routineEvents: events, shared: rate.NewLimiter(sharedPerSecond, sharedBurst)}
}

// Start returns a Recorder that writes to the API server until stop is called.
func Start(ctx context.Context, client kubernetes.Interface, clock clock.PassiveClock) (_ *Recorder, stop func()) {
	sink := &typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")}
	events, stopEvents := recording.Start(ctx, sink, scheme.Scheme, component)
	routineEvents, stopRoutine := recording.Start(ctx, sink, scheme.Scheme, component)
	r := New(events, clock)
	r.routineEvents = routineEvents
	return r, func() { stopEvents(); stopRoutine() }
}

// Note records a normal event.
func (r *Recorder) Note(ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	r.events.Event(ds, corev1.EventTypeNormal, string(reason), message)
}

// NoteRoutine is Note for an event that may be dropped when there are many.
func (r *Recorder) NoteRoutine(allowances *Allowances, ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	if allowances.take(reason, r.shared, r.clock.Now()) {
		r.routineEvents.Event(ds, corev1.EventTypeNormal, string(reason), message)
	}
}

// Warn records a warning.
func (r *Recorder) Warn(ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	r.events.Event(ds, corev1.EventTypeWarning, string(reason), message)
}

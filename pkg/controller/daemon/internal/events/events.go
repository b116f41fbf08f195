// Package events records events on DaemonSets.
package events

import (
	"context"
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/kubernetes/scheme"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/tools/record"
	"k8s.io/utils/clock"
	"k8s.io/utils/lru"

	"github.com/baton-k8s/baton/staging/wellknown"
)

const component = "baton-controller-manager"

// Recorder is safe for concurrent use.
type Recorder struct {
	clock clock.PassiveClock
	// Each recorder writes one event at a time, so the many routine ones have their own.
	events, routineEvents record.EventRecorder
	// allowances holds a *rate.Limiter for each routine.
	allowances *lru.Cache
}

// routine names the events that a DaemonSet has one of for every pod.
type routine struct {
	daemonSet types.UID
	reason    wellknown.EventReason
}

// The broadcaster drops what exceeds this same allowance, but only after it has
// worked out a patch for each event.
const (
	routineBurst    = 25
	routineInterval = 5 * time.Minute
	routinesKept    = 1024
)

// New returns a Recorder that hands its events to another.
func New(events record.EventRecorder, clock clock.PassiveClock) *Recorder {
	return &Recorder{clock: clock, events: events, routineEvents: events, allowances: lru.New(routinesKept)}
}

// Start returns a Recorder that writes to the API server until stop is called.
func Start(ctx context.Context, client kubernetes.Interface, clock clock.PassiveClock) (_ *Recorder, stop func()) {
	events, stopEvents := startWriting(ctx, client)
	routineEvents, stopRoutine := startWriting(ctx, client)
	r := New(events, clock)
	r.routineEvents = routineEvents
	return r, func() { stopEvents(); stopRoutine() }
}

func startWriting(ctx context.Context, client kubernetes.Interface) (_ record.EventRecorder, stop func()) {
	broadcaster := record.NewBroadcaster(record.WithContext(ctx), record.WithCorrelatorOptions(record.CorrelatorOptions{
		// By default one allowance covers all of an object's events, and the
		// creates of a rollout would crowd out the word of why it is stuck.
		SpamKeyFunc: func(e *corev1.Event) string { return string(e.InvolvedObject.UID) + e.Reason },
		// Every pod name makes an entry, and the default keeps the last 4,096.
		LRUCacheSize: 256,
	}))
	broadcaster.StartRecordingToSink(&typedcorev1.EventSinkImpl{Interface: client.CoreV1().Events("")})
	return broadcaster.NewRecorder(scheme.Scheme, corev1.EventSource{Component: component}), broadcaster.Shutdown
}

// Note records a normal event.
func (r *Recorder) Note(ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	r.events.Event(ds, corev1.EventTypeNormal, string(reason), message)
}

// NoteRoutine is Note for an event that may be dropped when there are many.
func (r *Recorder) NoteRoutine(ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	key := routine{ds.UID, reason}
	allowance, ok := r.allowances.Get(key)
	if !ok {
		allowance = rate.NewLimiter(rate.Every(routineInterval), routineBurst)
		r.allowances.Add(key, allowance)
	}
	if allowance.(*rate.Limiter).AllowN(r.clock.Now(), 1) {
		r.routineEvents.Event(ds, corev1.EventTypeNormal, string(reason), message)
	}
}

// Warn records a warning.
func (r *Recorder) Warn(ds *appsv1.DaemonSet, reason wellknown.EventReason, message string) {
	r.events.Event(ds, corev1.EventTypeWarning, string(reason), message)
}

package daemon

import (
	"context"
	"math/rand/v2"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// run is the controller's work on one DaemonSet, from when it is first seen
// managed until it is deleted or handed back. The queue gives it to one worker at
// a time, and that worker alone touches its fields. All others post messages.
type run struct {
	*Controller
	key      types.NamespacedName
	uid      types.UID
	selector labels.Selector
	fleet    *plan.Fleet

	// lifetime bounds the pod watch and all requests, and background waits for them.
	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup
	// line holds the actions that wait for the rate limit, or are under way.
	line *throttle.Line

	inboxMu sync.Mutex
	inbox   []posted

	// listed is true once the pod watch has delivered its first list.
	listed bool
	// joined holds when each node appeared that has not had a pod created yet.
	joined map[string]time.Time

	alarm   *time.Timer
	alarmAt time.Time

	inputs   inputs
	standing standing
	status   statusWriter
}

// message is a change for the worker to apply.
type message func(r *run, now time.Time)

type posted struct {
	apply message
	at    time.Time
}

func (r *run) post(m message) {
	r.inboxMu.Lock()
	r.inbox = append(r.inbox, posted{m, time.Now()})
	first := len(r.inbox) == 1
	r.inboxMu.Unlock()
	if first {
		r.queue.Add(r.key)
	}
}

// readInbox applies what was posted, and reports whether there was anything.
func (r *run) readInbox() bool {
	r.inboxMu.Lock()
	inbox := r.inbox
	r.inbox = nil
	r.inboxMu.Unlock()
	for _, m := range inbox {
		m.apply(r, m.at)
	}
	return len(inbox) > 0
}

// sync brings the run for a key in line with the DaemonSet, and advances it.
func (c *Controller) sync(ctx context.Context, key types.NamespacedName) error {
	if key == sweepKey(key.Namespace) {
		return claim.Sweep(ctx, c.client, c.objects.revisionsIn(key.Namespace))
	}
	ds, exists := c.objects.daemonSet(key)
	exists = exists && ds.template != nil && ds.DeletionTimestamp == nil
	managed := exists && c.config.Manage.Manages(ds.DaemonSet)

	c.mu.Lock()
	r := c.runs[key]
	c.mu.Unlock()
	if r != nil && (!managed || r.uid != ds.UID) {
		c.stop(r)
		r = nil
	}
	switch {
	case !exists:
		return nil
	case !managed:
		return c.handBack(ctx, ds.DaemonSet)
	case r == nil:
		selector, err := ownership.Selector(ds.DaemonSet)
		if err != nil {
			c.events.warn(ds.DaemonSet, wellknown.EventSelectingAll, err.Error())
			return nil
		}
		r = c.start(ctx, ds.daemonSet, selector)
	}
	wake, err := r.advance(ds)
	r.setAlarm(wake)
	return err
}

// setAlarm queues the run at a time, unless that is zero. Most syncs ask for the
// same time as the last, which the queue's AddAfter would wake a goroutine for.
func (r *run) setAlarm(at time.Time) {
	switch {
	case at.IsZero() || at.Equal(r.alarmAt) && time.Now().Before(at):
		return
	case r.alarm == nil:
		r.alarm = time.AfterFunc(time.Until(at), func() { r.queue.Add(r.key) })
	default:
		r.alarm.Reset(time.Until(at))
	}
	r.alarmAt = at
}

func (c *Controller) start(ctx context.Context, ds daemonSet, selector labels.Selector) *run {
	r := &run{
		Controller: c, key: keyOf(ds), uid: ds.UID, selector: selector,
		fleet:  plan.NewFleet(rand.Uint64()),
		joined: map[string]time.Time{},
		line:   c.throttle.NewLine(),
	}
	r.lifetime, r.cancel = context.WithCancel(klog.NewContext(ctx, klog.FromContext(ctx).WithValues("daemonset", klog.KObj(ds))))
	c.nodes.subscribe(r)
	r.background.Go(func() { r.watchPods(r.lifetime) })
	c.mu.Lock()
	c.runs[r.key] = r
	c.mu.Unlock()
	return r
}

// stop returns once none of the run's requests is in flight.
func (c *Controller) stop(r *run) {
	r.cancel()
	if r.alarm != nil {
		r.alarm.Stop()
	}
	r.line.Close()
	r.background.Wait()
	c.nodes.unsubscribe(r)
	r.status.series.forget(r.key)
	if c.config.Gate != nil {
		c.config.Gate.Report(r.key, nil)
	}
	c.mu.Lock()
	delete(c.runs, r.key)
	delete(c.strays, r.uid)
	c.mu.Unlock()
}

// advance is one pass of watch, per-node state, plan, write. It returns when to
// call again if nothing happens, or zero.
func (r *run) advance(ds cachedDaemonSet) (time.Time, error) {
	ctx := r.lifetime
	r.status.stirred = r.readInbox() || r.status.stirred
	if !r.listed {
		return time.Time{}, nil
	}
	for _, p := range r.takeStrays(r.uid) {
		if !r.fleet.Knows(p.name) {
			r.fleet.Stray(p.name, p.uid)
		}
	}

	wake, err := r.checkStanding(ctx, ds)
	if err != nil {
		return wake, err
	}
	if r.standing.reason != "" {
		return earliest(wake, r.publishStandDown(ds.DaemonSet, r.standing.reason, r.standing.message, time.Now())), nil
	}
	if err := r.configure(ctx, ds); err != nil {
		return wake, err
	}

	now := time.Now()
	if r.inputs.history != nil && !r.awaitsStableMark(now) {
		actions, due := r.fleet.Next(now)
		for _, a := range actions {
			r.send(ds.DaemonSet, a)
		}
		wake = earliest(wake, due)
	}
	if r.inputs.unrecorded() {
		return earliest(wake, r.publishStandDown(ds.DaemonSet, wellknown.ReasonRevisionRefused, r.inputs.failure, now)), nil
	}
	summary := r.fleet.Summary(now)
	wake = earliest(wake, r.publish(ds.DaemonSet, summary, now))
	due, err := r.keepHistory(ctx, ds.DaemonSet, summary, now)
	return earliest(wake, due), err
}

// earliest treats the zero time as never.
func earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

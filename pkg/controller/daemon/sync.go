package daemon

import (
	"context"
	"fmt"
	"math/rand/v2"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/puller"
	"github.com/baton-k8s/baton/internal/settings"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/authority"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/explaining"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/history"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/pinning"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/planning"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/pulling"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/remembering"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/reporting"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/sending"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// revisionTimeout is how long a call about revisions may hang before it is reported.
const revisionTimeout = 10 * time.Second

// sync brings the run for a key in line with the DaemonSet, and advances it.
func (c *Controller) sync(ctx context.Context, key types.NamespacedName) {
	if key == watches.SweepKey(key.Namespace) {
		c.errands.start(ctx, key, func(ctx context.Context) error {
			return claim.Sweep(ctx, c.clients.typed, c.objects.RevisionsIn(key.Namespace))
		})
		return
	}
	ds, exists := c.objects.Refresh(key)
	exists = exists && ds.Template != nil && ds.DeletionTimestamp == nil
	managed := exists && ds.Managed

	c.mu.Lock()
	r := c.runs[key]
	c.mu.Unlock()
	if r != nil && (!managed || r.uid != ds.UID) {
		c.stop(key, r)
		r = nil
	}
	if !managed && c.pullers.Any(key) {
		c.pullerSweeps.start(ctx, key, func(ctx context.Context) error {
			return puller.RemoveAll(ctx, c.clients.lean.CoreV1().Pods(key.Namespace), key.Name)
		})
	}
	switch {
	case !exists:
		return
	case !managed:
		c.handBack(ctx, key, ds)
		return
	case r == nil && c.errands.cancel(key):
		// A hand-back that went on beside the run would delete its claim.
		return
	case r == nil:
		selector, err := ownership.Selector(ds.DaemonSet)
		if err != nil {
			c.events.Warn(ds.DaemonSet, wellknown.EventSelectingAll, err.Error())
			return
		}
		r = c.start(ctx, key, ds.UID, selector)
	}
	r.alarm.Set(wake.Earliest(r.advance(ds), r.record.Keep(ds)))
}

// start hands each job of a new run what it needs.
func (c *Controller) start(ctx context.Context, key types.NamespacedName, uid types.UID, selector labels.Selector) *run {
	logger := loggerFor(ctx, key)
	enqueue := func() { c.queue.Add(key) }
	r := &run{
		uid: uid, clock: c.clock,
		inbox: inbox.New(klog.NewContext(ctx, logger), c.clock, enqueue),
		alarm: wake.NewAlarm(c.clock, enqueue),
		fleet: plan.NewFleet(rand.Uint64()),
		joins: metrics.NewJoins(),
	}
	r.authority = authority.NewChecker(authority.Config{
		Manage: c.config.Manage, Claims: c.claims, Objects: c.objects,
		Inbox: r.inbox, Bound: throttled(throttle.Deciding, apierror.RequestTimeout), Events: c.events, Clock: c.clock,
	})
	r.history = history.NewKeeper(history.Config{
		Store: c.store, Objects: c.objects, Fleet: r.fleet,
		Inbox: r.inbox, Bound: throttled(throttle.Deciding, revisionTimeout), Events: c.events, Clock: c.clock,
	})
	r.pins = pinning.NewKeeper(pinning.Config{
		Client: c.clients.typed, Namespace: key.Namespace, Store: c.store, Fleet: r.fleet,
		Inbox: r.inbox, Bound: throttled(throttle.Deciding, apierror.RequestTimeout), Events: c.events, Clock: c.clock,
	})
	r.record = remembering.NewKeeper(remembering.Config{
		Client: c.clients.typed, Inbox: r.inbox, Bound: throttled(throttle.Deciding, revisionTimeout), Events: c.events, Clock: c.clock,
	})
	r.permits = planning.NewPermits(c.config.Gate, key, r.inbox, c.clock)
	r.planner = planning.NewPlanner(planning.Config{Fleet: r.fleet, Events: c.events, Logger: logger, Clock: c.clock})
	r.pods = watches.NewPods(watches.PodsConfig{
		Key: key, UID: uid, Selector: selector, Fleet: r.fleet, Inbox: r.inbox, Strays: c.strays,
		Started: c.started, StockCreated: r.authority.StockCreatedPod,
	})
	r.sender = sending.NewSender(sending.Config{
		Client: c.clients.typed, Lean: c.clients.lean, Batched: c.clients.batched, Throttle: c.clients.throttle, Selector: selector,
		Fleet: r.fleet, Inbox: r.inbox, Created: r.joins.Served, AwaitScheduler: r.pods.Scheduling.Await, Events: c.events, Clock: c.clock,
	})
	r.explainer = explaining.NewExplainer(explaining.Config{
		Read: c.eventReads.In(key.Namespace), Fleet: r.fleet, Inbox: r.inbox, Bound: throttled(throttle.Deciding, apierror.RequestTimeout), Clock: c.clock,
	})
	r.reporter = reporting.NewReporter(reporting.Config{
		Key: key, Client: c.clients.typed.AppsV1().DaemonSets(key.Namespace), Fleet: r.fleet, Settings: r.planner,
		Gate: c.config.Gate, Slots: c.statusSlots, Inbox: r.inbox, Bound: throttled(throttle.Reporting, apierror.RequestTimeout), Events: c.events, Clock: c.clock,
	})
	r.publisher = reporting.NewPublisher(reporting.PublisherConfig{
		Manage: c.config.Manage, Client: c.clients.typed.AppsV1().ControllerRevisions(key.Namespace), Objects: c.objects, Fleet: r.fleet,
		Slots: c.statusSlots, Inbox: r.inbox, Bound: inbox.Within(revisionTimeout), Clock: c.clock,
	})
	r.pulls = pulling.NewTracker(r.fleet, c.events)

	c.nodes.Subscribe(r, r.fleet.SetNode)
	c.pullers.Subscribe(key, func(p *plan.Puller) { r.fleet.SetPuller(p, c.clock.Now()) }, r.pullerChanged)
	c.pods.Subscribe(ctx, r.pods)
	c.mu.Lock()
	defer c.mu.Unlock()
	c.runs[key] = r
	return r
}

func throttled(lane throttle.Lane, timeout time.Duration) inbox.Bound {
	return func(ctx context.Context) (context.Context, context.CancelFunc) {
		return throttle.WithTimeout(ctx, lane, timeout)
	}
}

func (c *Controller) stop(key types.NamespacedName, r *run) {
	r.close()
	c.pods.Unsubscribe(r.pods)
	c.nodes.Unsubscribe(r)
	c.pullers.Unsubscribe(key)
	c.strays.Forget(r.uid)
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.runs, key)
}

func loggerFor(ctx context.Context, key types.NamespacedName) klog.Logger {
	return klog.FromContext(ctx).WithValues("daemonset", klog.KRef(key.Namespace, key.Name))
}

// handBack removes what Baton has left on a DaemonSet that it does not manage.
func (c *Controller) handBack(ctx context.Context, key types.NamespacedName, seen watches.DaemonSet) {
	ds := seen.DaemonSet
	if claim.Find(ds, c.objects.RevisionsIn(ds.Namespace)) == nil && settings.Recorded(ds, seen.Record) == nil &&
		!slices.ContainsFunc(ds.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return wellknown.IsCondition(c.Type) }) {
		return
	}
	c.errands.start(ctx, key, func(ctx context.Context) error {
		if err := claim.HandBack(ctx, c.clients.typed, ds); err != nil {
			return fmt.Errorf("handing the DaemonSet back to the stock controller: %w", err)
		}
		if err := settings.Store(ctx, c.clients.typed, ds, seen.Record, nil); err != nil {
			return err
		}
		c.events.Note(ds, wellknown.EventReleased, "Baton has handed the DaemonSet back to the stock controller")
		return nil
	})
}

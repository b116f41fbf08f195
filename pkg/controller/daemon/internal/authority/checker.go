package authority

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// A failed call is tried again after a delay that doubles between these.
const firstRetry, longestRetry = 100 * time.Millisecond, 5 * time.Second

// Claims is a claim.Keeper.
type Claims interface {
	Hold(ctx context.Context, ds *appsv1.DaemonSet, inNamespace []*appsv1.ControllerRevision, unmanaged []*appsv1.DaemonSet) (claim.Answer, error)
	Retire(ctx context.Context, ds *appsv1.DaemonSet, claim *appsv1.ControllerRevision) (time.Duration, error)
}

// Objects is what the watches show of a namespace.
type Objects interface {
	RevisionsIn(namespace string) []*appsv1.ControllerRevision
	UnmanagedIn(namespace string) []*appsv1.DaemonSet
}

// Config is what a Checker needs.
type Config struct {
	Manage  apis.ManageMode
	Claims  Claims
	Objects Objects
	Inbox   *inbox.Inbox
	// Bound limits each call to Claims.
	Bound  inbox.Bound
	Events *events.Recorder
	Clock  clock.PassiveClock
}

// Checker keeps one DaemonSet claimed, and announces when Baton may not act on it.
// Its requests run in the background.
type Checker struct {
	config Config
	facts  Facts
	last   Decision
	// unclaimed is true if the next claim is worth an event.
	unclaimed bool
	// seen is the version that facts.Claim is about.
	seen watches.Version

	call *inbox.Call
	// The last call was for calledFor, and the next is due at nextCall.
	calledFor  watches.Version
	nextCall   time.Time
	retryDelay time.Duration
}

// NewChecker returns a Checker that knows nothing yet.
func NewChecker(config Config) *Checker {
	return &Checker{config: config, facts: Facts{Manage: config.Manage}, call: config.Inbox.NewCall(config.Bound)}
}

// StockCreatedPod notes that the stock controller has been at work.
func (c *Checker) StockCreatedPod(at time.Time) {
	if at.After(c.facts.StockActed) {
		c.facts.StockActed = at
	}
}

// Check returns what Baton may do now. Call it again at the decision's Until.
func (c *Checker) Check(ds watches.DaemonSet) Decision {
	now := c.config.Clock.Now()
	switch {
	case c.config.Manage == apis.ManageAll:
		c.retire(ds, now)
	case c.inspect(ds, now) || c.isDue(ds, now):
		c.hold(ds)
	}
	decision := Decide(c.facts, now)
	c.announce(ds.DaemonSet, decision)
	if !c.call.Running() {
		decision.Until = wake.Earliest(decision.Until, c.nextCall)
	}
	return decision
}

func (c *Checker) isDue(ds watches.DaemonSet, now time.Time) bool {
	return !c.call.Running() && (c.calledFor != ds.Version() || !c.nextCall.IsZero() && !now.Before(c.nextCall))
}

// inspect reads the claim from the watch, and reports whether that calls for a
// new question, whatever has been asked so far.
func (c *Checker) inspect(ds watches.DaemonSet, now time.Time) bool {
	if c.seen == ds.Version() {
		return false
	}
	first, was := c.seen == watches.Version{}, c.facts.Claim
	revisions := c.config.Objects.RevisionsIn(ds.Namespace)
	is := claim.Inspect(ds.DaemonSet, revisions, c.config.Objects.UnmanagedIn(ds.Namespace))
	c.facts.Claim, c.seen = is, ds.Version()
	if first {
		c.unclaimed = claim.Find(ds.DaemonSet, revisions) == nil
	}
	lost, mustYield := was.Stands && !is.Stands, is.Stands && is.Overlap != "" && was.Overlap == ""
	if !first && !lost && !mustYield {
		return false
	}
	if c.facts.Probe != Refused {
		c.facts.Probe, c.facts.Detail, c.facts.AskedAt = Unanswered, "", now
	}
	// A claim that has just been given up is no news to the call that is still waking its neighbours.
	return !lost || is.Overlap == ""
}

func (c *Checker) hold(ds watches.DaemonSet) {
	revisions, unmanaged := c.config.Objects.RevisionsIn(ds.Namespace), c.config.Objects.UnmanagedIn(ds.Namespace)
	var held claim.Answer
	c.calledFor = ds.Version()
	c.call.Start(func(ctx context.Context) (err error) {
		held, err = c.config.Claims.Hold(ctx, ds.DaemonSet, revisions, unmanaged)
		return err
	}, func(err error, now time.Time) {
		c.scheduleNext(err, held.Recheck, now)
		switch f := &c.facts; {
		case apierror.IsStale(err) || apierror.IsNamespaceGoing(err):
			// The DaemonSet is on its way out, and nobody needs to hear of its claim.
			f.Probe, f.AskedAt = Unanswered, now
		case err != nil:
			f.Probe, f.Detail = Failed, err.Error()
		case held.Refusal != "":
			f.Probe, f.Detail, f.RefusedAt = Refused, held.Refusal, now
		default:
			c.confirmed(ds, held, now)
		}
	})
}

func (c *Checker) confirmed(ds watches.DaemonSet, held claim.Answer, now time.Time) {
	c.facts.Probe, c.facts.Detail, c.facts.AskedAt = Confirmed, "", now
	// The watch need not show a new claim yet, but what it has shown meanwhile may be newer.
	if c.seen == ds.Version() {
		c.facts.Claim = claim.State{Stands: true, Since: held.Since}
	}
	if c.unclaimed {
		c.unclaimed = false
		c.config.Events.Note(ds.DaemonSet, wellknown.EventClaimed, "Baton has taken the DaemonSet over from the stock controller")
	}
}

// retire gets rid of a claim from a time under --manage=annotated. No decision waits for it.
func (c *Checker) retire(ds watches.DaemonSet, now time.Time) {
	if !c.isDue(ds, now) {
		return
	}
	c.calledFor, c.nextCall = ds.Version(), time.Time{}
	leftover := claim.Find(ds.DaemonSet, c.config.Objects.RevisionsIn(ds.Namespace))
	if leftover == nil || !claim.Is(leftover) {
		return
	}
	var recheck time.Duration
	c.call.Start(func(ctx context.Context) (err error) {
		recheck, err = c.config.Claims.Retire(ctx, ds.DaemonSet, leftover)
		return err
	}, func(err error, now time.Time) {
		if err != nil || recheck > 0 {
			c.scheduleNext(err, recheck, now)
		}
	})
}

func (c *Checker) scheduleNext(err error, recheck time.Duration, now time.Time) {
	if err == nil {
		c.retryDelay, c.nextCall = 0, now.Add(recheck)
		return
	}
	apierror.Log(c.config.Inbox.Context(), fmt.Errorf("keeping the claim: %w", err))
	c.retryDelay = min(max(2*c.retryDelay, firstRetry), longestRetry)
	c.nextCall = now.Add(c.retryDelay)
}

var eventFor = map[wellknown.ConditionReason]wellknown.EventReason{
	wellknown.ReasonClaimRefused:          wellknown.EventClaimRefused,
	wellknown.ReasonStockControllerActive: wellknown.EventStockControllerActive,
}

func (c *Checker) announce(ds *appsv1.DaemonSet, d Decision) {
	if d.Reason != "" && (d.Reason != c.last.Reason || d.Message != c.last.Message) {
		c.config.Events.Warn(ds, eventFor[d.Reason], d.Message)
	}
	c.unclaimed = c.unclaimed || d.Level == None && d.Reason == wellknown.ReasonClaimRefused
	c.last = d
}

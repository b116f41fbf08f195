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
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// Claims is a claim.Keeper.
type Claims interface {
	Hold(ctx context.Context, ds *appsv1.DaemonSet, inNamespace []*appsv1.ControllerRevision, unmanaged []*appsv1.DaemonSet) (claim.Standing, error)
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
	Events  *events.Recorder
	Clock   clock.PassiveClock
}

// Checker keeps one DaemonSet claimed, and announces when Baton may not act on it.
type Checker struct {
	config Config
	facts  Facts
	last   Decision
	// The claim was checked for claimFor, and the answer is good until claimUntil.
	claimFor   watches.Version
	claimUntil time.Time
}

// NewChecker returns a Checker that knows nothing yet.
func NewChecker(config Config) *Checker {
	return &Checker{config: config, facts: Facts{Manage: config.Manage}}
}

// StockCreatedPod notes that the stock controller has been at work.
func (c *Checker) StockCreatedPod(at time.Time) {
	if at.After(c.facts.StockActed) {
		c.facts.StockActed = at
	}
}

// Check returns what Baton may do now. Call it again at the decision's Until.
func (c *Checker) Check(ctx context.Context, ds watches.DaemonSet) (Decision, error) {
	now := c.config.Clock.Now()
	if c.config.Manage != apis.ManageAll && (c.claimFor != ds.Version() || !now.Before(c.claimUntil)) {
		if err := c.hold(ctx, ds, now); err != nil {
			return Decision{}, fmt.Errorf("claiming the DaemonSet: %w", err)
		}
	}
	decision := Decide(c.facts, now)
	c.announce(ds.DaemonSet, decision)
	decision.Until = wake.Earliest(decision.Until, c.claimUntil)
	return decision, nil
}

func (c *Checker) hold(ctx context.Context, ds watches.DaemonSet, now time.Time) error {
	ctx, cancel := context.WithTimeout(ctx, apierror.RequestTimeout)
	defer cancel()
	revisions := c.config.Objects.RevisionsIn(ds.Namespace)
	held, err := c.config.Claims.Hold(ctx, ds.DaemonSet, revisions, c.config.Objects.UnmanagedIn(ds.Namespace))
	if err != nil {
		return err
	}
	if held.Refusal == "" && (c.facts.Claim.Refusal != "" || c.claimUntil.IsZero() && claim.Find(ds.DaemonSet, revisions) == nil) {
		c.config.Events.Note(ds.DaemonSet, wellknown.EventClaimed, "Baton has taken the DaemonSet over from the stock controller")
	}
	c.facts.Claim, c.claimFor, c.claimUntil = held, ds.Version(), now.Add(held.Recheck)
	return nil
}

var eventFor = map[wellknown.ConditionReason]wellknown.EventReason{
	wellknown.ReasonClaimRefused:          wellknown.EventClaimRefused,
	wellknown.ReasonStockControllerActive: wellknown.EventStockControllerActive,
}

func (c *Checker) announce(ds *appsv1.DaemonSet, d Decision) {
	if d.Reason != "" && (d.Reason != c.last.Reason || d.Message != c.last.Message) {
		c.config.Events.Warn(ds, eventFor[d.Reason], d.Message)
	}
	c.last = d
}

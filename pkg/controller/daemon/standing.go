package daemon

import (
	"context"
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

const (
	// stockQuiet is how long Baton stands down after the stock controller, which
	// should be off, has created a pod.
	stockQuiet = time.Minute
	// claimQuiet is how long a sync of the stock controller that began before the
	// claim is given to run out.
	claimQuiet = 30 * time.Second
)

const stockActiveMessage = "kube-controller-manager is creating pods for this DaemonSet, so Baton leaves it alone until a minute has passed without one; " +
	"start kube-controller-manager with --controllers=*,-daemonset-controller, or Baton with --manage=annotated"

// standing is whether Baton may act on a DaemonSet, given the stock controller.
type standing struct {
	// reason and message say why it may not. They are empty if it may.
	reason  wellknown.ConditionReason
	message string
	// takingOver is true while it may serve empty nodes and no more.
	takingOver bool

	// stockActed is when the stock controller last created a pod.
	stockActed time.Time
	claim      claim.Standing
	claimFor   version
	claimUntil time.Time
}

// checkStanding updates r.standing, and returns when it may next change by itself.
func (r *run) checkStanding(ctx context.Context, ds cachedDaemonSet) (time.Time, error) {
	s, now := &r.standing, time.Now()
	if r.config.Manage == apis.ManageAll {
		if until := s.stockActed.Add(stockQuiet); now.Before(until) {
			r.standDown(ds.DaemonSet, wellknown.ReasonStockControllerActive, wellknown.EventStockControllerActive, stockActiveMessage)
			return until, nil
		}
		r.standUp()
		return time.Time{}, nil
	}

	if s.claimFor != versionOf(ds) || !now.Before(s.claimUntil) {
		ctx, cancel := context.WithTimeout(ctx, requestTimeout)
		defer cancel()
		revisions := r.objects.revisionsIn(ds.Namespace)
		held, err := r.claims.Hold(ctx, ds.DaemonSet, revisions, r.objects.unmanagedIn(ds.Namespace))
		if err != nil {
			return time.Time{}, fmt.Errorf("claiming the DaemonSet: %w", err)
		}
		if held.Refusal == "" && (s.claim.Refusal != "" || s.claimUntil.IsZero() && claim.Find(ds.DaemonSet, revisions) == nil) {
			r.events.note(ds.DaemonSet, wellknown.EventClaimed, "Baton has taken the DaemonSet over from the stock controller")
		}
		s.claim, s.claimFor, s.claimUntil = held, versionOf(ds), now.Add(held.Recheck)
	}
	if s.claim.Refusal != "" {
		r.standDown(ds.DaemonSet, wellknown.ReasonClaimRefused, wellknown.EventClaimRefused, s.claim.Refusal)
		return s.claimUntil, nil
	}
	r.standUp()
	quiet := slices.MaxFunc([]time.Time{s.claim.Since, s.stockActed}, time.Time.Compare).Add(claimQuiet)
	if s.takingOver = now.Before(quiet); s.takingOver {
		return earliest(quiet, s.claimUntil), nil
	}
	return s.claimUntil, nil
}

func (r *run) standDown(ds *appsv1.DaemonSet, reason wellknown.ConditionReason, event wellknown.EventReason, message string) {
	if r.standing.reason != reason || r.standing.message != message {
		r.standing.reason, r.standing.message = reason, message
		r.events.warn(ds, event, message)
		r.status.reconfigured = true
	}
}

func (r *run) standUp() {
	if r.standing.reason != "" {
		r.standing.reason, r.standing.message = "", ""
		r.status.reconfigured = true
	}
}

// handBack removes what Baton has left on a DaemonSet that it does not manage.
func (c *Controller) handBack(ctx context.Context, ds *appsv1.DaemonSet) error {
	claimed := claim.Find(ds, c.objects.revisionsIn(ds.Namespace)) != nil
	if !claimed && !slices.ContainsFunc(ds.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return wellknown.IsCondition(c.Type) }) {
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	if err := claim.HandBack(ctx, c.client, ds); err != nil {
		return fmt.Errorf("handing the DaemonSet back to the stock controller: %w", err)
	}
	c.events.note(ds, wellknown.EventReleased, "Baton has handed the DaemonSet back to the stock controller")
	return nil
}

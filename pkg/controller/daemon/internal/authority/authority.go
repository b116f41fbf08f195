// Package authority says whether Baton may act on a DaemonSet, given that the
// stock controller must never run it at the same time. Decide is the rule, and a
// Checker gathers its facts.
package authority

import (
	"slices"
	"time"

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

// Level is how much Baton may do.
type Level int

const (
	// None allows no request about a pod or a revision.
	None Level = iota
	// ServeOnly gives pods to empty nodes, and starts no update.
	ServeOnly
	// Full allows everything.
	Full
)

// Facts are what is known of the stock controller's hold on one DaemonSet.
type Facts struct {
	Manage apis.ManageMode
	Claim  claim.Standing
	// StockActed is when the stock controller last created a pod, or zero.
	StockActed time.Time
}

// Decision is what Baton may do.
type Decision struct {
	Level Level
	// Reason and Message say what is wrong. They are empty if nothing is.
	Reason  wellknown.ConditionReason
	Message string
	// Until is when time alone changes the decision, or zero.
	Until time.Time
}

// Decide is a pure function.
func Decide(f Facts, now time.Time) Decision {
	if f.Manage == apis.ManageAll {
		if until := f.StockActed.Add(stockQuiet); now.Before(until) {
			return Decision{Level: None, Reason: wellknown.ReasonStockControllerActive, Message: stockActiveMessage, Until: until}
		}
		return Decision{Level: Full}
	}
	if f.Claim.Refusal != "" {
		return Decision{Level: None, Reason: wellknown.ReasonClaimRefused, Message: f.Claim.Refusal}
	}
	if quiet := slices.MaxFunc([]time.Time{f.Claim.Since, f.StockActed}, time.Time.Compare).Add(claimQuiet); now.Before(quiet) {
		return Decision{Level: ServeOnly, Until: quiet}
	}
	return Decision{Level: Full}
}

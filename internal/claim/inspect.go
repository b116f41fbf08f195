package claim

import (
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/baton-k8s/baton/internal/ownership"
)

// State is what the watches show of a DaemonSet's claim.
type State struct {
	// Stands is true for a claim that the stock controller has not got past.
	Stands bool
	// Since is as in Answer.
	Since time.Time
	// Overlap says that a claim parks, or would park, another DaemonSet too.
	Overlap string
}

// Inspect finds the State among the objects of the DaemonSet's namespace. It makes no request.
func Inspect(ds *appsv1.DaemonSet, inNamespace []*appsv1.ControllerRevision, unmanagedInNamespace []*appsv1.DaemonSet) State {
	selector, err := ownership.Selector(ds)
	if err != nil {
		return State{}
	}
	var state State
	claim, stands := standingOrNew(ds, selector, inNamespace)
	if stands {
		state = State{Stands: true, Since: parkedSince(claim)}
	}
	if hit := bystanders(claim, unmanagedInNamespace); len(hit) > 0 {
		state.Overlap = overlapRefusal(hit)
	}
	return state
}

// standingOrNew returns the claim that stands, or else the one that would be made.
func standingOrNew(ds *appsv1.DaemonSet, selector labels.Selector, inNamespace []*appsv1.ControllerRevision) (_ *appsv1.ControllerRevision, stands bool) {
	if claim := Find(ds, inNamespace); parks(claim, ds, selector) {
		return claim, true
	}
	return newClaim(ds, takenOver), false
}

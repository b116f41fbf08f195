package plan

import (
	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/apis"
)

// Spec is what a DaemonSet asks of its nodes.
type Spec struct {
	Namespace, Name string
	// Generation is the template generation.
	Generation int64
	Policy     apis.Policy
	// History must have a Target.
	History *revision.History
	// Permit is nil for a DaemonSet without a DaemonRollout.
	Permit *release.Permit
	// TakingOver is true while the stock controller may still be writing.
	TakingOver bool
}

// SpecFor gathers a Spec. A permit for another DaemonSet, revision or release
// of that revision is stale, and staleness holds a release.
func SpecFor(ds *appsv1.DaemonSet, policy apis.Policy, history *revision.History, permit *release.Permit) Spec {
	generation := podtemplate.Generation(ds)
	if permit != nil && (permit.DaemonSet != ds.UID || permit.Revision != history.Target.Hash || permit.Generation != generation) {
		permit = &release.Permit{Phase: release.Waiting, Pinned: permit.Pinned, Message: "waiting for the DaemonRollout to take up the revision"}
	}
	return Spec{Namespace: ds.Namespace, Name: ds.Name, Generation: generation, Policy: policy, History: history, Permit: permit}
}

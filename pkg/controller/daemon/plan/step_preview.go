package plan

import (
	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/release"
)

// completePreview gives a node both revisions of a blue-green release, and removes
// neither. It takes the place of the steps for Outdated, Surging and Current.
func (v *view) completePreview() step {
	add := step{verb: Create, queue: previews, purpose: ToUpdate, revision: v.goal, kind: startsUpdate}
	if v.phase == phaseCurrent {
		add.kind, add.queue, add.purpose, add.revision = restoresBlue, emptyNodes, ToServe, v.baseline
	}
	switch {
	case v.phase == phaseSurging || v.phase == phaseCurrent && v.baseline == v.goal:
		return waitFor(reasonPreviewing).as(continuesUpdate)
	case v.phase == phaseCurrent && v.want != v.goal:
		return waitFor(v.hold).as(continuesUpdate)
	case v.fit(v.node, add.revision) != eligibility.Run:
		return waitFor(reasonNotEligible).as(continuesUpdate)
	}
	return add
}

// previewComesFirst is true where a duplicate has to stay for now, because it serves
// and the pod that the Service is pinned to does not.
func (v *view) previewComesFirst() bool {
	return v.stage == release.Preview && v.phase == phaseOutdated && v.duplicate.Ready && !v.oldPod.Ready
}

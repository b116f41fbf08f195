package plan

import (
	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/release"
)

// serve gives a pod to a node that has no live one. That takes no budget.
func (v *view) serve() step {
	want := v.want
	// In a preview the active Service still selects the stable revision.
	if v.stage == release.Preview && v.fit(v.node, v.baseline) == eligibility.Run {
		want = v.baseline
	}
	if v.fit(v.node, want) != eligibility.Run {
		return waitFor(reasonNotEligible)
	}
	s := step{verb: Create, queue: emptyNodes, purpose: ToServe, revision: want, turn: v.turn, beginsMove: true}
	// The fixed name keeps out a second pod of that name; only a fresh read shows
	// that there is none of another.
	if v.usesFixedName() && !v.node.found(nodeIsEmpty) {
		s.verb = Survey
	}
	return s
}

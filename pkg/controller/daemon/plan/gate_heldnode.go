package plan

import "k8s.io/apimachinery/pkg/labels"

// ReasonNodeHeld is that of a node that matches baton.dev/hold-nodes.
const ReasonNodeHeld Reason = "NodeHeld"

// heldNode leaves a node its pod, broken or not, as OnDelete would.
func heldNode(v *view, _ step) closed {
	if v.isHeld() {
		return closed{reason: ReasonNodeHeld}
	}
	return open
}

func (v *view) isHeld() bool { return v.hasYetToStart() && v.matchesHold() }

func (v *view) matchesHold() bool {
	return v.heldNodes != nil && v.heldNodes.Matches(labels.Set(v.node.info.Labels))
}

// hasYetToStart is true for a node that runs something else than the goal, and nothing more.
func (v *view) hasYetToStart() bool {
	return v.node.info != nil && (v.phase == phaseOutdated || v.phase == phaseCurrent && v.want != v.goal)
}

// isLeftAlone is true while a setting of the user's keeps the update from a node. What
// becomes of its pod is then no cost of the update's.
func (v *view) isLeftAlone() bool { return v.isHeld() || v.awaitsDrain() }

// withoutLeftAlone takes a held node out of what an update and its steps wait for.
func (v *view) withoutLeftAlone(is facts) facts {
	switch {
	case !is.has(hasOutdated):
		return is
	case v.isHeld():
		return is&^(hasOutdated|lagsGoal|fitsTargetLive|isStillBroken) | isHeld
	}
	return is | isUndrained.when(v.isUndrained())
}

package plan

import (
	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// startUpdate is the first step for a node whose only live pod is an old one.
func (v *view) startUpdate() step {
	inTheWay := v.Policy.Surges() && v.isInTheWay(v.oldPod)
	switch {
	case v.eligible != eligibility.Run:
		// A taint keeps a successor off, so all that an update can do is retire the pod.
		return v.deleteFirst(ToEvict)
	case !v.Policy.Surges():
		return v.deleteFirst(ToUpdate)
	case inTheWay && !v.oldPod.Ready:
		return v.deleteFirst(ToFallBack)
	case inTheWay && v.hasFallback():
		return step{verb: Measure, queue: needsBothSlots, purpose: ToFallBack, revision: v.want, turn: wellknown.TurnDeleteFirst, beginsMove: true}
	case !v.oldPod.Ready:
		return step{verb: Create, queue: needsNoSlot, purpose: ToUpdate, revision: v.want, beginsMove: true}
	}
	return step{verb: Create, queue: needsSlot, purpose: ToUpdate, revision: v.want, turn: wellknown.TurnSurge, beginsMove: true}
}

// deleteFirst removes the old pod before there is a new one. A serving pod costs
// a slot; any other goes at once, so that a fix always gets through.
func (v *view) deleteFirst(why Purpose) step {
	if v.oldPod.Ready {
		return step{verb: Delete, queue: needsSlot, purpose: why, pod: v.oldPod, turn: wellknown.TurnDeleteFirst, beginsMove: true}
	}
	s := discard(v.oldPod, why)
	s.queue, s.beginsMove = needsNoSlot, true
	return s
}

// isInTheWay reports whether the new pod can be placed only once old is gone.
func (v *view) isInTheWay(old *pod) bool {
	work := v.node.readWork()
	return v.conflict(old.revision, v.want) != nil || mayBeCausedBy(work.obstacle, old) && !work.noRoom
}

// mayBeCausedBy reports whether removing the old pod could clear an obstacle.
// Where its template is known and shows no conflict, the conflict is a stranger's.
func mayBeCausedBy(t *Trouble, old *pod) bool {
	return t != nil && (t.Cause == CauseInsufficientResources || t.Cause == CausePodConflict && old.revision == nil)
}

// createFallbackPod is the step of a FitChecked node. The marked pod comes before
// the delete: it keeps the slot across a restart, and if its create is refused
// the old pod is still there.
func (v *view) createFallbackPod() step {
	return step{verb: Create, queue: needsNoSlot, purpose: ToFallBack, revision: v.want, turn: wellknown.TurnDeleteFirst}
}

package plan

import "github.com/baton-k8s/baton/internal/eligibility"

// phase is where a node is on its way to the revision that it should run. It
// follows from the node's live pods, so a restart finds every node in the same
// phase. The exception is FitChecked, which falls back to Outdated.
type phase uint8

const (
	// phaseIneligible is a node that must not have a pod.
	phaseIneligible phase = iota
	// phaseEmpty is a node without a live pod.
	phaseEmpty
	// phaseOutdated is a node with an old pod alone.
	phaseOutdated
	// phaseFitChecked is an outdated node that holds a fallback slot, and where a
	// fresh read has shown that the new pod fits once the old one is gone.
	phaseFitChecked
	// phaseSurging is a node with an old and a new pod.
	phaseSurging
	// phaseCurrent is a node with a new pod alone, be it available or not.
	phaseCurrent
)

func (v *view) findPhase() phase {
	switch {
	case v.eligible == eligibility.Evict:
		return phaseIneligible
	case v.oldPod == nil && v.newPod == nil:
		return phaseEmpty
	case v.oldPod == nil:
		return phaseCurrent
	case v.newPod != nil:
		return phaseSurging
	case v.node.found(fitsWithoutOldPod):
		return phaseFitChecked
	}
	return phaseOutdated
}

// state gives the phase as users see it: a trouble comes first, and old and new
// are meant of the template's revision, whichever the node may have for now.
func (v *view) state(is facts, t *Trouble) State {
	done := is.has(isUpdated) && is.has(isAvailable)
	switch {
	case t == nodeDown || t == nil && !v.node.up() && (is.has(isDesired) && !done || is.has(isMisscheduled)):
		return Down
	case t != nil:
		return Blocked
	case is.has(isMisscheduled):
		return Misscheduled
	case !is.has(isDesired):
		return NotWanted
	}
	switch v.phase {
	case phaseSurging:
		return Surging
	case phaseOutdated, phaseFitChecked:
		return Outdated
	case phaseCurrent:
		if done {
			return Updated
		}
		if v.want != v.History.Target && v.available(v.newPod) {
			return Outdated
		}
	case phaseEmpty, phaseIneligible:
	}
	return Starting
}

package plan

import (
	"github.com/baton-k8s/baton/internal/eligibility"
)

// settleWrite finds out what became of a write, before anything is built on it.
func (v *view) settleWrite(p *pod) step {
	switch {
	case p.write == createAccepted && !v.reached(p.since.Add(watchPatience)):
		return waitFor(reasonWatchIsBehind)
	case p.write == createUnknown && !p.stale && p.revision != nil && v.eligible == eligibility.Run:
		// Under the same name a second attempt cannot make a second pod.
		s := step{verb: Create, queue: emptyNodes, purpose: ToSettle, pod: p, revision: p.revision, turn: v.turn}
		if v.oldPod != nil {
			s.queue = needsNoSlot
		}
		return s
	}
	return step{verb: Lookup, queue: underWay, purpose: ToSettle, pod: p}
}

// fixOwnership releases a pod that no longer matches the selector, or adopts one
// that does. It has no verb if there is neither.
func (v *view) fixOwnership() step {
	for _, p := range v.node.pods {
		if p.relabelled {
			return step{verb: Release, queue: underWay, purpose: ToFixOwnership, pod: p}
		}
		if p.Orphan && !p.leaving() {
			return step{verb: Adopt, queue: underWay, purpose: ToFixOwnership, pod: p}
		}
	}
	return step{}
}

// replaceFailedPod deals with a pod that has failed or exited. One that has no
// successor yet stays for inspection while the node backs off.
func (v *view) replaceFailedPod() step {
	p := v.failedPod
	remove := step{verb: Delete, queue: underWay, purpose: ToClearFailed, pod: p}
	if p.Finished {
		remove.purpose = ToClearFinished
	}
	if !v.isNew(p) || v.newPod != nil || v.eligible != eligibility.Run {
		return remove.as(tidies)
	}
	if v.oldPod != nil && p.Trouble.isPlacement() {
		if v.fallingBack() && !v.mayGetTraffic(v.oldPod) {
			return v.clearTheWay().as(continuesUpdate)
		}
		remove.purpose = ToWithdraw
		return remove.as(tidies)
	}
	// The failed pod carries the node's turn, so its successor comes first: no
	// restart then finds the node without the mark.
	if v.turn != "" && v.allowsTwoPods() && v.node.readWork().rejection == nil && (v.oldPod == nil || v.hold == "") {
		return step{verb: Create, queue: needsNoSlot, purpose: ToServe, revision: v.want, turn: v.turn}.as(replacesFailedPod)
	}
	return remove.as(replacesFailedPod)
}

// removeDuplicate removes a second pod of the wanted revision, or of the others.
func (v *view) removeDuplicate() step {
	keep := v.oldPod
	if v.isNew(v.duplicate) {
		keep = v.newPod
	}
	if v.duplicate.Hash != keep.Hash && v.mayGetTraffic(v.duplicate) {
		return waitFor(reasonHeld)
	}
	return v.remove(v.duplicate, keep, ToDeduplicate)
}

// hasOtherHash is true for a pod that a Service would miss if it were pinned to the
// pod's revision. Two controllers give one template different hashes.
func (in *intent) hasOtherHash(p *pod) bool {
	if in.Permit == nil || !in.Permit.BlueGreen || p.revision == nil || p.Hash == "" || !p.live() || in.isPinned(p) {
		return false
	}
	return p.Hash != string(p.revision.Hash) && (p.revision == in.stable || p.revision == in.History.Target)
}

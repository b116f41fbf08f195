package plan

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file carries out baton.dev/overrides. A misfit is a pod whose revision would now
// give its node another pod. It is an old pod, and its replacement, a refit, takes the
// steps of any update. A release goes by revisions alone: it counts a misfit as one of its own.

// overridesFor is what a pod of a revision would get on the node now.
func (in *intent) overridesFor(n *node, r *revision.Revision) overrides.Applied {
	if n.info == nil {
		return ""
	}
	return r.Template.Overrides().For(n.info.Labels)
}

type comparison struct {
	revision *revision.Revision
	a, b     overrides.Applied
}

func (in *intent) alike(r *revision.Revision, a, b overrides.Applied) bool {
	if a == b {
		return true
	}
	same, known := in.compared[comparison{r, a, b}]
	if !known {
		same = r.Template.Overrides().Alike(a, b)
		in.compared[comparison{r, a, b}] = same
	}
	return same
}

func (in *intent) findMisfits(n *node) {
	for _, p := range n.pods {
		p.misfit = p.revision != nil && n.info != nil && !in.IgnoresOverrides &&
			!in.alike(p.revision, cmp.Or(p.createdWith, p.Overrides), in.overridesFor(n, p.revision))
		if p.misfit && in.isThisUpdate(p.NodeWasBroken) && !p.hasServed() {
			// Its node has not worked since before the release, and must not take a slot from it.
			p.noteIfBroken()
		}
	}
}

// IsMisfit reports whether a pod lacks the overrides that its revision now has for its node.
func (f *Fleet) IsMisfit(pod string, now time.Time) bool {
	f.refresh(now)
	n := f.nodeOfPod[pod]
	return n != nil && n.pod(pod).misfit
}

// noteLabels drops what was found out about a pod that the node would no longer get.
func (in *intent) noteLabels(n *node, next *eligibility.Node) {
	if in == nil || n.info == nil || maps.Equal(n.info.Labels, next.Labels) {
		return
	}
	changes := func(r *revision.Revision) bool {
		return !in.alike(r, in.overridesFor(n, r), r.Template.Overrides().For(next.Labels))
	}
	if !changes(in.goal) && !changes(in.baseline) {
		return
	}
	n.distrustAnswers()
	if w := n.work; w != nil {
		w.obstacle, w.noRoom, w.placementBackoff, w.failureBackoff = nil, nil, backoff{}, backoff{}
	}
}

// noteCreated remembers the overrides of a pod that admission has stored without their
// record. To replace such a pod would only make another.
func (p *pod) noteCreated(with overrides.Applied, stored *Pod) {
	if p != nil && stored != nil && stored.Overrides != with && (p.unseen() || p.UID == stored.UID) {
		p.createdWith = with
	}
}

// isNew is true for a pod that the node should have.
func (v *view) isNew(p *pod) bool { return p.revision == v.want && (!p.misfit || v.defersRefit) }

// isRefit is true for a node whose old pod is of the wanted revision.
func (v *view) isRefit() bool { return v.oldPod != nil && v.oldPod.revision == v.want }

// chooseRefit decides whether a node in a blue-green release sees to its misfits now.
// In a preview it replaces one of its two pods at a time, and sets the other aside.
func (v *view) chooseRefit() {
	if !v.any(func(p *pod) bool { return p.misfit }) {
		return
	}
	if v.stage != release.Preview {
		// The pod that the Service has been switched to stays the new one until the blue one is gone.
		v.defersRefit = v.any(func(p *pod) bool { return v.isPinned(p) && p.revision == v.want }) &&
			v.any(func(p *pod) bool { return p.live() && p.revision != v.want })
		return
	}
	v.defersRefit = true
	if v.baseline == v.goal {
		return
	}
	blue, green := v.livePodsOf(v.baseline), v.livePodsOf(v.goal)
	if v.any(func(p *pod) bool { return p.live() && p.revision != v.baseline && p.revision != v.goal }) {
		return
	}
	switch isMisfit := func(p *pod) bool { return p.misfit }; {
	case len(blue) == 0 || len(green) == 0 || len(blue)+len(green) > 3:
	case len(green) == 1 && slices.ContainsFunc(blue, isMisfit):
		v.want, v.setAside, v.defersRefit = v.baseline, green[0], false
	case len(blue) == 1 && slices.ContainsFunc(green, isMisfit):
		v.want, v.setAside, v.defersRefit = v.goal, blue[0], false
	}
}

func (v *view) livePodsOf(r *revision.Revision) []*pod {
	return slices.DeleteFunc(slices.Clone(v.node.pods), func(p *pod) bool { return p.relabelled || !p.live() || p.revision != r })
}

// refitInPreview always surges, since a Service may be pinned to either revision.
func (v *view) refitInPreview() step {
	switch {
	case v.phase == phaseSurging:
		return v.handOver().as(continuesUpdate)
	case v.eligible != eligibility.Run:
		return waitFor(reasonNotEligible).as(continuesUpdate)
	}
	return v.withSlot(step{verb: Create, purpose: ToRefit, revision: v.want}, wellknown.TurnSurge).as(startsUpdate)
}

// previewSlots is the strategy's slot for a node in a preview that is being refitted, or
// whose refit has not come good. The preview itself has no budget.
func (v *view) previewSlots() budgets {
	unproven := func(p *pod) bool {
		return p.live() && !p.misfit && v.turnOf(p) != "" && p.revision != nil && !p.revision.Template.Overrides().IsEmpty() && !v.available(p)
	}
	if v.setAside != nil && !v.wasBroken && (v.newPod != nil || v.duplicate != nil) || v.any(unproven) {
		return v.slotsNeeded(needsSlot) | v.slotsNeeded(turnedUnready)
	}
	return 0
}

// unfinishedTurn is the turn of a node whose labels have changed, which was picked as a canary, or whose hold has ended,
// before its new pod came good. The node keeps its slot, or a label that flaps would take one node after another.
// A pod that has served and can be replaced at once competes for a slot like any unready one.
func (v *view) unfinishedTurn() wellknown.Turn {
	p := v.oldPod
	if p == nil {
		return ""
	}
	// As a canary it would surge, and so trade its fallback slot for the other kind while it is unserved.
	pickedInRefit := v.hasFallback() && v.pickingCanaries() && v.want == v.goal && p.revision == v.baseline
	// The node has lost its pod to this update, and got the stable revision during a hold or before it was a canary.
	gotStable := v.want == v.goal && p.revision == v.stable && !p.mayHaveServed()
	if !v.isRefit() && !pickedInRefit && !gotStable || v.newPod != nil || v.available(p) {
		return ""
	}
	if !p.Ready && p.mayHaveServed() && (v.node.up() || p.Trouble.dooms()) && !v.isLeftAlone() && !v.awaitsRetry() {
		return ""
	}
	return v.turnOf(p)
}

// restartsTurn is true for such a node if its pod has never served, and so goes within that slot.
func (v *view) restartsTurn() bool {
	return v.unfinishedTurn() != "" && !v.oldPod.mayHaveServed()
}

// mayHaveServed is also true for a pod that may have been Ready for a moment before this process began.
func (p *pod) mayHaveServed() bool { return p.hasServed() || p.UnreadySince != 0 && !p.seenFromStart }

// refitFacts keeps an update from being reported as over while a live node is being refitted.
func (v *view) refitFacts() facts {
	switch n := v.node; {
	case !n.up() || v.eligible != eligibility.Run || !v.isRefit() && !n.refitting:
		return 0
	case v.isHeld():
		return isHeld
	}
	return isRefitting | isDraining.when(v.any(v.isDrainingMisfit)) | isUndrained.when(v.isUndrained())
}

func (v *view) isDrainingMisfit(p *pod) bool { return p.misfit && v.drains(p) }

// beginRefit lets the node's progress count again.
func (n *node) beginRefit() { n.refitting, n.milestone = true, 0 }

// refitIsOver is true once a node's refit has come good, or has come to nothing.
func (v *view) refitIsOver() bool {
	switch {
	case v.node.busy():
		return false
	case v.phase == phaseIneligible || v.phase == phaseOutdated && v.turn == "":
		return true
	}
	return !v.isRefit() && v.proven(v.newPod) && !v.any(v.isDrainingMisfit)
}

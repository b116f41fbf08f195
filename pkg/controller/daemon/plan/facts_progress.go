package plan

import (
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/release"
)

// progressFacts says how far the release has come on the node.
func (v *view) progressFacts() facts {
	n, target := v.node, v.History.Target
	if n.info == nil {
		// A deleted Node may register again, and still have its pod.
		return tookTarget.when(v.any(func(p *pod) bool { return p.revision == target }))
	}
	fitsGoal := v.eligible == eligibility.Run
	if v.goalIsRationed {
		fitsGoal = v.fit(n, v.goal) == eligibility.Run
	}
	fits := fitsGoal
	if v.goal != target {
		fits = v.fit(n, target) == eligibility.Run
	}
	out := fitsTarget.when(fits) | fitsTargetLive.when(fits && n.up()) | tookTarget.when(n.movingToGoal && v.goal == target)
	var runsGoal, serves, servesBlue bool
	pods := 0
	for _, p := range n.pods {
		if p.relabelled {
			continue
		}
		pods++
		if p.serves() {
			serves, servesBlue = true, servesBlue || v.blue != "" && p.Hash == string(v.blue)
		}
		good := p.live() && v.proven(p)
		runsGoal = runsGoal || good && p.revision == v.goal
		out |= hasPinnedPod.when(v.isPinned(p)) | needsRelabel.when(v.hasOtherHash(p) && v.phase != phaseIneligible)
		if p.revision != v.goal && n.up() {
			out |= v.oldPodFacts(p, fitsGoal)
		}
		if p.revision == target {
			out |= v.targetFacts(p, good)
		}
	}
	broken, givenUp := v.wasBroken && fits && n.up(), !runsGoal && v.failsAsBefore()
	return out | isUnproven.when(n.up() && v.atRisk() && !givenUp) | lagsGoal.when(fitsGoal && n.up() && !runsGoal && !givenUp) | failedAsBefore.when(givenUp && out.has(tookTarget)) | isCrowded.when(pods > 1) |
		servesNotBlue.when(fits && n.up() && serves && !servesBlue) | wasBroken.when(broken) | isStillBroken.when(broken && !serves)
}

// oldPodFacts leaves out a pod that has outstayed its grace period.
func (v *view) oldPodFacts(p *pod, fitsGoal bool) facts {
	draining := v.drains(p)
	return hasOutdated.when(fitsGoal && (!p.Terminating || draining)) | isDraining.when(draining)
}

// drains is true for a pod that is stopping, within its grace period. A delete that has been
// refused before counts only once it is accepted, or each retry would end a stall.
func (v *view) drains(p *pod) bool {
	if p.Terminating {
		return p.stopping() && !v.reached(time.Unix(p.Due, 0))
	}
	return p.stopping() && (p.write != deleteSent || v.node.readWork().rejection == nil)
}

func (v *view) targetFacts(p *pod, good bool) facts {
	troubled := !p.Terminating && (p.Restarts > 0 || p.Trouble.dooms())
	// A Service can be switched only to pods that it would select.
	selectable := v.stage != release.Preview || p.Hash == string(p.revision.Hash)
	return tookTarget | runsTarget.when(good && selectable && v.node.up()) | targetTroubled.when(troubled)
}

// failsAsBefore is true for a node that was broken, has had the goal, and is not
// worth waiting for any longer.
func (v *view) failsAsBefore() bool {
	if !v.wasBroken {
		return false
	}
	if p := v.newPod; p != nil {
		return p.revision == v.goal && (p.Trouble.dooms() || v.reached(time.Unix(p.Created, 0).Add(v.Policy.ProgressDeadline/2)))
	}
	return v.failedPod != nil && v.failedPod.revision == v.goal
}

// blame says whether the target may be why the node is not done. It is not for a
// node that waits its turn or for its old pod to stop, or that went down on its own.
func (v *view) blame(is facts, t *Trouble) facts {
	var suspect bool
	switch {
	case is.has(isPulling | pullFails):
		suspect = true
	case v.want != v.History.Target && !v.pickingCanaries():
	case !v.node.up():
		suspect = v.atRisk()
	case v.want != v.History.Target:
		// The node could not be picked as a canary.
		suspect = t != nil && t.isPlacement() && v.newPod != nil && v.newPod.Ready
	case is.has(runsTarget):
	case t != nil:
		suspect = true
	case v.newPod != nil || v.failedPod != nil:
		suspect = is.has(fitsTarget)
	}
	return isSuspect.when(suspect) | isSuspectAndWasBroken.when(suspect && v.wasBroken)
}

package plan

import (
	"math/bits"

	"github.com/baton-k8s/baton/internal/eligibility"
)

// facts is a set of statements about a node, of which the Fleet keeps running totals.
type facts uint64

const (
	// The counts of the DaemonSet's status.
	isDesired facts = 1 << iota
	isScheduled
	isMisscheduled
	isReady
	isAvailable
	isUpdated

	// isUncovered is a desired node without a Ready pod that is there to stay.
	isUncovered
	// isCrowded is a node with more than one pod.
	isCrowded
	// isUnproven is a live node whose turn has not come good.
	isUnproven
	// lagsGoal is a live, desired node without an available pod of the goal.
	lagsGoal
	// hasOutdated is a live node, eligible for the goal, with a pod of another revision.
	hasOutdated
	// servesNotBlue is a live, eligible node that serves, but not with a blue pod.
	servesNotBlue
	// fitsTarget is a node that is eligible for the target, and fitsTargetLive one that is up too.
	fitsTarget
	fitsTargetLive
	// tookTarget is a node that counts against a canary's share.
	tookTarget
	// runsTarget is a live node with an available pod of the target.
	runsTarget
	// targetTroubled is a node whose pod of the target has restarted or is doomed.
	targetTroubled
	// hasPinnedPod is a node with a pod that the active Service is pinned to, and
	// needsRelabel one with a pod that a pin would miss.
	hasPinnedPod
	needsRelabel
	// isDraining is a live node with an old pod that is stopping, within its grace period.
	isDraining
	// wasBroken is a live, eligible node whose daemon did not work before the release,
	// and isStillBroken one that has no Ready pod now either.
	wasBroken
	isStillBroken
	// failedAsBefore is one on which the target has fared no better.
	failedAsBefore
	// isSuspect is a node that may owe it to the target that it is not done.
	isSuspect
	isSuspectAndWasBroken
	// isAhead is a node between being picked to pull and its turn. The next three say
	// how its pull is going, and pullHasFailed that the failure has lasted.
	isAhead
	isPulling
	isPulled
	pullFails
	pullHasFailed
	// isRefitting is a live, eligible node that has a misfit, or has yet to recover from one.
	isRefitting
	// isHeld and isUndrained are live nodes that would have an update but for those settings.
	isHeld
	isUndrained
	// These count the nodes for a release.Scope.
	liveInStep
	outsideStep
	isEarlierCanary
	isBystander
	isBrokenBystander
	// hasFailed is a node that counts against abortOn.tolerate. mayFail is also one that will
	// if it stays as it is, and mayFailAsBefore such a node that was broken before the release.
	hasFailed
	mayFail
	mayFailAsBefore
	// isOverQuota is an empty node whose pod a quota has refused, and isOwedQuota one that has given up its share.
	isOverQuota
	isOwedQuota
	// asksForFirstPod is a node with a request in flight for a pod that replaces none.
	asksForFirstPod

	factCount = iota
)

func (f facts) has(fact facts) bool { return f&fact != 0 }

func (f facts) when(b bool) facts {
	if b {
		return f
	}
	return 0
}

// totals counts the nodes by fact and by state.
type totals struct {
	facts  [factCount]int
	states [StateCount]int
}

func (t *totals) add(a *assessment, sign int) {
	t.states[a.state] += sign
	for f := a.facts; f != 0; f &= f - 1 {
		t.facts[bits.TrailingZeros64(uint64(f))] += sign
	}
}

func (t *totals) of(fact facts) int { return t.facts[bits.TrailingZeros64(uint64(fact))] }

// counted is the one pod that all of a node's counts come from, so that no tool
// sees "updated" from one pod and "available" from another.
func (v *view) counted() *pod {
	var newest, oldest *pod
	for _, p := range v.node.pods {
		switch {
		case p.unseen() || p.relabelled:
		case v.isNew(p):
			newest = fitter(newest, p)
		default:
			oldest = fitter(oldest, p)
		}
	}
	if oldest == nil || newest != nil && (oldest.Terminating || oldest.Dead) && !newest.Terminating && v.available(newest) {
		return newest
	}
	return oldest
}

func fitter(a, b *pod) *pod {
	if a == nil || a.Terminating && !b.Terminating || a.Terminating == b.Terminating && b.Ready && !a.Ready {
		return b
	}
	return a
}

func (v *view) statusFacts() facts {
	p := v.counted()
	if v.eligible != eligibility.Run {
		return isMisscheduled.when(p != nil && v.node.info != nil)
	}
	covered := v.any(func(p *pod) bool { return p.Ready && !p.Terminating })
	out := isDesired | isUncovered.when(!covered)
	if p == nil {
		return out
	}
	return out | isScheduled | isReady.when(p.Ready) | isAvailable.when(v.available(p)) | isUpdated.when(p.revision == v.History.Target && !p.misfit && v.setAside == nil)
}

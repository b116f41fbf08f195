package plan

import (
	"slices"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// findTurn works out whether, and how, the move to the wanted revision has cost
// or is costing the node a serving pod. Such a node holds a slot whenever its
// new pod is not available, which is what stops a bad release. began is when the
// update began, in Unix seconds.
func (v *view) findTurn(began int64) wellknown.Turn {
	n := v.node
	if v.stage == release.Preview || v.phase == phaseIneligible && (n.info == nil || n.up()) {
		return ""
	}
	var turn wellknown.Turn
	// A node between two pods keeps its turn if it is picked as a canary, or dropped.
	if n.turnFor == v.want.Hash || v.oldPod == nil && v.newPod == nil {
		turn = n.turn
	}
	successor := v.newPod
	if successor == nil {
		// A pod that has died carries the turn, whatever the node's labels have become.
		successor = v.first(func(p *pod) bool {
			return (v.isNew(p) || p.Dead && p.revision == v.want) && p.write != deleteAccepted && !p.Terminating
		})
	}
	if successor != nil {
		if marked := v.turnOf(successor); marked != "" {
			return marked
		}
	}
	if unfinished := v.unfinishedTurn(); unfinished != "" {
		return unfinished
	}
	// A node that an earlier release broke stays in its slot, or each bad template
	// would take one node more. One that is down may stay so for good.
	if p := v.first(func(p *pod) bool { return p.brokenBefore && v.brokenByEarlierRelease(p) }); p != nil && n.up() && !v.any((*pod).serves) {
		return p.markedTurn()
	}
	switch {
	case v.oldPod != nil && successor == nil:
		// The old pod is still there and no new one is: the turn has not begun.
		if !n.found(fitsWithoutOldPod) && n.readWork().sent.verb != Measure {
			return ""
		}
	case turn != "":
	case v.isRefit() && v.turnOf(v.oldPod) != "" && successor.Created <= v.oldPod.Created && !successor.Ready:
		// The node's labels have changed back in its turn, so its first pod is the new one again.
		return v.turnOf(v.oldPod)
	case v.oldPod != nil && v.oldPod.Ready && successor.Created > v.oldPod.Created:
		// The stock controller, or a preview, made this pair.
		return wellknown.TurnSurge
	case successor == nil && (!v.goalIsRationed || n.movingToGoal) && !v.Policy.OnDelete && v.any(func(p *pod) bool {
		return !v.isNew(p) && p.takenSince(began)
	}):
		// Someone else, or an earlier process, removed the serving pod.
		return wellknown.TurnDeleteFirst
	}
	return turn
}

// mayBeMidTurn is true for a node that an earlier process may have left between
// two pods, where no mark carries its turn. Without a surge such a node costs
// budget either way while it is up, so it is taken to have had one.
func (in *intent) mayBeMidTurn(n *node, began int64) bool {
	longGone := func(p *pod) bool { return p.Terminating && !p.brokenBefore && p.DeletedAt < began }
	if !slices.ContainsFunc(n.pods, func(p *pod) bool { return !longGone(p) }) {
		return n.up() && in.fit(n, in.goal) == eligibility.Run
	}
	// While a release is held, findTurn takes a removed pod for an eviction.
	return in.goalIsRationed && !slices.ContainsFunc(n.pods, (*pod).live) &&
		slices.ContainsFunc(n.pods, func(p *pod) bool { return (p.revision != in.goal || in.turnOf(p) != "") && p.takenSince(began) })
}

func (in *intent) presumeTurn(n *node) {
	n.turn, n.turnFor = wellknown.TurnDeleteFirst, in.wanted(n).Hash
}

// atRisk is true from a node's turn on, whenever the turn has not come good.
func (v *view) atRisk() bool {
	switch {
	case v.turn == "":
		return false
	case !v.node.up():
		// The release may be what took it down, so it counts although its taints
		// make it no longer desired.
		return true
	case v.eligible != eligibility.Run && (v.newPod == nil || !v.newPod.Bound):
		// A taint, not the release, keeps the new pod off.
		return v.any((*pod).stopping)
	}
	return !v.proven(v.newPod)
}

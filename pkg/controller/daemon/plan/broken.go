package plan

import (
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
)

// This file tells what was broken before a release from what breaks during it.
// The first is replaced without a slot, and is no evidence against the release.

// noteBrokenPods is called for a new template, which was applied a moment ago.
func (n *node) noteBrokenPods(applied time.Time) {
	for _, p := range n.pods {
		if p.wasReady && p.since.After(applied) {
			p.brokenBefore, p.wasCrashing = false, false
		} else {
			p.noteIfBroken()
		}
	}
}

// noteAbortedPods lets the pods of an aborted revision that do not serve go at once.
func (n *node) noteAbortedPods(in *intent) {
	for _, p := range n.pods {
		if p.revision != in.goal {
			p.noteIfBroken()
		}
	}
}

func (p *pod) noteIfBroken() {
	p.brokenBefore = !p.Ready && p.ServedUntil == 0 && (p.brokenBefore || p.write < deleteSent)
	p.wasCrashing = p.brokenBefore && p.Trouble != nil && p.Trouble.Cause == CauseCrashLoop
}

// dateBreak judges by its timestamps a pod that this process has not seen before.
// They are whole seconds, and a tie costs a slot.
func (f *Fleet) dateBreak(p *pod) {
	before := f.applied
	if abort := f.intent.History.Target.Abort; p.revision != f.intent.goal && !abort.Held && abort.At.After(before) {
		before = abort.At
	}
	// As in addPlaceholder, a pod that only stands in for a broken one is no better.
	standsIn := p.revision != f.intent.History.Target && f.intent.isThisUpdate(p.NodeWasBroken) && !p.hasServed()
	// One whose labels were removed may be the fix itself, whose probe fails for a moment.
	mayBeTheFix := p.Hash == "" && p.mayHaveServed()
	if p.unreadyFrom() < before.Unix() || standsIn && !mayBeTheFix {
		p.noteIfBroken()
	}
}

// noteRecovery ends brokenBefore when a pod has been Ready. One that crashes is
// Ready for a moment each time, so it has to last: see forgetRecovered.
func (p *pod) noteRecovery(was *Pod) {
	if !p.wasCrashing && (p.Ready || was.UnreadySince != 0 && was.UnreadySince != p.UnreadySince) {
		p.brokenBefore = false
	}
}

func (p *pod) recoveredAt() time.Time { return p.since.Add(restartProbation) }

// forgetRecovered ends brokenBefore for pods that have stopped crashing.
func (n *node) forgetRecovered(now time.Time) (next time.Time) {
	for _, p := range n.pods {
		switch {
		case !p.brokenBefore || !p.Ready:
		case now.Before(p.recoveredAt()):
			next = earliest(next, p.recoveredAt())
		default:
			p.brokenBefore, p.wasCrashing = false, false
		}
	}
	return next
}

// findWasBroken reports whether the node's daemon did not work before the release,
// on the revision that works elsewhere. A node that an earlier release broke is
// not such a node: it is the first place where a fix has to show.
func (v *view) findWasBroken() bool {
	// A node between two pods is what it was, even if the release has become stable.
	carried, broken := v.node.wasBroken && v.oldPod == nil && v.newPod == nil, false
	for _, p := range v.node.pods {
		switch {
		case p.relabelled:
		case p.revision == v.History.Target:
			if v.isThisUpdate(p.NodeWasBroken) {
				return true
			}
		case v.showsBrokenNode(p):
			broken = broken || p.NodeWasBroken != 0 || v.stable == nil && p.Mark == "" || v.stable != nil && p.revision == v.stable
		}
	}
	return (carried || broken && v.stable != v.History.Target) &&
		!v.any(func(p *pod) bool { return p.live() && p.revision != v.History.Target && !v.showsBrokenNode(p) })
}

// showsBrokenNode is also true, on a node that the release has not reached, for a pod
// that has begun to crash during a long hold, or has replaced a broken one.
func (v *view) showsBrokenNode(p *pod) bool {
	fails := p.Trouble.dooms() || !p.wasReady && v.isThisUpdate(p.NodeWasBroken)
	return p.brokenBefore || fails && !v.any(func(q *pod) bool { return q.revision == v.History.Target })
}

// brokenByEarlierRelease is true for a pod that took a serving one's place, and does not serve.
func (v *view) brokenByEarlierRelease(p *pod) bool {
	return p.Mark != "" && (v.stable == nil || p.revision != v.stable) && !p.Ready && v.eligible == eligibility.Run
}

package plan

import "time"

// An update that deletes first frees a pod's share of a ResourceQuota for a moment. If a
// new node took it, a node that served would stay empty. So the update stops while a quota
// keeps a node empty, as the stock controller's does, and new nodes wait for its gaps to close.
// A surge and a preview stop too, or they would take each free share before the empty node's next attempt.

const (
	reasonQuotaIsFull Reason = "QuotaFull"
	reasonQuotaIsOwed Reason = "QuotaOwedToEmptiedNode"
)

func (v *view) quotaFacts() facts {
	if v.any(func(p *pod) bool { return p.live() && p.write != createSent && p.write != createUnknown }) {
		return 0
	}
	work := v.node.readWork()
	return isOverQuota.when(work.overQuota) | isOwedQuota.when(v.isOwedQuota()) |
		asksForFirstPod.when(work.sent.queue == emptyNodes && !work.sent.endsGap())
}

// isOwedQuota is true from the delete of a node's pod until its successor is queued or accepted.
// A node that is stuck gives up within a minute, so that it does not keep new nodes empty.
func (v *view) isOwedQuota() bool {
	work := v.node.readWork()
	switch {
	case v.turn == "" || !v.node.up():
		return false
	case v.any(func(p *pod) bool { return p.leaving() && !v.outstaysQuotaPatience(p) }):
		return true
	case work.rejection != nil:
		return work.overQuota && work.requestBackoff.delay < refusalSchedule.longest
	}
	return work.sent.endsGap() || work.requestBackoff.delay > 0
}

func (v *view) outstaysQuotaPatience(p *pod) bool {
	return p.Terminating && v.reached(time.Unix(p.DeletedAt, 0).Add(quotaPatience))
}

// quotaIsTight lasts from an empty node's refusal until the next update, since a quota
// that has just admitted a pod after all has no room to spare.
func (f *Fleet) quotaIsTight() bool { return f.quotaHasRefused || f.totals.of(isOverQuota) > 0 }

// needsFirstPod is true for a node that is queued for a pod which replaces none.
func needsFirstPod(n *node) bool {
	return n != nil && n.assessment.queue == emptyNodes && !n.assessment.endsGap
}

// quotaWait is why a quota keeps a queued node from its step, if it does.
func (f *Fleet) quotaWait(n *node) Reason {
	switch {
	case !f.quotaIsTight():
	case needsFirstPod(n) && f.totals.of(isOwedQuota) > 0:
		return reasonQuotaIsOwed
	case (n.assessment.queue == needsSlot || n.assessment.queue == previews) && f.emptyNodeWantsQuota():
		return reasonQuotaIsFull
	}
	return ""
}

func (f *Fleet) emptyNodeWantsQuota() bool {
	return needsFirstPod(f.queues[emptyNodes].head()) || f.totals.of(isOverQuota)+f.totals.of(asksForFirstPod) > 0
}

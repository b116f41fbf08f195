package plan

import "time"

// An update that deletes first frees a pod's share of a ResourceQuota for a moment. If a
// new node took it, a node that served would stay empty. So once a quota refuses a pod,
// new nodes and the update take turns.

const reasonQuotaIsOwed Reason = "QuotaOwedToEmptiedNode"

func (v *view) quotaFacts() facts {
	work := v.node.readWork()
	return isOverQuota.when(work.overQuota) | isOwedQuota.when(v.isOwedQuota()) |
		asksForFirstPod.when(work.sent.queue == emptyNodes && !work.sent.endsGap())
}

// isOwedQuota is true from the delete of a node's pod until its successor is queued or accepted.
// A node that is stuck gives up within a minute, so that it does not keep new nodes empty.
func (v *view) isOwedQuota() bool {
	if v.turn == "" || !v.node.up() || v.any(func(p *pod) bool { return p.live() && p.write != createSent && p.write != createUnknown }) {
		return false
	}
	work := v.node.readWork()
	switch {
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

// competesForQuota is true for a node that is queued for a pod which replaces none.
func (f *Fleet) competesForQuota(n *node) bool {
	return n.assessment.queue == emptyNodes && !n.assessment.endsGap && f.totals.of(isOverQuota) > 0
}

func (f *Fleet) waitsForOwedQuota(n *node) bool {
	return f.competesForQuota(n) && f.totals.of(isOwedQuota) > 0
}

// isNewNodesTurn is true while the update starts no node, so that its gaps close and a new node can try.
func (r *round) isNewNodesTurn() bool {
	if r.totals.of(isOverQuota) > 0 && r.totals.of(asksForFirstPod) > 0 {
		return true
	}
	n := r.queues[emptyNodes].head()
	return n != nil && r.competesForQuota(n) && !r.earlierGroupIsOpen(n) && !r.now.Before(r.serving.pause.until)
}

package plan

import "time"

const reasonOldPodMayServe Reason = "OldPodMayServe"

// oldPodMayServe keeps an unready pod from being taken for a broken one too soon,
// where the user has asked for no gap: its probe may be failing for a moment.
func oldPodMayServe(v *view, s step) closed {
	p := v.oldPod
	switch {
	case !s.beginsMove:
		return open
	case p.brokenBefore && p.Ready:
		// It is between two crashes, or it has recovered.
		return closed{reasonOldPodMayServe, p.recoveredAt()}
	case s.verb != Delete || !v.atLeastOne() && (p.brokenBefore || s.purpose != ToFallBack):
		return open
	case p.Ready && v.node.up() || !p.Bound || p.Trouble.dooms():
		return open
	case !v.node.up():
		return closed{reason: reasonNodeDown}
	}
	return v.closedUntil(v.patienceEnds(p), reasonOldPodMayServe)
}

// patienceEnds is when a pod has been unready for long enough, on a node that is up.
func (v *view) patienceEnds(p *pod) time.Time {
	return latest(p.since, v.node.returned()).Add(unreadyPatience)
}

package plan

import "time"

const reasonProbeMayRecover Reason = "ProbeMayRecover"

// probeMayRecover does not let a pod go for free that stopped serving only a moment
// before the template was applied. Such a pod is broken once that has lasted. A node
// is not reported down until it has been silent for longer than that.
func probeMayRecover(v *view, s step) closed {
	p := v.oldPod
	if !s.beginsMove || !p.brokenBefore || p.Ready || p.Trouble.dooms() || !p.hasServed() || !v.node.up() {
		return open
	}
	since := earliest(p.since, time.Unix(p.UnreadySince+1, 0))
	return v.closedUntil(since.Add(blipPatience), reasonProbeMayRecover)
}

// hasServed goes by timestamps for what this process has not seen. A pod that has
// never been Ready is reported so as soon as its kubelet has it.
func (p *pod) hasServed() bool {
	return p.wasReady || p.UnreadySince > p.Created+int64(blipPatience/time.Second)
}

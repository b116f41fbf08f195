package plan

import "time"

// share is how many nodes may have the target revision in a canary step. The
// canaries are the nodes that have its pods, so nothing else has to be stored.
func (f *Fleet) share() int {
	return f.scope().Share(f.intent.Permit.Share, f.totals.of(fitsTarget))
}

// shareIsShort is true while another canary is wanted. One that was broken before,
// and still is, has shown nothing, so a healthy node is picked in addition.
func (f *Fleet) shareIsShort() bool {
	return f.intent.pickingCanaries() && f.canaries() < f.share()
}

func (f *Fleet) canaries() int { return f.count(tookTarget) - f.count(failedAsBefore) }

func (f *Fleet) mayBeCanary(n *node, is facts) bool {
	return f.intent.pickingCanaries() && is.has(fitsTargetLive) && !is.has(tookTarget|outsideStep) && !n.busy()
}

// decideAsCanary is the first step that a node would take if it were picked.
func (f *Fleet) decideAsCanary(n *node, now time.Time) (step, time.Time) {
	n.movingToGoal = true
	v := f.look(n, now)
	s := v.decide()
	n.movingToGoal = false
	if !s.beginsMove {
		return waitFor(s.reason), v.wake
	}
	return s, v.wake
}

// pickCanary returns the next node to take the target revision, if the share
// and the budgets allow one.
func (r *round) pickCanary() *node {
	// An empty node that is about to be served may be a canary that lost its pod.
	// A node that was picked and is being inspected must not lose its place to the next best.
	if !r.shareIsShort() || r.queues[emptyNodes].Len() > 0 || r.canaryChecks > 0 {
		return nil
	}
	for _, q := range []queueName{emptyNodes, needsBothSlots, needsSlot} {
		if n := r.candidates[q].head(); n != nil && r.canSend(n) {
			return r.spread.best(&r.candidates[q])
		}
	}
	// A broken node says little about a release, but it may be all there is, or be
	// what uses up the budget. A fix has to get through then too.
	healthy := r.candidates[needsSlot].Len() + r.candidates[needsBothSlots].Len() + r.pulls.candidates.Len() + r.count(isAhead)
	outOfSlots := !r.hasSlotFor(needsSlot) && r.count(tookTarget) == r.count(runsTarget)
	if r.count(tookTarget) >= r.share() {
		return nil
	}
	for _, q := range []queueName{needsNoSlot, turnedUnready} {
		if n := r.candidates[q].head(); n == nil || !r.canSend(n) {
			continue
		}
		// One that broke after it was picked to pull has a place in the share already.
		if best := r.spread.best(&r.candidates[q]); healthy == 0 || outOfSlots || best.assessment.facts.has(isAhead) {
			return best
		}
	}
	return nil
}

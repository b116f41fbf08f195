package plan

import (
	"cmp"
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
)

// assessment is what the rules last said of a node. The Fleet keeps the sum of all.
type assessment struct {
	facts facts
	slots budgets
	state State
	// queue is where the node's next step waits, if it has one.
	queue queueName
	// candidate is true when the node takes that step only if it is picked as a canary.
	candidate bool
	standing  standing
	// creates is true when the step goes through a slow start.
	creates bool
	// endsGap is true when the step serves a node that the update has emptied.
	endsGap bool
	// pull is how far the node's pull has come, and pullStep its next request.
	pull     PullState
	pullStep pullStep
	// group is the node's under baton.dev/order-by. waitsItsTurn is true if its step has
	// to wait for earlier groups, and keepsGroupOpen if later ones have to wait for it.
	group                        group
	waitsItsTurn, keepsGroupOpen bool
	// competesOnceDrained is set only while the node waits for a drain.
	competesOnceDrained bool
	// shareRank sorts the nodes that have a part in baton.dev/node-share.
	shareRank uint64
	// order sorts nodes within a queue, before their names do.
	order order
	// reason is why the node has no step.
	reason  Reason
	trouble *Trouble
	// symptom is why the new pod is not Ready, and vague that pod while its events are wanted.
	symptom *Trouble
	vague   *pod
	// otherwise is the state that the node would have if it were not overdue.
	otherwise State
	// wake is when time alone changes the assessment, or zero.
	wake time.Time
}

// order puts the nodes last whose update is the least likely to work.
type order uint8

const (
	healthyNode order = iota
	troubledNode
	downNode
	ineligibleNode
)

// refresh assesses the nodes that have changed, or whose time has come.
func (f *Fleet) refresh(now time.Time) {
	for n := f.timers.head(); n != nil && !now.Before(n.assessment.wake); n = f.timers.head() {
		f.timers.remove(n)
		f.touch(n)
	}
	for _, n := range f.dirty {
		f.takeOut(n)
		if n.info == nil && len(n.pods) == 0 && !n.busy() && n.pull == nil {
			delete(f.nodes, n.name)
			continue
		}
		n.assessment = f.assess(n, now)
		n.freeWork(now)
		f.putIn(n)
	}
	if cap(f.dirty) > maxInFlight {
		f.dirty = nil
	}
	f.dirty = f.dirty[:0]
	f.ledger.resize(f.intent.Policy, f.totals.of(isDesired))
	if f.balanceShare() || f.reconsiderImages() || f.reconsiderTaintedNodes() {
		f.refresh(now)
	}
}

// takeOut removes a node from the sums and queues, and putIn puts it back.
func (f *Fleet) takeOut(n *node) {
	n.dirty = false
	f.totals.add(&n.assessment, -1)
	f.failures.add(&n.assessment, -1)
	f.ledger.add(n.assessment.slots, -1)
	f.queueOf(n).remove(n)
	f.spread.remove(n, f.candidateIn(n))
	f.pulls.queueOf(&n.assessment).remove(n)
	f.nodeShare.queueOf(&n.assessment).remove(n)
	f.unfinished.remove(n)
	f.timers.remove(n)
	delete(f.troubled, n)
	delete(f.vague, n)
}

func (f *Fleet) putIn(n *node) {
	a := &n.assessment
	f.totals.add(a, 1)
	f.failures.add(a, 1)
	f.ledger.add(a.slots, 1)
	if a.queue != notQueued {
		f.queueOf(n).add(n)
	}
	f.spread.add(n, f.candidateIn(n))
	if a.pullStep != noPullStep {
		f.pulls.queueOf(a).add(n)
	}
	if a.shareRank != 0 {
		f.nodeShare.queueOf(a).add(n)
	}
	if a.keepsGroupOpen {
		f.unfinished.add(n)
	}
	if !a.wake.IsZero() {
		f.timers.add(n)
	}
	if a.trouble != nil || a.facts.has(targetTroubled) {
		f.troubled[n] = struct{}{}
	}
	if a.vague != nil {
		f.vague[n] = a.vague
	}
}

func (f *Fleet) queueOf(n *node) *queue {
	if n.assessment.candidate {
		return &f.candidates[n.assessment.queue]
	}
	return &f.queues[n.assessment.queue]
}

func (f *Fleet) assess(n *node, now time.Time) assessment {
	if n.justReturned {
		n.justReturned, n.returnedAt = false, now.UnixMilli()
	}
	recovers := n.forgetRecovered(now)
	f.intent.noteMembership(n)
	f.intent.findMisfits(n)
	v := f.observe(n, now)
	refitEnds := n.refitting && v.refitIsOver()
	n.refitting = n.refitting && !refitEnds
	v.forgetDrain()
	f.tidyPull(&v)
	f.measureGap(&v)
	next := v.decide()
	if next.verb == noVerb && !n.busy() && v.wake.IsZero() && n.work != nil && !v.mayRetryAsCanary() {
		// With nothing left to ask for, a failed request is no longer a trouble.
		n.work.forgetFailedRequests()
	}
	a := v.describe()
	a.reason, n.stuckSince = next.reason, v.stuckSince
	if next.verb == noVerb && f.mayBeCanary(n, a.facts) {
		var wake time.Time
		next, wake = f.decideAsCanary(n, now)
		a.candidate, a.reason, v.wake = true, cmp.Or(next.reason, a.reason), earliest(v.wake, wake)
	}
	a.pullStep, a.shareRank = v.nextPullStep(next.reason), v.rankInShare()
	v.placeInOrder(&a, next)
	a.standing = v.standingAsCanary(a.facts)
	a.competesOnceDrained = a.reason == ReasonNotDrained && v.awaitsDrain() && v.competesOnceDrained()
	a.queue, a.creates, a.endsGap = next.queue, next.creates(), next.endsGap()
	v.nameIfOverdue(&a, f.clock.stall)
	a.wake = earliest(v.wake, recovers)
	f.clock.noteProgress(n, &v, a.facts)
	if refitEnds && v.want != v.goal && v.newPod != nil {
		// The milestones are about the goal, but this has kept a slot from it.
		f.clock.last = now
	}
	return a
}

// observe looks at a node, forgets what its pods have overtaken, and keeps what
// must outlive them.
func (f *Fleet) observe(n *node, now time.Time) view {
	v := f.look(n, now)
	if n.found(fitsWithoutOldPod) && (v.phase != phaseFitChecked || v.eligible != eligibility.Run) {
		n.forgetFinding(fitsWithoutOldPod)
		v.phase = v.findPhase()
	}
	if w := n.work; w != nil && (v.want == v.goal && v.newPod != nil && v.newPod.Ready || v.oldPod == nil && v.newPod == nil) {
		w.obstacle, w.noRoom, w.placementBackoff = nil, nil, backoff{}
	}
	// A move that has not touched the old pod yet has not begun.
	notBegun := !n.busy() && v.phase == phaseOutdated
	if n.movingToGoal && (notBegun || v.newPod != nil || v.eligible != eligibility.Run || v.Policy.Invalid) {
		n.movingToGoal = false
		v = f.look(n, now)
	}
	n.turn, n.turnFor, n.wasBroken = v.turn, v.want.Hash, v.wasBroken
	return v
}

// describe gives the part of an assessment that does not depend on the next step.
func (v *view) describe() assessment {
	n := v.node
	a := assessment{pull: v.pullState()}
	pullFacts, pullSlot := v.pullFacts(a.pull)
	a.slots, a.facts = v.slotsHeld()|pullSlot, v.withoutLeftAlone(v.statusFacts()|v.progressFacts()|pullFacts)
	a.facts |= v.stepFacts(a.facts) | v.refitFacts() | v.quotaFacts()
	if n.info != nil {
		a.trouble = v.trouble(a.facts)
		a.facts |= v.blame(a.facts, a.trouble)
		a.facts |= v.failureFacts(&a)
		a.state = v.state(a.facts, a.trouble)
	}
	switch {
	case v.eligible != eligibility.Run:
		a.order = ineligibleNode
	case !n.up():
		a.order = downNode
	case n.readWork().obstacle != nil || n.readWork().rejection != nil:
		a.order = troubledNode
	}
	return a
}

// reasonOf adds to what the gates said of a node what it competes with others for.
func (f *Fleet) reasonOf(n *node) Reason {
	switch a := &n.assessment; {
	case a.candidate && a.reason == reasonWaitingToPull && !f.canaryPullIsWanted():
		return reasonNotACanary
	case a.reason == ReasonNotDrained:
		return f.reasonOfUndrained(n)
	case f.earlierGroupIsOpen(n) && (!a.candidate || f.shareIsShort()):
		return ReasonEarlierGroup
	case a.queue == notQueued || a.candidate && !f.shareIsShort():
		return a.reason
	case !f.hasSlotFor(a.queue):
		return reasonNoSlot
	}
	return cmp.Or(f.quotaWait(n), reasonQueued)
}

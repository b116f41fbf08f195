package plan

import (
	"time"

	"github.com/baton-k8s/baton/staging/wellknown"
)

// ReasonNotDrained is that of a node that waits under baton.dev/update-when: Drained.
const ReasonNotDrained Reason = "NotDrained"

// drainedNode starts a node only when it runs nothing that the update could disturb.
func drainedNode(v *view, _ step) closed {
	if v.awaitsDrain() {
		return closed{reason: ReasonNotDrained}
	}
	return open
}

// competesOnceDrained is true for a node that would then have to be picked as a canary, and
// wait for its group and for a slot.
func (v *view) competesOnceDrained() bool {
	running, want := v.oldPod, v.want
	if running == nil {
		running, want = v.newPod, v.goal
	}
	return running != nil && running.Ready && !v.isWayBack(running, want) && (!v.goalIsRationed || !v.isRefit())
}

// reasonOfUndrained names what else stands in a node's way, so that nobody drains it in
// vain. It is also right for a Fleet that only observes, and so never learns of a drain.
func (f *Fleet) reasonOfUndrained(n *node) Reason {
	a := &n.assessment
	needsPicking := f.intent.pickingCanaries() && !a.facts.has(tookTarget)
	switch {
	case !a.competesOnceDrained:
	case needsPicking && a.facts.has(outsideStep):
		return reasonNotInStep
	case needsPicking && !f.shareIsShort():
		return reasonNotACanary
	case f.isAfterOpenGroup(a.group) && !a.facts.has(isAhead):
		return ReasonEarlierGroup
	case n.info.Cordoned && !f.hasSlotFor(needsSlot):
		return reasonNoSlot
	}
	return ReasonNotDrained
}

// drain is what Inspect has found on a cordoned node.
type drain struct {
	// emptyAt is when the node last ran no workload, or zero.
	emptyAt time.Time
	poll    backoff
}

// wasFoundBusy is false before the first inspection too.
func (d drain) wasFoundBusy() bool { return !d.poll.until.IsZero() }

func (v *view) wantsDrain() bool {
	return v.Policy.UpdateWhen == wellknown.WhenDrained && v.hasYetToStart()
}

func (v *view) awaitsDrain() bool {
	return v.wantsDrain() && (!v.node.info.Cordoned || v.node.readWork().drain.emptyAt.IsZero())
}

// isUndrained leaves out a cordoned node that has yet to be inspected, and may well be empty.
func (v *view) isUndrained() bool {
	return v.awaitsDrain() && (!v.node.info.Cordoned || v.node.readWork().drain.wasFoundBusy())
}

// drainIsInDoubt is true if a step rests on an old inspection. It is asked only when the
// step is about to be sent, so that drained nodes cost nothing while they wait for a slot.
func (v *view) drainIsInDoubt(s step) bool {
	emptyAt := v.node.readWork().drain.emptyAt
	return s.kind == startsUpdate && !emptyAt.IsZero() && v.now.Sub(emptyAt) > inspectionLife
}

// isDueForInspection is true only for a cordoned node: no other's pods are ever read.
func (v *view) isDueForInspection() bool {
	return v.awaitsDrain() && v.node.info.Cordoned && v.hold == "" && !v.isHeld() && v.reached(v.node.readWork().drain.poll.until)
}

func (v *view) inspection() step {
	if v.wouldJoinLine() {
		return inspect(firstInspections)
	}
	return inspect(underWay)
}

func inspect(q queueName) step {
	return step{verb: Inspect, queue: q, purpose: ToAwaitDrain, reason: ReasonNotDrained}.as(tidies)
}

func (d *drain) inspected(o Outcome, now time.Time) {
	if o.Drained {
		*d = drain{emptyAt: now}
		return
	}
	d.emptyAt = time.Time{}
	d.poll.lengthen(now, inspectionSchedule)
}

// forgetDrain is needed since a node may be uncordoned, used and cordoned again.
func (v *view) forgetDrain() {
	if w := v.node.work; w != nil && (!v.wantsDrain() || !v.node.info.Cordoned) {
		w.drain = drain{}
	}
}

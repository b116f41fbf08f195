package plan

import (
	"math"
	"slices"
	"strconv"
	"time"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/release"
)

// queueName is where a step that has passed the gates waits to be sent. The queues
// are emptied in this order.
type queueName uint8

const (
	notQueued queueName = iota
	// confirmedDeletes wait for nothing: their fresh read would go stale.
	confirmedDeletes
	emptyNodes
	// underWay holds what carries on or cleans up.
	underWay
	// needsNoSlot holds what replaces a pod that was broken before, or has its slot.
	needsNoSlot
	// previews holds the second pods of a blue-green release, which have no budget.
	previews
	// turnedUnready holds what replaces a pod that has stopped serving during the update.
	turnedUnready
	// needsBothSlots holds fallbacks: until its old pod's delete is accepted, such
	// a node has two pods.
	needsBothSlots
	// needsSlot takes a slot of the strategy's own budget.
	needsSlot
	// firstInspections holds those that may be put off.
	firstInspections
	queueCount
)

func (q queueName) urgent() bool { return q <= emptyNodes }

func (s step) endsGap() bool { return s.queue == emptyNodes && s.turn != "" }

// Room is how many more actions a sender can take, with and without Action.Urgent.
type Room struct {
	Urgent, Patient int
	// ForGaps is room beyond Urgent, for actions with EndsGap only.
	ForGaps int
}

// takenBy returns the room that a node's next step would take.
func (r *Room) takenBy(a *assessment) *int {
	switch {
	case !a.queue.urgent():
		return &r.Patient
	case a.endsGap && r.Urgent <= 0:
		return &r.ForGaps
	}
	return &r.Urgent
}

// Next returns the actions to send now. Each counts against its budget from this
// moment. wake is when to call again if nothing else happens, or zero.
func (f *Fleet) Next(now time.Time) (actions []Action, wake time.Time) {
	return f.NextWithin(now, Room{Urgent: math.MaxInt, Patient: math.MaxInt})
}

// NextWithin is Next for a sender that is busy, and will call again when it has
// room. What it cannot take stays undecided, so a pause or a fix still reaches it.
// A delete that follows a Confirm needs no room, and nor do the Surveys that join another.
func (f *Fleet) NextWithin(now time.Time, room Room) (actions []Action, wake time.Time) {
	f.refresh(now)
	r := round{Fleet: f, now: now, room: room}
	for q := confirmedDeletes; q < firstInspections; q++ {
		for n := f.queues[q].head(); n != nil && r.canSend(n); n = f.queues[q].head() {
			r.send(n)
		}
	}
	for n := r.pickCanary(); n != nil; n = r.pickCanary() {
		r.send(n)
	}
	r.surveyOthers()
	r.sendPulls()
	r.sendFirstInspections()
	if f.queues[emptyNodes].Len() == 0 {
		f.serving.idle()
		f.endingGaps.idle()
	}
	if f.queues[needsNoSlot].Len()+f.queues[previews].Len()+f.queues[turnedUnready].Len()+f.queues[needsSlot].Len() == 0 {
		f.updating.idle()
	}
	r.wake = earliest(r.wake, f.advanceClock(now))
	if n := f.timers.head(); n != nil {
		r.wake = earliest(r.wake, n.assessment.wake)
	}
	return r.actions, r.wake
}

// round is one call of NextWithin.
type round struct {
	*Fleet
	now     time.Time
	room    Room
	actions []Action
	wake    time.Time
}

// canSend reports whether there is a slot and room for the step that n is queued
// with. If only time stands in its way, it brings wake forward.
func (r *round) canSend(n *node) bool {
	q := n.assessment.queue
	if r.earlierGroupIsOpen(n) || !r.hasSlotFor(q) || !q.urgent() && r.inFlight >= maxInFlight || q != confirmedDeletes && *r.room.takenBy(&n.assessment) <= 0 {
		return false
	}
	if r.quotaWait(n) != "" {
		return false
	}
	if n.assessment.creates {
		if opens := r.slowStartOf(q, n.assessment.endsGap).opensAt(r.now); opens.After(r.now) {
			r.wake = earliest(r.wake, opens)
			return false
		}
	}
	return true
}

func (f *Fleet) hasSlotFor(q queueName) bool { return f.slots().hasRoom(f.intent.slotsNeeded(q)) }

func (f *Fleet) slowStartOf(q queueName, endsGap bool) *slowStart {
	switch {
	case endsGap:
		return &f.endingGaps
	case q == emptyNodes:
		return &f.serving
	}
	return &f.updating
}

// send turns n's step into an action.
func (r *round) send(n *node) {
	defer r.refresh(r.now)
	r.touch(n)
	if n.found(fitsWithoutOldPod) && r.slots().overdrawn() {
		// Another node has failed since this one was measured, and nothing has been
		// written here yet, so its slot goes back.
		n.forgetFinding(fitsWithoutOldPod)
		return
	}
	v := r.look(n, r.now)
	s, q := v.decide(), n.assessment.queue
	// A node that gets a pod anyway is the cheapest canary there is. Under pre-pull an
	// empty one is not: it may just have given up a pod that served, and has not pulled.
	cheap := s.beginsMove && !v.wasBroken && (!v.Policy.PrePull || s.kind != servesNode)
	if (n.assessment.candidate || cheap) && r.shareIsShort() && r.mayBeCanary(n, n.assessment.facts) {
		if asCanary, _ := r.decideAsCanary(n, r.now); asCanary.queue == q {
			s, v.want = asCanary, v.goal
		}
	}
	if s.verb == noVerb || s.queue != q {
		// Only a confirmation that has expired in the queue gets here.
		return
	}
	if v.drainIsInDoubt(s) {
		s = inspect(underWay)
		if s.checksCanary = n.assessment.candidate; s.checksCanary {
			r.canaryChecks++
		}
	}
	if s.beginsMove {
		n.movingToGoal = n.movingToGoal || v.want == v.goal && v.stage != release.Preview
		n.turn, n.turnFor = s.turn, v.want.Hash
		if v.isRefit() {
			n.beginRefit()
		}
		// v may be from before the node was picked as a canary, when its pod was not yet the old one.
		if n.gapStart == unmeasured && v.any((*pod).serves) {
			n.gapStart = stillServed
		}
	}
	if q != confirmedDeletes {
		*r.room.takenBy(&n.assessment)--
	}
	if s.creates() {
		r.slowStartOf(q, s.endsGap()).sent(n, r.now)
	}
	r.actions = append(r.actions, r.recordAsSent(&v, s))
}

func isSurvey(a Action) bool { return a.Verb == Survey }

// surveyOthers adds to a round's Survey one for each other node that is queued for one,
// so that a sender can answer them with one list. They begin no move, and take no room.
func (r *round) surveyOthers() {
	// No canary is picked while an empty node is queued, so those have to stay in the queue.
	if !slices.ContainsFunc(r.actions, isSurvey) || r.intent.pickingCanaries() {
		return
	}
	for _, n := range r.queues[emptyNodes].nodes {
		if n.found(nodeIsEmpty) {
			continue
		}
		v := r.look(n, r.now)
		if s := v.decide(); s.verb == Survey {
			r.touch(n)
			r.actions = append(r.actions, r.recordAsSent(&v, s))
		}
	}
	r.refresh(r.now)
}

// recordAsSent makes a step count from now on, and returns it as an action.
func (f *Fleet) recordAsSent(v *view, s step) Action {
	n := v.node
	a := Action{Verb: s.verb, Purpose: s.purpose, Node: n.name, Revision: s.revision, Urgent: s.queue.urgent(), EndsGap: s.endsGap()}
	switch s.verb {
	case Create:
		if s.pod == nil {
			s.pod = f.addPlaceholder(v, s)
		}
		s.pod.write, a.Overrides = createSent, s.pod.Overrides
		a.Mark, a.Trial, a.NodeWasBroken = s.pod.Mark, s.pod.Trial, s.pod.NodeWasBroken
	case Survey:
		a.Pod = daemonpod.FixedName(f.intent.Name, n.name)
	case Measure:
		a.Overrides = v.overridesFor(n, s.revision)
		obstacle := n.readWork().obstacle
		if s.pod != nil {
			obstacle = s.pod.Trouble
		}
		if obstacle != nil {
			a.Obstacle = obstacle.Cause
		}
	case Confirm:
		a.Mark = relievesMark(s.relieved)
	case Delete:
		s.pod.write = deleteSent
		if s.ifUnchanged {
			a.ResourceVersion = s.pod.ResourceVersion
		}
		a.GraceSeconds = f.intent.graceFor(s.pod)
	default:
	}
	if s.pod != nil {
		a.Pod, a.UID, a.Trouble = s.pod.Name, s.pod.UID, s.pod.Trouble
	}
	work := n.editWork()
	work.sent, work.rulesChanged, work.answer = s, false, answer{}
	f.inFlight++
	return a
}

// creates is true for a step that goes through a slow start.
func (s step) creates() bool { return s.verb == Create || s.verb == Survey }

// addPlaceholder records a pod that is about to be created, so that it counts at once.
func (f *Fleet) addPlaceholder(v *view, s step) *pod {
	in, n := f.intent, v.node
	name := daemonpod.FixedName(in.Name, n.name)
	for !in.usesFixedName() {
		if name = daemonpod.FreshName(in.Name, n.name, f.names.Uint64()); f.nodeOfPod[name] == nil {
			break
		}
	}
	if other := f.nodeOfPod[name]; other != nil {
		// A pod with this node's name that is meant for another: the create will say so.
		f.forget(other, other.pod(name))
	}
	p := &pod{revision: s.revision, Pod: Pod{
		Name:       name,
		Node:       n.name,
		Hash:       string(s.revision.Hash),
		Generation: strconv.FormatInt(s.revision.Generation, 10),
		Mark:       formatMark(s.turn, in.Generation),
		Overrides:  in.overridesFor(n, s.revision),
		Created:    v.now.Unix(),
		Trial:      in.goalIsRationed && s.revision == in.History.Target && s.revision != in.stable,
	}}
	if v.wasBroken {
		p.NodeWasBroken, p.brokenBefore = in.Generation, s.revision != in.History.Target
	}
	f.remember(n, p, name)
	return p
}

package plan

import (
	"cmp"
	"time"
)

// Done records the outcome of an action that Next returned.
func (f *Fleet) Done(a Action, o Outcome, now time.Time) {
	n := f.nodes[a.Node]
	f.inFlight--
	f.touch(n)
	if a.Verb == Pull || a.Verb == RemovePuller {
		f.pullDone(n, a, o, now)
		return
	}
	work := n.work
	s, rulesChanged := work.sent, work.rulesChanged
	work.sent, work.rulesChanged = step{}, false
	if s.checksCanary {
		f.canaryChecks--
	}

	failed := o.Result == Rejected || o.Result == Unknown
	teach := func(pace *slowStart) {
		switch {
		case failed:
			pace.failed(n, now)
		case s.verb == Create && o.Result == Succeeded:
			pace.succeeded()
		}
	}
	if pace := f.slowStartOf(s.queue, s.endsGap()); pace.answered(n) {
		teach(pace)
		if s.endsGap() {
			// New nodes pause too, since they may want the quota that this one lacks.
			teach(&f.serving)
		}
	}
	// The watch may have been quicker than the reply.
	if s.pod != nil && n.pod(s.pod.Name) != s.pod {
		s.pod = nil
	}
	// A read that succeeds says nothing of the write that it prepares, nor the
	// removal of a dead pod of its successor's create.
	endsRetries := s.verb == Create || s.verb == Adopt || s.verb == Release || s.verb == Inspect && !o.Drained || s.verb == Delete && (s.pod == nil || !s.pod.Dead)

	switch progressed := f.learn(n, s, a, o, rulesChanged, now); {
	case o.Pod != nil && (s.verb == Survey || s.verb == Lookup && o.Result == Gone):
		work.heldBy(o.Pod, now)
	case o.Lasting:
		if s.verb == Create && work.rejection == nil {
			f.makeWayForPod(now)
		}
		work.requestBackoff.lengthen(now, refusalSchedule)
		work.rejection, work.overQuota = rejectionOf(s, o), o.OverQuota
		f.quotaHasRefused = f.quotaHasRefused || o.OverQuota && s.queue == emptyNodes
	case !progressed:
		work.requestBackoff.lengthen(now, retrySchedule)
		// One hiccup is no trouble worth a condition.
		if failed && work.requestBackoff.delay == retrySchedule.longest {
			work.rejection, work.overQuota = rejectionOf(s, o), false
		}
	case endsRetries:
		work.forgetFailedRequests()
	}
}

// rejectionOf marks a delete, since the API server's message would read the same for a create.
func rejectionOf(s step, o Outcome) *Trouble {
	if s.verb == Delete {
		return trouble(CauseRequestRejected, "cannot delete: "+o.Message)
	}
	return trouble(CauseRequestRejected, o.Message)
}

// learn puts what an outcome shows on record, and reports whether the node can
// go on without a pause. Answers to reads that were made for other rules are dropped.
func (f *Fleet) learn(n *node, s step, a Action, o Outcome, rulesChanged bool, now time.Time) bool {
	p, work, succeeded := s.pod, n.work, o.Result == Succeeded
	answered := succeeded || o.Result == Gone
	switch s.verb {
	case Create:
		p.noteCreated(a.Overrides, o.Pod)
		f.created(n, p, s, o, now)
		// A create that was only turned away does not need a second survey.
		if o.Result == Rejected && !o.Lasting && !rulesChanged && s.purpose == ToServe && f.intent.usesFixedName() {
			work.answer.finding = nodeIsEmpty
		}
	case Delete:
		deleted(p, a, o)
	case Lookup:
		f.lookedUp(n, p, o, now)
	case Adopt:
		if p != nil && p.UID == a.UID && answered {
			p.Orphan = false
		}
	case Release:
		if p != nil && p.relabelled && answered {
			f.forget(n, p)
		}
	case Confirm:
		holds := succeeded && p != nil && stillServes(o.Pod, p)
		if holds && !rulesChanged {
			work.answer = answer{successorServes, a.Mark, now}
		}
		return holds
	case Inspect:
		if succeeded {
			work.drain.inspected(o, now)
		}
	case Relabel:
		// The pause lets the watch show the label, or that admission has undone it.
		return false
	case Survey:
		if succeeded && o.Pod == nil && !rulesChanged {
			work.answer.finding = nodeIsEmpty
		}
	case Measure:
		if succeeded && !rulesChanged {
			n.measured(p, a, o, now)
		}
		return succeeded
	case noVerb, Pull, RemovePuller:
	}
	return answered
}

func (w *work) heldBy(other *Pod, now time.Time) {
	w.rejection, w.overQuota = trouble(CauseNameHeld, "pod "+other.Name+" has to go first"), false
	w.requestBackoff.lengthen(now, refusalSchedule)
}

func (f *Fleet) created(n *node, p *pod, s step, o Outcome, now time.Time) {
	if p == nil || !p.unseen() {
		return
	}
	switch {
	case o.Result == Succeeded:
		p.write, p.UID, p.since = createAccepted, o.Pod.UID, now
	case o.Result == Unknown:
		p.write = createUnknown
	case s.purpose == ToSettle || o.Result == Raced:
		// An earlier attempt, or another controller, may have made the pod.
		p.write, p.stale = createUnknown, true
	default:
		f.forget(n, p)
	}
}

func deleted(p *pod, a Action, o Outcome) {
	if p == nil || p.UID != a.UID || p.write != deleteSent {
		return
	}
	switch o.Result {
	case Succeeded, Gone:
		p.write = deleteAccepted
	case Unknown:
		p.write = deleteUnknown
	default:
		p.write = noWrite
	}
}

func (f *Fleet) lookedUp(n *node, p *pod, o Outcome, now time.Time) {
	if p == nil || o.Result != Succeeded && o.Result != Gone {
		return
	}
	exists := o.Result == Succeeded
	switch {
	case p.unseen() && exists:
		p.write, p.UID, p.since = createAccepted, o.Pod.UID, now
	case p.unseen():
		f.forget(n, p)
	case p.write != deleteUnknown:
	case exists && o.Pod.UID == p.UID && !o.Pod.Terminating:
		p.write = noWrite
	default:
		p.write = deleteAccepted
	}
}

// stillServes reports whether a fresh copy of a pod shows the same unbroken
// readiness that it was judged by.
func stillServes(fresh *Pod, judged *pod) bool {
	return fresh.UID == judged.UID && fresh.Ready && !fresh.Terminating &&
		fresh.ReadySince == judged.ReadySince && fresh.Restarts == judged.Restarts
}

func (n *node) measured(p *pod, a Action, o Outcome, now time.Time) {
	work, noRoom := n.work, lackOfRoom(a, o)
	switch {
	case a.Purpose == ToWithdraw && o.Leaving:
		if p != nil {
			p.since = now
		}
	case a.Purpose == ToWithdraw:
		work.answer.finding, work.noRoom = nothingIsLeaving, noRoom
		n.placementFailed(a.Trouble, now)
	case noRoom == nil:
		work.answer.finding, work.noRoom = fitsWithoutOldPod, nil
	default:
		work.noRoom = noRoom
		n.placementFailed(nil, now)
	}
}

// lackOfRoom is why a Measure speaks against removing the old pod, or nil.
func lackOfRoom(a Action, o Outcome) *Trouble {
	switch {
	case o.Doubt != "":
		return trouble(a.Obstacle, "removing the old pod is not known to help: "+o.Doubt)
	case !o.Fits:
		return trouble(CauseInsufficientResources, "the new pod does not fit even without the old one")
	}
	return nil
}

// placementFailed notes why a new pod found no place, and backs the node off.
func (n *node) placementFailed(why *Trouble, now time.Time) {
	work := n.editWork()
	work.obstacle = cmp.Or(work.noRoom, why)
	work.placementBackoff.lengthen(now, placementSchedule)
}

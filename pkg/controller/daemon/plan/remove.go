package plan

// remove deletes victim in favour of keep, as the pod policy allows.
func (v *view) remove(victim, keep *pod, why Purpose) step {
	if !victim.Ready {
		return discard(victim, why)
	}
	if !v.atLeastOne() {
		return step{verb: Delete, queue: underWay, purpose: why, pod: victim}
	}
	return v.relieve(victim, keep, why)
}

// relieve deletes victim once a fresh answer shows that keep serves.
//
// Two controllers that want different revisions could each read that the other
// pod is fine, and each delete one. So the fresh read is a write to the pod that
// stays, and the delete holds only if the victim has not been written since
// before it: of two such deletes, at least one fails.
func (v *view) relieve(victim, keep *pod, why Purpose) step {
	if !v.proven(keep) || !v.reached(keep.since.Add(handOverDelay)) {
		return waitFor(reasonHandingOver)
	}
	if a := v.node.readWork().answer; a.finding == successorServes && a.relieves == relievesMark(victim) && v.now.Sub(a.at) < confirmationLife {
		return step{verb: Delete, queue: confirmedDeletes, purpose: why, pod: victim, ifUnchanged: true}
	}
	return step{verb: Confirm, queue: underWay, purpose: why, pod: keep, relieved: victim}
}

// discard deletes a pod that is not serving. If the watch is late and it serves
// after all, the precondition saves it.
func discard(p *pod, why Purpose) step {
	return step{verb: Delete, queue: underWay, purpose: why, pod: p, ifUnchanged: true}
}

func relievesMark(p *pod) string { return string(p.UID) + "/" + p.ResourceVersion }

package plan

// What Inspect finds goes stale, so a pool that is drained all at once would have each node
// inspected twice. A node's first inspection is therefore put off while a long line of
// drained nodes waits for the very thing that it would wait for.

func newFirstInspections() queue {
	q := newQueue()
	inOrder := q.less
	q.less = func(a, b *node) bool {
		byGroup := a.assessment.group.compare(b.assessment.group)
		return byGroup < 0 || byGroup == 0 && inOrder(a, b)
	}
	return q
}

// wouldJoinLine is true for a node that has not been inspected yet, and that would be no
// better off than those in the line if it were found drained.
func (v *view) wouldJoinLine() bool {
	picking := v.pickingCanaries()
	if picking && (v.Permit.SpreadBy != "" || v.Permit.Prefer != nil) {
		// It may be the best canary of all.
		return false
	}
	// While canaries are picked, a node with an old pod is not waiting to be one.
	return !v.node.readWork().drain.wasFoundBusy() && v.competesOnceDrained() && (v.oldPod == nil) == picking &&
		v.slotsHeld() == 0 && v.node.pull == nil
}

// inspectionIsPutOff is for a node of the queue firstInspections.
func (f *Fleet) inspectionIsPutOff(n *node) bool {
	lines := [...]*queue{&f.queues[needsSlot], &f.candidates[needsSlot]}
	if f.intent.Policy.PrePull {
		lines = [...]*queue{&f.pulls.waiting, &f.pulls.candidates}
	}
	for _, line := range lines {
		if line.Len() >= f.longLine && line.head().assessment.stepGroup().compare(n.assessment.group) <= 0 {
			return true
		}
	}
	return false
}

// sendFirstInspections comes after all that can shorten a line.
func (r *round) sendFirstInspections() {
	q := &r.queues[firstInspections]
	for n := q.head(); n != nil && !r.inspectionIsPutOff(n) && r.canSend(n); n = q.head() {
		r.send(n)
	}
}

package plan

// evict clears a node that may not have a pod, outside any budget.
func (v *view) evict() step {
	victim := v.first(func(p *pod) bool {
		switch {
		case p.leaving() || v.node.name == "":
			return false
		case v.node.info == nil:
			// Bound pods are left to pod garbage collection, which checks afresh
			// that the node is gone.
			return !p.Bound
		}
		return p.Dead || !v.Policy.Invalid
	})
	if victim == nil {
		return waitFor(reasonNotEligible).as(tidies)
	}
	return step{verb: Delete, queue: underWay, purpose: ToEvict, pod: victim, ifUnchanged: v.node.info == nil}.as(tidies)
}

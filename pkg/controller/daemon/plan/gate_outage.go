package plan

const reasonNodeReturning Reason = "NodeReturning"

// nodeOutage does not take an outage for a broken pod. The pods of a node that is
// cut off show as unready although they run, and after its return they and its
// taints take a moment to follow.
func nodeOutage(v *view, s step) closed {
	switch p := v.oldPod; {
	case !s.beginsMove || p.Ready && s.purpose != ToEvict || p.Trouble.dooms():
		return open
	case v.node.up():
		return v.closedUntil(v.node.returned().Add(returnGrace), reasonNodeReturning)
	case !p.brokenBefore:
		return closed{reason: reasonNodeDown}
	}
	return open
}

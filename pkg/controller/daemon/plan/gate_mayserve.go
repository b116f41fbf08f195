package plan

const reasonOldPodMayServe Reason = "OldPodMayServe"

// oldPodMayServe keeps AtLeastOne from taking an unready pod for a broken one too
// soon: its probe may be failing for a moment, or its node may be cut off.
func oldPodMayServe(v *view, s step) closed {
	p := v.oldPod
	switch {
	case s.verb != Delete || !v.atLeastOne():
		return open
	case p.Ready && v.node.up() || !p.Bound || p.Trouble.dooms():
		return open
	case !v.node.up():
		return closed{reason: reasonNodeDown}
	}
	return v.closedUntil(p.since.Add(unreadyPatience), reasonOldPodMayServe)
}

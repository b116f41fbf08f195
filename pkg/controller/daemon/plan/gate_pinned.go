package plan

const reasonServicePinned Reason = "ServicePinned"

// servicePinned deletes no node's last pod behind a Service that Baton has pinned.
func servicePinned(v *view, s step) closed {
	if s.verb != Delete || !s.pod.Bound || !v.isPinned(s.pod) {
		return open
	}
	if v.any(func(p *pod) bool { return p != s.pod && p.Bound && v.isPinned(p) }) {
		return open
	}
	return closed{reason: reasonServicePinned}
}

// isPinned is true for a live pod that the active Service selects by its hash.
func (in *intent) isPinned(p *pod) bool {
	return in.Permit != nil && in.Permit.Active != "" && p.Hash == string(in.Permit.Active) && p.live()
}

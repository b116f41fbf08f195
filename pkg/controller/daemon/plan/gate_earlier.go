package plan

// earlierPodPresent makes a successor wait until its predecessor is gone, where
// the pod policy or the strategy says so, or where the kubelet wants the room.
func earlierPodPresent(v *view, s step) closed {
	if s.kind == servesNode && v.any(v.keepsSuccessorOut) ||
		s.kind == replacesFailedPod && v.failedPod.Trouble.isPlacement() && v.any((*pod).stopping) {
		return closed{reason: reasonPodStopping}
	}
	return open
}

// keepsSuccessorOut is true for a pod on its way out that an empty node waits for.
func (in *intent) keepsSuccessorOut(p *pod) bool {
	return in.usesFixedName() || !in.allowsTwoPods() && p.stopping()
}

package plan

const reasonPodConflict Reason = "PodConflict"

// podConflict creates no surge pod that the two templates show cannot be placed.
func podConflict(v *view, s step) closed {
	if s.verb == Create && s.beginsMove && v.conflict(v.oldPod.revision, s.revision) != nil {
		return closed{reason: reasonPodConflict}
	}
	return open
}

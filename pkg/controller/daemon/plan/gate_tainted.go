package plan

const reasonTainted Reason = "Tainted"

// taintedNode leaves the pod on a node that can get no other until the release is
// meant for all nodes.
func taintedNode(v *view, s step) closed {
	if s.purpose == ToEvict && v.goalIsRationed {
		return closed{reason: reasonTainted}
	}
	return open
}

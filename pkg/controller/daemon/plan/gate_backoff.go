package plan

const (
	reasonRequestBackoff   Reason = "RequestBackoff"
	reasonPlacementBackoff Reason = "PlacementBackoff"
	reasonFailureBackoff   Reason = "FailureBackoff"
)

// requestBackoff spaces out requests that fail.
func requestBackoff(v *view, _ step) closed {
	return v.closedUntil(v.node.readWork().requestBackoff.until, reasonRequestBackoff)
}

// awaitsRetry is true from a node's failed request until the answer to the next one.
func (v *view) awaitsRetry() bool {
	retry := v.node.readWork().requestBackoff
	return retry.delay > 0 && (v.node.busy() || !v.reached(retry.until))
}

// mayRetryAsCanary is true for a while after a request has failed on a node that is no canary.
// Its next step shows only if it is picked, so it seems to have none, but its backoff must last.
func (v *view) mayRetryAsCanary() bool {
	retry := v.node.readWork().requestBackoff
	return retry.delay > 0 && v.pickingCanaries() && v.want != v.goal && !v.reached(retry.until.Add(canaryRefusalMemory))
}

// placementBackoff spaces out attempts on a node where the new pod found no place.
// A fallback that has room to gain is not such an attempt.
func placementBackoff(v *view, s step) closed {
	work := v.node.readWork()
	if s.verb == Create || s.verb == Measure && work.noRoom != nil {
		return v.closedUntil(work.placementBackoff.until, reasonPlacementBackoff)
	}
	return open
}

// failureBackoff spaces out new pods on a node whose pods fail.
func failureBackoff(v *view, s step) closed {
	if s.verb == Create || s.verb == Survey || s.kind == replacesFailedPod {
		return v.closedUntil(v.node.readWork().failureBackoff.until, reasonFailureBackoff)
	}
	return open
}

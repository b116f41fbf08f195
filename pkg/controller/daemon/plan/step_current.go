package plan

import "cmp"

// rest says what a node still waits for that has the wanted revision and no other.
func (v *view) rest() step {
	switch {
	case v.want != v.History.Target:
		return waitFor(cmp.Or(v.hold, reasonNotACanary))
	case !v.newPod.Ready || v.now.Before(v.newPod.availableAt(v.Policy.MinReady)):
		return waitFor(reasonPodStarting)
	case v.any((*pod).stopping):
		return waitFor(reasonPodStopping)
	}
	return step{}
}

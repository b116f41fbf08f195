package plan

import (
	"slices"

	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file models what kubelets say of pods that are not Ready, and holds a stalled
// update to "Never silent".

const (
	missingVolume = `MountVolume.SetUp failed for volume "v" : secret "s" not found`
	failingProbe  = "Readiness probe failed: 503"
)

var runsUnready = symptom(CauseNotReady, "c", "containers with unready status: [c]").vagueIf(true)

// isFault is false for a node that has no trouble, or is only overdue.
func (t *Trouble) isFault() bool { return t != nil && !t.MayPass }

// standing is the state that the node would have if it were not overdue.
func (n NodeStatus) standing() State {
	if n.Trouble != nil && n.Trouble.MayPass {
		return n.Otherwise
	}
	return n.State
}

// lacksVolumes is never true for a pod that has run.
func (w *world) lacksVolumes(p simPod) bool {
	return w.nodes[p.Node].cannotMount && !p.Ready && p.UnreadySince == 0 && p.Restarts == 0
}

func (w *world) symptomOf(p simPod) *Symptom {
	switch {
	case p.Ready || !p.live() || p.Trouble != nil:
		return nil
	case !p.Bound:
		return awaitsScheduler
	case w.lacksVolumes(p):
		return awaitsSandbox
	}
	return runsUnready
}

// showEvents does the work of the explaining job.
func (s *sim) showEvents(p *process) {
	if len(p.fleet.vague) == 0 {
		return
	}
	for _, vague := range p.fleet.VaguePods(s.now) {
		p.fleet.SetEvents(vague.Name, vague.UID, []PodEvent{
			{Reason: "FailedMount", Message: missingVolume}, {Reason: "Unhealthy", Message: failingProbe, Container: "c"},
		})
	}
}

// checkStallIsExplained wants a node that is named, and is more than down by the wayside.
func (s *sim) checkStallIsExplained(p *process) {
	f := p.fleet
	if f.Summary(s.now).Reason != wellknown.ReasonProgressDeadlineExceeded {
		return
	}
	explains := func(n NodeStatus) bool {
		// A canary that had no pod to lose holds no slot, and yet the step waits for it.
		isCanary := f.intent.pickingCanaries() && p.pods.count(n.Name, func(q simPod) bool { return q.image == s.seen(p).target }) > 0
		return n.Trouble.Cause != CauseNodeDown || n.HoldsSurge || n.HoldsUnavailable || isCanary || f.totals.of(fitsTargetLive) == 0
	}
	if !slices.ContainsFunc(f.Troubles(s.now), explains) && f.totals.of(fitsTarget) > 0 {
		s.violate("silent: the update has stalled, and no node is named for it")
	}
	for _, n := range f.Nodes(s.now) {
		// Even a node that has given its slot back has to be named by what its pod shows.
		pod := f.nodes[n.Name].pods
		if len(pod) == 1 && n.Up && n.Desired && pod[0].revision == f.intent.wanted(f.nodes[n.Name]) && !pod[0].misfit && pod[0].live() &&
			p.pods[pod[0].Name].Symptom != nil && (n.Trouble == nil || n.Trouble.Cause == CauseWaiting) {
			s.violate("silent: the update has stalled, and node %s does not say why its pod is not Ready", n.Name)
		}
	}
}

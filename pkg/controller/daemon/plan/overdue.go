package plan

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file names the nodes that have no known fault, and do not get done all the same.
// It comes after all else that is said of a node, so it changes no decision.

const (
	// complaintPatience is how long a pod may meet with errors, or wait at a scheduling gate.
	complaintPatience = 10 * time.Second
	// setUpPatience is how long it may wait for its volumes and its network.
	setUpPatience = 20 * time.Second
	// readinessPatience is how long it may run unready, beyond what its probes allow for.
	readinessPatience = time.Minute
)

// stall says whether the update has run out its deadline.
type stall uint8

const (
	notStalled stall = iota
	stalledOnLiveNodes
	// stalledOnDownNodes is an update that has no live node to reach.
	stalledOnDownNodes
)

// advanceClock returns when time alone will change the update's reason. Nodes are named
// without further patience once it has stalled, which costs one visit to each.
func (f *Fleet) advanceClock(now time.Time) time.Time {
	wake, is := f.clock.advance(f, now), notStalled
	if f.clock.reason == wellknown.ReasonProgressDeadlineExceeded {
		if is = stalledOnLiveNodes; f.totals.of(fitsTargetLive) == 0 {
			is = stalledOnDownNodes
		}
	}
	if is != f.clock.stall {
		f.clock.stall = is
		for _, n := range f.nodes {
			f.touch(n)
		}
		f.refresh(now)
	}
	return wake
}

// nameIfOverdue completes an assessment that has its reason.
func (v *view) nameIfOverdue(a *assessment, stalled stall) {
	n := v.node
	if n.info == nil {
		return
	}
	a.symptom, a.otherwise = v.symptom(a.facts), a.state
	if a.symptom != nil && v.wantsEvents(stalled) {
		a.vague = v.newPod
	}
	isOverdue := a.symptom != nil && (stalled != notStalled || v.hasWaited(v.patienceWith(a.symptom.Cause)))
	switch {
	case a.trouble == notReady && a.symptom != nil:
		// The node has failed under abortOn.tolerate, and is waited for no longer.
		failure := *a.symptom
		failure.MayPass = false
		a.trouble = &failure
	case a.trouble != nil && (a.trouble != nodeDown || a.facts.has(hasFailed)):
	case !n.up():
		// A network plugin that does not come up is why its node is down.
		if isOverdue && a.symptom.Cause != CauseNotStarted && a.symptom.Cause != CauseSandboxFailed {
			a.trouble = a.symptom
		} else if v.stallsByBeingDown(a.facts, stalled) {
			a.trouble = nodeDown
		}
	case isOverdue:
		a.trouble = a.symptom
	case v.keepsBrokenPod() != "":
		a.trouble = v.keptBroken()
	case stalled != notStalled:
		a.trouble = v.holdsUpUpdate(a)
	}
	a.state = v.state(a.facts, a.trouble)
}

// stallsByBeingDown is true for a canary, which keeps its place in the share, and for all nodes if none is live.
func (v *view) stallsByBeingDown(is facts, stalled stall) bool {
	isCanary := v.pickingCanaries() && is.has(tookTarget)
	return stalled != notStalled && isCanary || stalled == stalledOnDownNodes && is.has(fitsTarget|isMisscheduled)
}

// symptom is why the pod that the node should run is not Ready, if a kubelet is there to say.
func (v *view) symptom(is facts) *Trouble {
	p := v.newPod
	switch {
	case p == nil || p.Ready || p.unseen() || !is.has(isDesired) || v.skipped():
		return nil
	case !v.node.up() && (!v.node.info.Complains || p.hasServed()):
		return nil
	case p.Trouble != nil:
		// The scheduler has objected, and has not given up.
		return &symptom(p.Trouble.Cause, p.Trouble.Container, p.Trouble.Detail).Trouble
	case p.Symptom == nil:
		return nil
	case p.Symptom.Vague && p.explained != nil:
		return p.explained
	}
	return &p.Symptom.Trouble
}

// patienceWith is how long the new pod may have a symptom before its node counts as blocked.
func (v *view) patienceWith(cause Cause) time.Duration {
	half := v.Policy.ProgressDeadline / 2
	switch cause {
	case CauseSchedulingGated, CausePullFailed, CauseCreateFailed:
		return min(complaintPatience, half)
	case CauseMountFailed, CauseSandboxFailed:
		return min(setUpPatience, half)
	case CauseNotStarted:
		// Nothing has failed, and a large image takes its time.
		return half
	case CauseNotReady:
		if v.want.Template != nil {
			return min(readinessPatience, half) + declaredStartTime(&v.want.Template.Spec.Spec)
		}
	default:
	}
	return min(readinessPatience, half)
}

// declaredStartTime is the longest that the probes of a container allow for its start.
func declaredStartTime(spec *corev1.PodSpec) time.Duration {
	var longest int64
	for _, containers := range [...][]corev1.Container{spec.InitContainers, spec.Containers} {
		for i := range containers {
			if p := containers[i].StartupProbe; p != nil {
				longest = max(longest, int64(p.InitialDelaySeconds)+int64(p.FailureThreshold)*int64(p.PeriodSeconds))
			}
			if p := containers[i].ReadinessProbe; p != nil {
				longest = max(longest, int64(p.InitialDelaySeconds))
			}
		}
	}
	const day = 24 * 60 * 60
	return time.Duration(min(longest, day)) * time.Second
}

// hasWaited counts from when the new pod could first have been Ready. The API cuts off
// the fraction of that second.
func (v *view) hasWaited(patience time.Duration) bool {
	since := v.newPod.unreadyFrom()
	if s := v.newPod.Symptom; s != nil {
		since = max(since, s.Since)
	}
	return v.reached(latest(time.Unix(since+1, 0), v.node.returned()).Add(patience))
}

// wantsEvents is true in time for the words to be in the record of an abort.
func (v *view) wantsEvents(stalled stall) bool {
	s := v.newPod.Symptom
	if s == nil || !s.Vague {
		return false
	}
	feared := s.Cause
	if feared == CauseNotStarted {
		feared = CauseMountFailed
	}
	return stalled != notStalled || v.hasWaited(min(v.patienceWith(feared), v.Policy.ProgressDeadline/2))
}

// waitsForOthers holds the reasons of nodes that are behind a stall, or left out by a setting.
var waitsForOthers = []Reason{reasonNotACanary, reasonNotInStep, reasonWaitingToPull, reasonImagesInDoubt, ReasonNodeHeld, ReasonNotDrained}

// holdsUpUpdate is asked, in a stalled update, of a live node whose new pod has no symptom.
func (v *view) holdsUpUpdate(a *assessment) *Trouble {
	if p := v.newPod; p != nil && p.Ready && p.revision == v.goal && a.facts.has(isDesired) && !v.proven(p) {
		needed := v.Policy.MinReady
		if p.Restarts > 0 && v.turn != "" {
			needed = max(needed, restartProbation)
		}
		return &symptom(CauseNotReady, "", fmt.Sprintf("the pod is Ready, but has yet to stay so for %v", needed)).Trouble
	}
	if p := v.oldPod; v.isRefit() && v.isLeftAlone() && !p.Ready {
		// Only its overrides keep this pod from being the new one.
		if t := p.Trouble; t != nil {
			return &symptom(t.Cause, t.Container, t.Detail).Trouble
		}
		if p.Symptom != nil {
			return &p.Symptom.Trouble
		}
	}
	unfinished := a.facts.has(lagsGoal|hasOutdated|isUnproven|isRefitting) || a.slots&(surgeBudget|unavailableBudget) != 0
	if !unfinished || a.queue != notQueued || a.slots&(surgeBudget|unavailableBudget) == 0 && slices.Contains(waitsForOthers, a.reason) {
		return nil
	}
	if p := v.failedPod; p != nil && p.Trouble != nil {
		return &symptom(p.Trouble.Cause, "", p.Trouble.Detail).Trouble
	}
	detail := "the node waits with the reason " + string(cmp.Or(a.reason, reasonQueued))
	if p := v.first((*pod).stopping); p != nil {
		detail += ", and pod " + p.Name + " is stopping"
	}
	return &symptom(CauseWaiting, "", detail).Trouble
}

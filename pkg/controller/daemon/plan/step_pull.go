package plan

import (
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
)

// pullStep is the next request for a node's puller.
type pullStep uint8

const (
	noPullStep pullStep = iota
	// firstPull needs a place in the width, and repeatPull has one.
	firstPull
	repeatPull
	removePuller
)

// nextPullStep follows from what the gates have said of the node's next step.
func (v *view) nextPullStep(waitsFor Reason) pullStep {
	r, needed := v.node.readPull(), waitsFor == reasonWaitingToPull || waitsFor == reasonPulling
	switch {
	case v.node.pull == nil && !needed || r.sent != noVerb || !v.reached(r.backoff.until):
		return noPullStep
	case r.hasPuller() && v.pullerIsSpent():
		return removePuller
	case !needed || r.puller != nil || !r.watchDue.IsZero() && !r.createUnknown:
		return noPullStep
	case waitsFor == reasonWaitingToPull:
		return firstPull
	case !v.reached(v.pulls.resumeAt):
		return noPullStep
	}
	return repeatPull
}

func (v *view) pullerIsSpent() bool {
	r := v.node.pull
	// One that has ended while the pull fails is in the way of another attempt.
	ended := r.puller.State == PullRefused && r.state == PullFailing
	return ended || r.puller.Hash != v.History.Target.Hash || !v.pullIsWanted() || !v.reached(v.pulls.resumeAt)
}

// pullsTarget is true when the node's findings are about a release that is going on.
func (v *view) pullsTarget() bool {
	return v.Policy.PrePull && !v.isAborted() && v.node.readPull().hash == v.History.Target.Hash
}

// runningPod is a live pod that the target is to replace, and not one whose create may have been lost.
func (v *view) runningPod() *pod {
	return v.first(func(p *pod) bool { return p.live() && p.write != createUnknown && p.revision != v.History.Target })
}

// pullIsWanted is true until the node's turn begins, or it turns out that it cannot
// have one. It would then keep a place in the width from a node that can.
func (v *view) pullIsWanted() bool {
	n, target := v.node, v.History.Target
	if !v.pullsTarget() || v.Policy.OnDelete || n.info == nil || !v.canPull() || v.any(func(p *pod) bool { return p.live() && p.revision == target }) {
		return false
	}
	running := v.runningPod()
	return running != nil && !v.isHeld() && !v.isOutsideStep(n) && (!v.wantsDrain() || n.info.Cordoned) && v.fit(n, target) == eligibility.Run && (!n.pull.isOver() || v.cannotSurge(running, target) == nil)
}

// pullState is NoPull for a node that is not between its pick and its turn.
func (v *view) pullState() PullState {
	if r := v.node.pull; r != nil && r.picked && v.pullIsWanted() {
		return r.state
	}
	return NoPull
}

// pullFacts also says whether the node has a place in the width.
func (v *view) pullFacts(state PullState) (facts, budgets) {
	r := v.node.pull
	if r == nil {
		return 0, 0
	}
	out := isAhead.when(state != NoPull) | isPulling.when(state == Pulling) | isPulled.when(state == Pulled) | pullFails.when(state == PullFailing)
	if state == PullFailing && v.reached(r.failingSince.Add(pullPatience(r.failure.Cause))) {
		out |= pullHasFailed | targetTroubled
	}
	if r.picked || r.mayHavePuller() {
		return out, pullBudget
	}
	return out, 0
}

// pullPatience is how long a pull may fail before that counts against the release.
func pullPatience(cause Cause) time.Duration {
	if cause == CauseImageNotFound {
		return missingImagePatience
	}
	return registryPatience
}

func (v *view) pullTrouble() *Trouble {
	r, state := v.node.readPull(), v.pullState()
	switch {
	case state == PullFailing:
		return r.failure
	case r.rejection != nil && (state == Pulling || r.hasPuller()):
		return r.rejection
	case state == Pulling && r.hasPuller() && v.reached(time.Unix(r.puller.Created, 0).Add(v.Policy.ProgressDeadline)):
		return trouble(CausePullFailed, "pod "+r.puller.Name+" has not finished within the progress deadline; see its events")
	}
	return nil
}

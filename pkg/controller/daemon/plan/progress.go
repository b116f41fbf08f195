package plan

import (
	"time"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// Past is what a DaemonSet's status says of the update that an earlier process left.
type Past struct {
	// Complete is true when that update was over.
	Complete bool
	// Began is no later than when it began.
	Began time.Time
	// Moving is since when the deadline's clock was running, or zero.
	Moving time.Time
	// Stalled is true when the deadline had passed.
	Stalled bool
}

// progressClock tells a moving update from one that is over, held or stalled.
type progressClock struct {
	// began is when the update began.
	began time.Time
	// moving is since when the update has been neither over nor held.
	moving time.Time
	// last is when a node last got further.
	last time.Time
	// lastFailure is when a node last failed, which lets the update go on if it is tolerated.
	lastFailure time.Time
	// blameless is when there was last no node that the target kept from being done.
	blameless time.Time
	suspected bool
	// failing is true when the update has stalled, and the target is to blame.
	failing bool
	// complete stays true until the next update: a node that breaks later is not
	// the update's failure.
	complete bool
	// wasComplete is Past.Complete until the nodes have been checked against it.
	wasComplete bool
	// wasStalled is Past.Stalled.
	wasStalled bool
	reason     wellknown.ConditionReason
	// stall is what the nodes' assessments were made for.
	stall stall
}

// Resume takes up an earlier process's update. Call it before the first Configure.
func (f *Fleet) Resume(past Past) {
	f.clock = progressClock{began: past.Began, moving: past.Moving, wasComplete: past.Complete, wasStalled: past.Stalled}
}

// milestone is how far a node has come in an update. Each counts as progress once,
// or a pod that keeps dying would keep an update alive.
type milestone uint8

const (
	imagesFetched milestone = iota + 1
	oldPodStopped
	newPodCreated
	newPodAvailable
)

func (c *progressClock) noteProgress(n *node, v *view, is facts) {
	if n.assessment.facts.has(isHeld) && is.has(hasOutdated) {
		// The update goes on to a node that it had completed without.
		c.complete = false
	}
	if is.has(hasFailed) && !n.failedOnce {
		n.failedOnce, c.lastFailure = true, v.now
	}
	reached, at := n.milestone, v.now
	switch rejection := n.readWork().rejection; {
	case is.has(isPulled) && n.pull.puller != nil:
		reached, at = imagesFetched, time.Unix(n.pull.puller.Created, 0)
	case v.want != v.goal:
	case v.proven(v.newPod):
		reached, at = newPodAvailable, time.Unix(v.newPod.ReadySince, 0).Add(v.Policy.MinReady)
	case rejection != nil && rejection.Cause == CauseRequestRejected, v.newPod != nil && v.newPod.write == createSent:
		// A request that is refused on one node after another would put the deadline off each time.
	case v.turn != "" && v.newPod != nil:
		reached, at = newPodCreated, time.Unix(v.newPod.Created, 0)
	case n.assessment.facts.has(isDraining) && !is.has(isDraining) && !v.any(v.isDrainingMisfit):
		reached = oldPodStopped
	}
	if reached <= n.milestone {
		return
	}
	n.milestone = reached
	// What happened before this process began is dated by the pod.
	if c.reason != "" || at.After(v.now) {
		at = v.now
	}
	c.last = latest(c.last, at)
}

// advance works out the reason, and returns when time alone will change it.
func (c *progressClock) advance(f *Fleet, now time.Time) time.Time {
	in, totals := f.intent, &f.totals
	// A new process has yet to find out again that the nodes which were left behind have failed.
	leftBehind := c.wasComplete && in.stable == in.History.Target && totals.of(hasOutdated) <= f.tolerable()
	replaced := (f.count(hasOutdated) == 0 || leftBehind) && in.stage != release.Aborted && !in.halted
	runs := f.count(lagsGoal) == 0 && f.count(isUnproven) == 0 && (f.count(runsTarget) > 0 || totals.of(fitsTarget) == totals.of(isHeld))
	if replaced && (c.wasComplete || runs && in.isUnstaged()) {
		c.complete = true
	}
	c.wasComplete = false
	// A release that is over cannot fail for a refit.
	suspected := f.suspects() > 0 && !c.complete
	if suspected && !c.suspected && c.reason != "" {
		c.blameless = now
	}
	if c.reason == "" && !suspected && !c.wasStalled {
		// If no node is in trouble, the update has only been waiting for this process.
		c.last = now
	}
	c.suspected, c.failing = suspected, false

	c.reason = f.whyNotMoving()
	if c.reason != "" {
		c.moving = time.Time{}
		return time.Time{}
	}
	if c.moving.IsZero() {
		c.moving = now
	}
	c.reason = wellknown.ReasonUpdating
	since := latest(c.moving, c.last)
	if f.tolerated() > 0 {
		since = latest(since, c.lastFailure)
	}
	if deadline := since.Add(in.Policy.ProgressDeadline); now.Before(deadline) {
		return deadline
	}
	var wake time.Time
	if f.awaitsTolerance() {
		return wake
	}
	if suspected {
		wake = latest(since, c.blameless).Add(in.Policy.ProgressDeadline)
		if c.failing = !now.Before(wake); c.failing {
			wake = time.Time{}
		}
	}
	// Old pods may take all of their grace period.
	if c.failing || totals.of(isDraining) == 0 {
		c.reason = wellknown.ReasonProgressDeadlineExceeded
	}
	return wake
}

// excuses is true when nodes that were broken before say nothing about the target.
// If most nodes were, the release is their fix, and is judged by them.
func (f *Fleet) excuses() bool {
	return 2*f.totals.of(wasBroken) <= f.totals.of(fitsTargetLive)+f.totals.of(isHeld)
}

func (f *Fleet) suspects() int {
	if f.excuses() {
		return f.count(isSuspect) - f.totals.of(isSuspectAndWasBroken)
	}
	return f.count(isSuspect)
}

// excused counts the live nodes that no step of a release waits for.
func (f *Fleet) excused() int {
	if f.excuses() {
		return f.totals.of(isStillBroken)
	}
	return 0
}

// whyNotMoving is why the update is not meant to be moving, if it is not.
func (f *Fleet) whyNotMoving() wellknown.ConditionReason {
	in := f.intent
	awaited := f.count(fitsTargetLive) - f.excused()
	switch {
	case in.Policy.Invalid:
		return wellknown.ReasonInvalidSettings
	case in.stage == release.Aborted || in.halted:
		return wellknown.ReasonAborted
	case f.clock.complete && f.count(isRefitting) == 0:
		return wellknown.ReasonComplete
	case in.Policy.Paused:
		return wellknown.ReasonPaused
	case in.lacksConfig():
		return in.ConfigHold.Reason
	case in.Policy.OnDelete && f.count(hasOutdated)+f.count(isRefitting) > 0:
		return wellknown.ReasonOnDelete
	case in.TakingOver && f.count(hasOutdated)+f.count(isRefitting) > 0:
		return wellknown.ReasonTakingOver
	case in.stage == release.Waiting,
		in.stage == release.Canary && f.count(runsTarget) >= f.scope().Wanted(in.Permit.Share, f.totals.of(fitsTarget), awaited),
		in.stage == release.Preview && f.count(runsTarget) >= awaited:
		return wellknown.ReasonHeld
	case f.count(isUndrained) > 0 && f.count(isUnproven) == 0 && f.suspects() == 0:
		return wellknown.ReasonWaitingForDrain
	}
	return ""
}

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
}

// progressClock tells a moving update from one that is over, held or stalled.
type progressClock struct {
	// began is when the update began.
	began time.Time
	// moving is since when the update has been neither over nor held.
	moving time.Time
	// last is when a node last got an available pod of the goal.
	last time.Time
	// complete stays true until the next update: a node that breaks later is not
	// the update's failure.
	complete bool
	// wasComplete is Past.Complete until the nodes have been checked against it.
	wasComplete bool
	reason      wellknown.ConditionReason
}

// Resume takes up an earlier process's update. Call it before the first Configure.
func (f *Fleet) Resume(past Past) {
	f.clock = progressClock{began: past.Began, moving: past.Moving, wasComplete: past.Complete}
}

// noteProgress counts a node's first available pod of the goal as progress. Later ones
// do not count, or a pod that keeps dying would keep an update alive.
func (c *progressClock) noteProgress(n *node, v *view) {
	if n.countedAsProgress || v.want != v.goal || !v.proven(v.newPod) {
		return
	}
	n.countedAsProgress = true
	at := time.Unix(v.newPod.ReadySince, 0).Add(v.Policy.MinReady)
	// A pod that was not yet there when this process began is dated by its own clock.
	if c.reason != "" || at.After(v.now) {
		at = v.now
	}
	if at.After(c.last) {
		c.last = at
	}
}

// advance works out the reason, and returns when the deadline will pass.
func (c *progressClock) advance(f *Fleet, now time.Time) time.Time {
	in, totals := f.intent, &f.totals
	replaced := totals.of(hasOutdated) == 0 && in.stage != release.Aborted
	runs := totals.of(lagsGoal) == 0 && totals.of(isUnproven) == 0 && (totals.of(runsTarget) > 0 || totals.of(fitsTarget) == 0)
	if replaced && (c.wasComplete || runs && f.unstaged()) {
		c.complete = true
	}
	c.wasComplete = false

	c.reason = f.whyNotMoving()
	if c.reason != "" {
		c.moving = time.Time{}
		return time.Time{}
	}
	if c.moving.IsZero() {
		c.moving = now
	}
	deadline := c.moving
	if c.last.After(deadline) {
		deadline = c.last
	}
	deadline = deadline.Add(in.Policy.ProgressDeadline)
	if now.Before(deadline) {
		c.reason = wellknown.ReasonUpdating
		return deadline
	}
	c.reason = wellknown.ReasonProgressDeadlineExceeded
	return time.Time{}
}

// unstaged is true when no DaemonRollout has a say in the target any more.
func (f *Fleet) unstaged() bool {
	return f.intent.stage == release.Full || f.intent.stage == release.Switched
}

// whyNotMoving is why the update is not meant to be moving, if it is not.
func (f *Fleet) whyNotMoving() wellknown.ConditionReason {
	c, t := f.intent, &f.totals
	switch {
	case c.Policy.Invalid:
		return wellknown.ReasonInvalidSettings
	case c.stage == release.Aborted:
		return wellknown.ReasonAborted
	case f.clock.complete:
		return wellknown.ReasonComplete
	case c.Policy.Paused:
		return wellknown.ReasonPaused
	case c.Policy.OnDelete && t.of(hasOutdated) > 0:
		return wellknown.ReasonOnDelete
	case c.TakingOver && t.of(hasOutdated) > 0:
		return wellknown.ReasonTakingOver
	case c.stage == release.Waiting,
		c.stage == release.Canary && t.of(runsTarget) >= min(f.share(), t.of(fitsTargetLive)),
		c.stage == release.Preview && t.of(lagsGoal) == 0:
		return wellknown.ReasonHeld
	}
	return ""
}

// TargetIsSound reports whether the target may be marked stable: no live eligible
// node has an older pod, no node is worse off for it, and it has been seen to run.
func (f *Fleet) TargetIsSound() bool {
	t := &f.totals
	failed := f.intent.Policy.Invalid || f.clock.reason == wellknown.ReasonProgressDeadlineExceeded
	return f.unstaged() && !failed && t.of(hasOutdated) == 0 && t.of(isUnproven) == 0 && t.of(runsTarget) > 0
}

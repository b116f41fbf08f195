package plan

import (
	"slices"
	"time"

	"github.com/baton-k8s/baton/internal/release"
)

// Configure applies a Spec to every node.
func (f *Fleet) Configure(spec Spec, now time.Time) {
	hasOtherPods := false
	for _, n := range f.nodes {
		for _, p := range n.pods {
			p.findRevision(spec.History)
			hasOtherPods = hasOtherPods || p.revision != spec.History.Target && !p.relabelled
		}
		f.touch(n)
	}
	before := f.intent
	f.intent = newIntent(spec, f.findStable(spec, now), hasOtherPods)
	f.intent.blue = f.findBlue(f.intent)
	if before == nil {
		f.takeOver(hasOtherPods, now)
	} else {
		f.change(before, now)
	}
}

// takeOver works out from the pods what an earlier process knew.
func (f *Fleet) takeOver(hasOtherPods bool, now time.Time) {
	in := f.intent
	if f.applied = in.History.Target.Applied.At; f.applied.IsZero() || f.applied.After(now) {
		f.applied = now
	}
	if f.applied.Before(f.clock.began) {
		// The revision has been deleted and recorded again.
		f.clock.began = f.applied
	}
	hasMisfits := false
	for _, n := range f.nodes {
		for _, p := range n.pods {
			f.dateBreak(p)
		}
		in.findMisfits(n)
		hasMisfits = hasMisfits || slices.ContainsFunc(n.pods, func(p *pod) bool { return p.misfit })
	}
	deletesFirst := !in.Policy.Surges() && !in.stagesInstall
	midUpdate := deletesFirst && (hasOtherPods || hasMisfits || in.stage == release.Aborted)
	// Once the last old pod is deleted, nothing shows that a node is in its turn, but refits may follow.
	mayRefit := deletesFirst && in.stable != nil && !in.History.Target.Template.Overrides().IsEmpty()
	for _, n := range f.nodes {
		if (midUpdate || mayRefit) && in.mayBeMidTurn(n, f.clock.began.Unix()) {
			in.presumeTurn(n)
		}
	}
	f.nodeShare.resumesUpdate = midUpdate
}

// change drops what was true only of the Spec before.
func (f *Fleet) change(before *intent, now time.Time) {
	after := f.intent
	newTemplate := !before.isReleasing(after.Spec)
	newUpdate := newTemplate || before.goal.Hash != after.goal.Hash
	if newTemplate {
		f.applied = earliest(now, after.TemplateSeen)
	}
	if newUpdate {
		f.clock, f.quotaHasRefused = progressClock{began: now}, false
	}
	for _, n := range f.nodes {
		switch {
		case newTemplate:
			n.wasBroken = false
			n.noteBrokenPods(f.applied)
		case newUpdate && after.stage == release.Aborted:
			n.noteAbortedPods(after)
		}
		if turn := n.turn; newUpdate {
			// A node that is between two pods is not served yet, whatever the template.
			if n.startOver(); newTemplate && n.up() && !slices.ContainsFunc(n.pods, (*pod).live) && before.stable != before.History.Target {
				n.turn = turn
			}
		}
		// A node that is between its two pods gets the stable revision, as after any abort.
		n.movingToGoal = n.movingToGoal && !after.halted
		if newUpdate || before.Policy != after.Policy || before.stage != after.stage || before.halted != after.halted || before.TakingOver != after.TakingOver {
			n.distrustAnswers()
		}
	}
}

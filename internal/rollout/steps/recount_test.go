package steps

import (
	"testing"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

func TestOnlyCountsThatDecideNothingMayWait(t *testing.T) {
	available := func(n int) func(*release.Progress) {
		return func(p *release.Progress) { p.Updated, p.Available, p.Outdated = n, n, 10-n }
	}
	for name, tc := range map[string]struct {
		spec    string
		from    int
		change  func(*release.Progress)
		mayWait bool
	}{
		"a canary on the way to a step":  {unpaused, 1, available(2), true},
		"the canary that ends a step":    {unpaused, 2, available(3), false},
		"the canary that begins a pause": {canary, 0, available(1), false},
		"a canary that is lost":          {canary, 1, func(p *release.Progress) { p.Available = 0 }, false},
		"a node after the steps":         {unpaused, 3, available(4), true},
		"the last node":                  {unpaused, 9, func(p *release.Progress) { available(10)(p); p.Stable = p.Target }, false},
		"a node of a preview":            {blueGreen, 1, available(9), true},
		"the last node of a preview":     {blueGreen, 9, available(10), false},
		"a restart":                      {unpaused + aborting, 1, func(p *release.Progress) { p.Restarts = 1 }, false},
		"a cause for the message":        {unpaused, 1, func(p *release.Progress) { p.BlockedBy = "CrashLoop" }, false},
	} {
		w := newWorld(t, tc.spec).see(available(tc.from))
		after := w.Progress
		tc.change(&after)
		if got := OnlyRecounts(w.rollout, w.Progress, after, w.Now); got != tc.mayWait {
			t.Errorf("%s: may wait = %t, want %t", name, got, tc.mayWait)
		}
	}
}

func TestOnlyCountsAndMessagesMakeARecount(t *testing.T) {
	for name, tc := range map[string]struct {
		change    func(*v1alpha1.DaemonRollout)
		isRecount bool
	}{
		"counts":                {func(r *v1alpha1.DaemonRollout) { r.Status.Nodes.Updated++ }, true},
		"messages":              {func(r *v1alpha1.DaemonRollout) { r.Status.Message, r.Status.Conditions[0].Message = "a", "b" }, true},
		"a step":                {func(r *v1alpha1.DaemonRollout) { r.Status.Step++ }, false},
		"a condition's reason":  {func(r *v1alpha1.DaemonRollout) { r.Status.Conditions[0].Reason = "Other" }, false},
		"a request":             {func(r *v1alpha1.DaemonRollout) { r.Status.Request = &v1alpha1.Request{Action: abort} }, false},
		"an annotation":         {func(r *v1alpha1.DaemonRollout) { r.Annotations = map[string]string{"a": "b"} }, false},
		"the spec":              {func(r *v1alpha1.DaemonRollout) { r.Spec.Canary.SpreadBy = "zone" }, false},
		"a successor, by a gap": {func(r *v1alpha1.DaemonRollout) { r.UID = "other" }, false},
	} {
		before := newWorld(t, unpaused).available(1).rollout
		after := before.DeepCopy()
		after.ResourceVersion = "later"
		tc.change(after)
		if got := IsRecount(before, after); got != tc.isRecount {
			t.Errorf("%s: is a recount = %t, want %t", name, got, tc.isRecount)
		}
	}
}

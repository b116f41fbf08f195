package steps

import (
	"fmt"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// TestNoHistorySkipsAHold keeps its own account of what each step has seen, and
// holds the machine to it through any order of events.
func TestNoHistorySkipsAHold(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		w := newWorld(t, rapid.SampledFrom([]string{
			`canary: {steps: [{nodes: 1, pause: {duration: 1m}}, {nodes: 2, pause: {duration: 1m}}]}`,
			`blueGreen: {activeService: active, autoPromoteAfter: 1m}`,
		}).Draw(t, "strategy")+aborting+withErrors)

		a := &account{before: w.rollout.Status}
		t.Repeat(map[string]func(*rapid.T){
			"wait":    func(t *rapid.T) { w.after(time.Duration(rapid.IntRange(1, 70).Draw(t, "seconds")) * time.Second) },
			"nodes":   func(t *rapid.T) { w.available(rapid.SampledFrom([]int{0, 1, 2, 10, 10}).Draw(t, "available")) },
			"restart": func(*rapid.T) { clear(w.Measurements) },
			"measure": func(t *rapid.T) {
				values := rapid.SampledFrom([][]float64{{0}, {0}, {0}, {1}, nil}).Draw(t, "values")
				w.measure(values...)
				a.passed = !a.reached.IsZero() && len(values) == 1 && values[0] == 0
			},
			"request": func(t *rapid.T) {
				action := rapid.SampledFrom([]v1alpha1.Action{promote, promote, retry, retry, abort, promoteFull}).Draw(t, "action")
				w.ask(action)
				a.asked, a.askedFull = a.asked || action == promote, a.askedFull || action == promoteFull
			},
			"template": func(*rapid.T) {
				w.see(func(p *release.Progress) {
					newTemplate(p)
					p.Target = release.Hash(fmt.Sprint("r", p.Generation))
				})
			},
			"": func(t *rapid.T) { a.check(t, w) },
		})
	})
}

// account is what the current step has seen.
type account struct {
	before                   v1alpha1.DaemonRolloutStatus
	reached                  time.Time
	asked, askedFull, passed bool
}

func (a *account) needed() int {
	if a.before.Stage == inCanary {
		return int(a.before.Step)
	}
	return 10
}

func (a *account) check(t *rapid.T, w *world) {
	now := w.rollout.Status
	if diff := cmp.Diff(now, w.sync().rollout.Status); diff != "" {
		t.Fatalf("a second sync changes the status:\n%s", diff)
	}
	recounted := w.rollout.DeepCopy()
	dropCounts(&recounted.Status)
	if diff := cmp.Diff(Next(w.rollout, w.Observed).Status, Next(recounted, w.Observed).Status); diff != "" {
		t.Fatalf("the stored counts or messages change a decision:\n%s", diff)
	}
	if trueConditions(now) != 1 {
		t.Fatalf("conditions = %v, want exactly one true", now.Conditions)
	}
	anew := now.Revision != a.before.Revision || a.before.Abort != nil && now.Abort == nil
	moved := now.Stage != a.before.Stage || now.Step != a.before.Step
	switch {
	case anew:
		if now.Step != 1 {
			t.Fatalf("an attempt begins at %s, step %d", now.Stage, now.Step)
		}
		a.askedFull = false
	case a.before.Abort != nil:
		if diff := cmp.Diff(a.before.Abort, now.Abort); diff != "" || Permit(w.rollout).Phase == release.Full {
			t.Fatalf("an abort did not last:\n%s", diff)
		}
	case moved && now.Abort == nil && (a.before.Stage == inCanary || a.before.Stage == inPreview):
		a.checkEarned(t, w)
	}
	if a.before = now; anew || moved {
		a.reached, a.asked, a.passed = time.Time{}, false, false
	}
	if a.reached.IsZero() && w.Progress.Available >= a.needed() {
		a.reached = w.Now
	}
}

func (a *account) checkEarned(t *rapid.T, w *world) {
	ready := w.Progress.Available >= a.needed()
	waited := a.asked || !a.reached.IsZero() && w.Now.Sub(a.reached) >= time.Minute
	earned := ready && waited && a.passed
	forced := a.askedFull && (ready || a.before.Stage == inCanary)
	if !earned && !forced {
		t.Fatalf("left %s step %d: ready %t, waited %t, passed %t", a.before.Stage, a.before.Step, ready, waited, a.passed)
	}
}

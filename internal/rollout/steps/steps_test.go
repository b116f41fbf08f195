package steps

import (
	"encoding/json"
	"errors"
	"math"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/intstr"
	"sigs.k8s.io/yaml"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/request"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

const (
	canary     = `canary: {steps: [{nodes: 1, pause: {duration: 5m}}, {nodes: 25%, pause: {}}]}`
	unpaused   = `canary: {steps: [{nodes: 1}, {nodes: "3"}]}`
	blueGreen  = `blueGreen: {activeService: active, previewService: preview, scaleDownDelay: 30s}`
	aborting   = "\nabortOn: {restarts: 3, cannotStart: true, progressDeadline: true}"
	withErrors = "\nanalysis: [{name: errors, provider: main, query: q, max: '0.1', interval: 30s, failureLimit: 1}]"
)

// reporter is what *testing.T and *rapid.T share.
type reporter interface {
	Helper()
	Fatalf(format string, args ...any)
}

// world is a release of revision "new" over "old" on ten nodes.
type world struct {
	t       reporter
	rollout *v1alpha1.DaemonRollout
	Observed
	last Decision
}

func newWorld(t reporter, spec string) *world {
	w := &world{t: t, rollout: &v1alpha1.DaemonRollout{}, Observed: Observed{
		Now:          time.Date(2030, 1, 1, 0, 0, 0, 999_999_999, time.UTC),
		Progress:     release.Progress{DaemonSet: "uid", Target: "new", Generation: 2, Stable: "old", Blue: "old", Eligible: 10, Live: 10, Outdated: 10},
		Measurements: map[string]Measurement{},
	}}
	return w.edit(spec)
}

func (w *world) edit(spec string) *world {
	w.rollout.Generation++
	w.rollout.Spec = v1alpha1.DaemonRolloutSpec{}
	if err := yaml.UnmarshalStrict([]byte(spec), &w.rollout.Spec); err != nil {
		w.t.Fatalf("bad spec: %v", err)
	}
	return w.sync()
}

// sync passes the status through JSON, as the API server and a restart would.
func (w *world) sync() *world {
	w.last = Next(w.rollout, w.Observed)
	data, err := json.Marshal(w.last.Status)
	w.rollout.Status = v1alpha1.DaemonRolloutStatus{}
	if err := errors.Join(err, json.Unmarshal(data, &w.rollout.Status)); err != nil {
		w.t.Fatalf("storing the status: %v", err)
	}
	if w.last.Mark != nil {
		w.Progress.Abort = *w.last.Mark
	}
	w.Progress.Active, w.Progress.Promoted = Permit(w.rollout).Active, Permit(w.rollout).Promoted
	return w
}

func (w *world) see(change func(*release.Progress)) *world {
	change(&w.Progress)
	return w.sync()
}

func (w *world) available(n int) *world {
	return w.see(func(p *release.Progress) { p.Updated, p.Available = n, n })
}

func (w *world) after(d time.Duration) *world {
	w.Now = w.Now.Add(d)
	return w.sync()
}

func (w *world) ask(action v1alpha1.Action) *world {
	return w.send(request.For(w.rollout.Status.Release, action))
}

func (w *world) send(req v1alpha1.Request) *world {
	w.rollout.Status.Request = &req
	return w.sync()
}

func (w *world) measure(values ...float64) *world {
	w.Now = w.Now.Add(time.Millisecond)
	w.Measurements["errors"] = Measurement{Generation: w.rollout.Generation, At: w.Now, Values: values}
	return w.sync()
}

func (w *world) is(stage v1alpha1.Stage, step int32, phase v1alpha1.Phase, message string) *world {
	w.t.Helper()
	s := w.rollout.Status
	if s.Stage != stage || s.Step != step || s.Phase != phase || !strings.Contains(s.Message, message) {
		w.t.Fatalf("got %s, step %d, %s: %q\nwant %s, step %d, %s: %q", s.Stage, s.Step, s.Phase, s.Message, stage, step, phase, message)
	}
	return w
}

func (w *world) grants(want release.Phase) *world {
	w.t.Helper()
	if got := Permit(w.rollout).Phase; got != want {
		w.t.Fatalf("permit phase = %d, want %d", got, want)
	}
	return w
}

func (w *world) pins(want ...Pin) *world {
	w.t.Helper()
	if diff := cmp.Diff(want, w.last.Pins, cmpopts.EquateEmpty()); diff != "" {
		w.t.Fatalf("pins (-want +got):\n%s", diff)
	}
	return w
}

func (w *world) refused(why string) *world {
	w.t.Helper()
	if err := w.last.Refused; err == nil || !strings.Contains(err.Error(), why) || w.rollout.Status.Request != nil {
		w.t.Fatalf("refusal = %v with request %v left, want %q", err, w.rollout.Status.Request, why)
	}
	return w
}

func rolledOut(p *release.Progress) { p.Stable, p.Outdated = p.Target, 0 }
func newTemplate(p *release.Progress) {
	p.Target, p.Updated, p.Available, p.Abort = "newer", 0, 0, release.Abort{}
	p.Generation++
}
func undo(p *release.Progress) { p.Target, p.Outdated = p.Stable, 1; p.Generation++ }

const (
	inCanary, inPreview, promoted = v1alpha1.StageCanary, v1alpha1.StagePreview, v1alpha1.StagePromoted
	full, reverting, done         = v1alpha1.StageFull, v1alpha1.StageReverting, v1alpha1.StageDone
	moving, held, aborted         = v1alpha1.PhaseProgressing, v1alpha1.PhaseHeld, v1alpha1.PhaseAborted
	promote, promoteFull          = v1alpha1.ActionPromote, v1alpha1.ActionPromoteFull
	abort, retry                  = v1alpha1.ActionAbort, v1alpha1.ActionRetry
)

type story struct {
	spec string
	play func(*world)
}

func playAll(t *testing.T, stories map[string]story) {
	for name, s := range stories {
		t.Run(name, func(t *testing.T) { s.play(newWorld(t, s.spec)) })
	}
}

func TestCanary(t *testing.T) {
	playAll(t, map[string]story{
		"takes its steps in order": {canary, func(w *world) {
			w.is(inCanary, 1, moving, "step 1 of 2: 0 of 1").grants(release.Canary)
			w.after(time.Hour).available(1).is(inCanary, 1, held, "until 2030-01-01T01:05:00Z")
			w.after(5*time.Minute-time.Millisecond).is(inCanary, 1, held, "")
			w.after(w.last.Wake.Sub(w.Now)).is(inCanary, 2, moving, "1 of 3")
			w.available(3).after(1000*time.Hour).is(inCanary, 2, held, "until promoted")
			w.ask(promote).is(full, 0, moving, "all nodes").grants(release.Full)
			w.see(rolledOut).is(done, 0, v1alpha1.PhaseComplete, "")
		}},
		"reads a quoted number as nodes": {unpaused, func(w *world) {
			if got := Permit(w.available(1).rollout).Share; got != intstr.FromInt32(3) {
				w.t.Fatalf("share = %#v, want 3", got)
			}
		}},
		"does not end a pause while a canary is unwell": {canary, func(w *world) {
			w.available(1).available(0).after(time.Hour).is(inCanary, 1, moving, "0 of 1")
		}},
		"remembers an early promotion for that step only": {canary, func(w *world) {
			w.ask(promote).is(inCanary, 1, moving, "").available(3).is(inCanary, 2, held, "until promoted")
		}},
		"skips all on a full promotion": {canary + withErrors, func(w *world) {
			w.ask(promoteFull).is(full, 0, moving, "").measure(9).after(time.Hour).measure(9).is(full, 0, moving, "")
		}},
		"waits for no more nodes than are up": {unpaused, func(w *world) {
			w.see(func(p *release.Progress) { p.Live = 2 }).available(2).is(full, 0, moving, "")
		}},
		"waits for no node that was broken before": {unpaused, func(w *world) {
			w.see(func(p *release.Progress) { p.Live, p.Excused = 3, 1 }).available(2).is(full, 0, moving, "")
		}},
		"holds a template that matches no node": {unpaused, func(w *world) {
			w.see(func(p *release.Progress) { p.Eligible, p.Live, p.Outdated = 0, 0, 0 }).is(inCanary, 1, held, "no live node")
			w.ask(promoteFull).is(done, 0, v1alpha1.PhaseComplete, "")
		}},
		"holds with a paused DaemonSet": {unpaused, func(w *world) {
			w.see(func(p *release.Progress) { p.Paused = true }).available(1).is(inCanary, 1, held, "by the DaemonSet")
		}},
		"starts over for a new template": {canary, func(w *world) {
			w.ask(promoteFull).see(newTemplate).is(inCanary, 1, moving, "")
		}},
		"starts over for a new DaemonSet": {canary, func(w *world) {
			w.ask(promoteFull).see(func(p *release.Progress) { p.DaemonSet, p.Generation = "other", 1 }).is(inCanary, 1, moving, "")
		}},
		"ignores a report of an earlier template": {canary, func(w *world) {
			w.available(1).see(func(p *release.Progress) { p.Target, p.Generation = "old", 1 }).is(inCanary, 1, held, "")
		}},
		"skips the steps back to stable": {canary, func(w *world) {
			w.see(undo).is(v1alpha1.StageUnstaged, 0, moving, "skipped").ask(abort).refused("not staged")
		}},
		"does not stage or abort a first install": {canary + aborting, func(w *world) {
			w.see(func(p *release.Progress) { p.Stable, p.FirstInstall, p.Restarts = "", true, 9 }).is(v1alpha1.StageUnstaged, 0, moving, "first install")
			w.see(func(p *release.Progress) { p.FirstInstall, p.Restarts = false, 0 }).is(inCanary, 1, moving, "")
		}},
		"stays on a step when later ones are cut": {canary, func(w *world) {
			w.ask(promote).available(3).edit(`canary: {steps: [{nodes: 2, pause: {}}]}`).is(inCanary, 1, held, "until promoted")
		}},
		"pauses anew when the step grows": {canary, func(w *world) {
			w.available(1).after(4 * time.Minute).edit(strings.Replace(canary, "nodes: 1", "nodes: 2", 1))
			w.available(2).after(4*time.Minute).is(inCanary, 1, held, "")
		}},
		"grants nothing on an edit that it has not seen": {canary, func(w *world) {
			w.rollout.Generation++
			w.grants(release.Waiting).sync().grants(release.Canary)
		}},
		"refuses a bad selector": {`canary: {steps: [{nodes: 1}], preferNodes: {matchExpressions: [{key: a, operator: Is}]}}`, func(w *world) {
			w.is(inCanary, 1, v1alpha1.PhaseInvalid, "preferNodes").grants(release.Waiting)
		}},
		"starts over on a damaged status": {canary, func(w *world) {
			for _, stage := range []v1alpha1.Stage{inCanary, promoted, reverting, ""} {
				w.rollout.Status.Stage, w.rollout.Status.Step = stage, -1
				w.sync().is(inCanary, 1, moving, "")
			}
		}},
	})
}

func TestRequestsThatDoNotApplyAreDropped(t *testing.T) {
	w := newWorld(t, canary).available(1)
	w.send(v1alpha1.Request{Action: promote, Revision: "new", Step: 2}).refused("at step 1")
	w.send(v1alpha1.Request{Action: abort, Revision: "old"}).refused("release is of new")
	w.ask(retry).refused("only an aborted").is(inCanary, 1, held, "")
	w.ask(abort).ask(promoteFull).refused("is aborted")
	w.ask(retry).ask(promoteFull).ask(promote).refused("past its last step")
	w.see(rolledOut).ask(abort).refused("is complete")
}

func TestAbort(t *testing.T) {
	for want, fail := range map[v1alpha1.AbortReason]func(*release.Progress){
		v1alpha1.AbortRestarts:         func(p *release.Progress) { p.Restarts = 3 },
		v1alpha1.AbortCannotStart:      func(p *release.Progress) { p.CannotStart = "no image" },
		v1alpha1.AbortProgressDeadline: func(p *release.Progress) { p.DeadlineExceeded = true },
	} {
		t.Run(string(want), func(t *testing.T) {
			newWorld(t, canary+"\nabortOn: {restarts: 4, cannotStart: false, progressDeadline: false}").see(fail).is(inCanary, 1, moving, "")
			newWorld(t, canary+aborting).ask(promoteFull).see(fail).is(reverting, 0, aborted, "")

			w := newWorld(t, canary+aborting).available(1)
			healthy := w.Progress
			w.see(fail).is(reverting, 1, aborted, "returning to revision old").grants(release.Aborted)
			w.see(func(p *release.Progress) { p.Restarts = 9 }).edit(unpaused + aborting)
			if got := w.rollout.Status.Abort.Reason; got != want {
				t.Errorf("cause = %s, want the first one", got)
			}
			w.ask(retry).is(reverting, 1, aborted, "the retry begins")
			w.Progress = healthy
			w.available(0).is(inCanary, 1, moving, "")
		})
	}
}

func TestAnAbortOutlivesItsStatusAndItsDaemonSet(t *testing.T) {
	for name, accident := range map[string]func(*world){
		"the status is lost": func(w *world) { w.rollout.Status = v1alpha1.DaemonRolloutStatus{} },
		"the mark is lost":   func(w *world) { w.Progress.Abort = release.Abort{} },
		"the DaemonSet is created again, and the mark lost": func(w *world) {
			w.rollout.Status = WithoutDaemonSet(w.rollout, w.Now)
			w.Progress.DaemonSet, w.Progress.Generation, w.Progress.Abort = "other", 1, release.Abort{}
		},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, canary).ask(abort)
			mark := w.Progress.Abort
			accident(w)
			w.after(time.Hour).is(reverting, 1, aborted, "on request").grants(release.Aborted)
			if diff := cmp.Diff(mark, w.Progress.Abort); diff != "" || mark.IsZero() {
				t.Errorf("the mark %v (-before +after):\n%s", mark, diff)
			}
			if w.ask(retry).sync().is(inCanary, 1, moving, ""); !w.Progress.Abort.IsZero() {
				t.Error("the retry has left the mark")
			}
		})
	}
}

func TestAnalysis(t *testing.T) {
	playAll(t, map[string]story{
		"must pass anew at each step": {unpaused + withErrors, func(w *world) {
			if len(w.last.Measure) != 0 {
				w.t.Fatalf("measuring before any node has the revision")
			}
			w.available(1).is(inCanary, 1, moving, "measuring").measure(0).is(inCanary, 2, moving, "1 of 3")
			w.available(3).is(inCanary, 2, moving, "measuring").measure(0).is(full, 0, moving, "")
		}},
		"counts each failure once, and aborts past the limit": {unpaused + withErrors, func(w *world) {
			w.available(1).measure(1).sync().sync().is(inCanary, 1, held, "1 is above the maximum of 0.1")
			if w.after(29 * time.Second); len(w.last.Measure) != 0 || len(w.after(time.Second).last.Measure) != 1 {
				w.t.Fatalf("the query is not due exactly after its interval")
			}
			w.measure(2).is(reverting, 1, aborted, "failure 2, limit 1")
			w.available(0).ask(retry).available(1).is(inCanary, 1, moving, "measuring")
		}},
		"holds a promoted step without aborting while there is no data": {canary + withErrors, func(w *world) {
			w.available(1).ask(promote).measure().measure().measure().after(time.Hour).is(inCanary, 1, held, "no data")
		}},
		"does not trust a pass from before a restart": {canary + withErrors, func(w *world) {
			clear(w.available(1).measure(0).Measurements)
			w.after(time.Hour).is(inCanary, 1, moving, "measuring")
		}},
		"does not trust a pass of an edited query": {canary + withErrors, func(w *world) {
			w.available(1).measure(0).edit(canary+withErrors).ask(promote).is(inCanary, 1, moving, "measuring")
		}},
		"accepts an answer that is slower than the interval": {unpaused + withErrors, func(w *world) {
			w.available(1).Measurements["errors"] = Measurement{Generation: 1, At: w.Now.Add(time.Second), Values: []float64{0}}
			w.after(50*time.Second).is(inCanary, 2, moving, "")
		}},
		"goes on after the last step": {unpaused + withErrors, func(w *world) {
			w.available(3).measure(0).measure(0).is(full, 0, moving, "").measure(1).measure(1).is(reverting, 0, aborted, "")
		}},
	})
}

func TestJudge(t *testing.T) {
	for name, tc := range map[string]struct {
		got  Measurement
		want v1alpha1.AnalysisResult
	}{
		"on the bounds":    {Measurement{Values: []float64{1, 2}}, v1alpha1.AnalysisPassed},
		"one sample below": {Measurement{Values: []float64{1, 0.9}}, v1alpha1.AnalysisFailed},
		"infinite":         {Measurement{Values: []float64{math.Inf(1)}}, v1alpha1.AnalysisFailed},
		"NaN and a pass":   {Measurement{Values: []float64{1, math.NaN()}}, v1alpha1.AnalysisInconclusive},
		"NaN and a fail":   {Measurement{Values: []float64{math.NaN(), 3}}, v1alpha1.AnalysisFailed},
		"empty":            {Measurement{}, v1alpha1.AnalysisInconclusive},
		"a long error":     {Measurement{Err: errors.New(strings.Repeat("é", 1e5))}, v1alpha1.AnalysisInconclusive},
	} {
		if got, _, message := judge(v1alpha1.Analysis{Min: "1", Max: "2e0"}, tc.got); got != tc.want || len(message) > 600 {
			t.Errorf("%s: %s with a message of %d bytes, want %s", name, got, len(message), tc.want)
		}
	}
}

func TestBlueGreen(t *testing.T) {
	onOld, onNew, previewing := Pin{"active", "old"}, Pin{"active", "new"}, Pin{"preview", "new"}
	playAll(t, map[string]story{
		"switches when all nodes are ready, and retires after the delay": {blueGreen, func(w *world) {
			w.grants(release.Preview).pins(previewing, onOld)
			w.available(9).ask(promoteFull).is(inPreview, 1, moving, "9 of 10").pins(previewing, onOld)
			w.available(10).after(29*time.Second).is(promoted, 1, moving, "old pods stay").grants(release.Preview).pins(previewing, onNew)
			w.after(time.Second).grants(release.Switched).pins(previewing, onNew).ask(abort).refused("already being removed")
			w.see(rolledOut).is(done, 0, v1alpha1.PhaseComplete, "").pins()
		}},
		"promotes by itself, and gives kube-proxy its time": {`blueGreen: {activeService: active, autoPromoteAfter: 1m, scaleDownDelay: 0s}`, func(w *world) {
			w.available(10).after(59*time.Second).is(inPreview, 1, held, "")
			w.after(time.Second).pins(onNew).after(time.Second).grants(release.Preview).after(time.Second).grants(release.Switched)
		}},
		"keeps the old pods while a new one is unwell": {blueGreen, func(w *world) {
			w.available(10).ask(promote).available(9).after(time.Hour).is(promoted, 1, moving, "keeping the old pods")
		}},
		"switches back before the new pods go": {blueGreen, func(w *world) {
			w.available(10).ask(promote).ask(abort).pins(onOld).grants(release.Waiting)
			w.after(proxyDelay).pins(onOld).grants(release.Aborted).available(0).pins()
		}},
		"stays on stable for a new template": {blueGreen, func(w *world) {
			w.see(func(p *release.Progress) { p.Strays = 1 }).see(newTemplate).pins(Pin{"preview", "newer"}, onOld)
		}},
		"does not select pods that are being retired": {blueGreen, func(w *world) {
			w.available(10).ask(promote).after(time.Hour).see(func(p *release.Progress) { p.Strays = 4 })
			w.see(newTemplate).pins(Pin{"preview", "newer"})
		}},
		"stays on stable while an undo removes the new pods": {blueGreen, func(w *world) {
			w.available(10).ask(promote).see(undo).pins(onOld).grants(release.Waiting)
			w.after(proxyDelay).grants(release.Full).see(rolledOut).pins()
		}},
		"is refused where pods cannot share a node": {blueGreen, func(w *world) {
			w.see(func(p *release.Progress) { p.CannotDouble = "the pod policy is AtMostOne" })
			w.is(inPreview, 1, v1alpha1.PhaseInvalid, "AtMostOne").grants(release.Waiting).pins(previewing)
		}},
		"keeps a promoted revision in front when the template changes": {blueGreen, func(w *world) {
			w.available(10).ask(promote).see(func(p *release.Progress) {
				newTemplate(p)
				p.Stable, p.Blue, p.Unprepared = "new", "new", "no mark yet"
			})
			w.is(promoted, 1, v1alpha1.PhasePending, "no mark yet").pins(previewing, onNew)
			w.see(func(p *release.Progress) { p.Unprepared = "" }).is(inPreview, 1, moving, "").pins(Pin{"preview", "newer"}, onNew)
		}},
		"does not overwrite a promotion that the planner has not seen": {blueGreen, func(w *world) {
			w.available(10).ask(promote).see(func(p *release.Progress) { newTemplate(p); p.Active, p.Promoted = "old", "" })
			w.is(promoted, 1, v1alpha1.PhasePending, "last promotion").pins(previewing, onNew)
		}},
		"pins the pods that serve when there is no stable revision": {blueGreen, func(w *world) {
			w.see(func(p *release.Progress) { newTemplate(p); p.Stable, p.Blue = "", "stock" }).ask(abort).pins(Pin{"active", "stock"})
		}},
		"keeps a promotion while the DaemonSet is away": {blueGreen, func(w *world) {
			w.rollout.Status = WithoutDaemonSet(w.available(10).ask(promote).rollout, w.Now)
			w.see(func(p *release.Progress) { p.DaemonSet, p.Generation = "other", 1 }).is(promoted, 1, moving, "").pins(previewing, onNew)
		}},
		"lets go of pods that are gone": {blueGreen, func(w *world) {
			w.see(func(p *release.Progress) { p.ActiveIsGone = true }).pins(previewing)
			w.see(func(p *release.Progress) { p.ActiveIsGone = false }).pins(previewing, onOld)
		}},
		"lets go of the Services when the stock controller takes over": {blueGreen, func(w *world) {
			before := w.Progress
			w.see(func(p *release.Progress) { *p = release.Progress{StandsDown: "no policy"} }).is("", 0, v1alpha1.PhaseInvalid, "no policy").pins()
			w.see(func(p *release.Progress) { *p = before }).is(inPreview, 1, moving, "").pins(previewing, onOld)
		}},
		"holds without its Services": {blueGreen, func(w *world) {
			w.ServiceProblem = "no Service"
			w.available(10).ask(promote).is(inPreview, 1, v1alpha1.PhaseInvalid, "no Service").grants(release.Waiting)
		}},
		"holds when a Service cannot be written": {blueGreen, func(w *world) {
			w.rollout.Status = Stuck(w.rollout, w.Now, errors.New("denied"))
			w.is(inPreview, 1, v1alpha1.PhaseInvalid, "denied").grants(release.Waiting)
		}},
	})
}

func trueConditions(s v1alpha1.DaemonRolloutStatus) (n int) {
	for _, c := range s.Conditions {
		if c.Status == metav1.ConditionTrue {
			n++
		}
	}
	return n
}

package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
)

var (
	timedCanary, timedBlueGreen   = strategies[0], strategies[1]
	manualCanary, manualBlueGreen = strategies[2], strategies[3]
)

// staged applies a template under a DaemonRollout, and lets it run for a while.
func (s *sim) staged(spec v1alpha1.DaemonRolloutSpec, i image) {
	s.stage(spec)
	s.release(i)
	s.pass(10 * time.Second)
}

func (s *sim) asked(action v1alpha1.Action) {
	s.ask(action)
	s.pass(time.Second)
}

func (s *sim) sicken(node string) {
	s.editNode(node, func(n *simNode) { n.sick = true })
	s.pass(2 * time.Second)
}

func (s *sim) outage(d time.Duration) {
	for _, down := range []bool{true, false} {
		for _, name := range s.nodeNames() {
			s.editNode(name, func(n *simNode) { n.down, n.tainted = down, down })
		}
		s.exchange()
		s.pass(d)
	}
}

func TestAPodThatFailsWhileTheRevisionIsBeingWrittenWasNotBrokenBefore(t *testing.T) {
	s := rolledOut(t, deleteFirst, v1)
	seen := s.now
	s.sabotage.onSpec = func(spec *Spec) { spec.TemplateSeen = seen }
	s.now = s.now.Add(50 * time.Millisecond)
	s.blip(3 * time.Second)
	s.release(broken)
	if s.pass(time.Minute); s.count(Delete) != 1 {
		t.Errorf("%d pods were deleted, want 1", s.count(Delete))
	}
}

func TestReleasesComeThroughAccidents(t *testing.T) {
	const (
		old, updated      = "[v1] Outdated", "[v2] Updated"
		held, aborted     = v1alpha1.PhaseHeld, v1alpha1.PhaseAborted
		moving, completed = v1alpha1.PhaseProgressing, v1alpha1.PhaseComplete
	)
	all := func(node string) []string { return slices.Repeat([]string{node}, 4) }
	two := apis.Policy{Pods: wellknown.BestEffort, Unavailable: apis.Budget{Value: 2}}
	wide := apis.Policy{Pods: wellknown.BestEffort, Surge: apis.Budget{Value: 4}}
	stopped := func(accident func(*sim)) func(*sim) {
		return func(s *sim) { s.release(broken); s.pass(time.Minute); accident(s) }
	}
	abortedThen := func(accident func(*sim)) func(*sim) {
		return func(s *sim) { s.staged(manualCanary, v2); s.asked(v1alpha1.ActionAbort); accident(s) }
	}
	for name, tc := range map[string]struct {
		policy  apis.Policy
		running image
		script  func(*sim)
		want    []string
		phase   v1alpha1.Phase
		pinned  string
	}{
		"a blip takes no pod": {
			deleteFirst, v1, stopped(func(s *sim) { s.blip(3 * time.Second) }), []string{"[] Starting", old, old, old}, "", "",
		},
		"nor under a surge, nor across a restart": {
			surge, v1, stopped(func(s *sim) { s.blip(3 * time.Second); s.restart(0, answered) }), []string{"[v1] Surging", old, old, old}, "", "",
		},
		"nor after a rollback": {
			deleteFirst, v1, func(s *sim) {
				for _, i := range []image{broken, v1, broken} {
					s.release(i)
					s.pass(time.Minute)
				}
				s.blip(3 * time.Second)
				s.restart(0, answered)
			}, []string{"[] Starting", old, old, old}, "", "",
		},
		"nor one that begins just before the template": {
			deleteFirst, v1, func(s *sim) { s.blip(5 * time.Second); s.pass(2 * time.Second); s.release(broken) },
			[]string{"[] Starting", old, old, old}, "", "",
		},
		"AtLeastOne sits out a longer one": {
			atLeastOne, v1, func(s *sim) { s.blip(50 * time.Second); s.pass(2 * time.Second); s.release(broken) },
			all("[v1] Surging"), "", "",
		},
		"a fix for most of the nodes is judged by them": {
			wide, v1, func(s *sim) { s.sicken("n0"); s.sicken("n1"); s.sicken("n2"); s.staged(timedCanary, v2) },
			[]string{"[] Blocked CrashLoop", "[] Blocked CrashLoop", "[] Blocked CrashLoop", old}, aborted, "",
		},
		"an outage takes no pod": {
			atLeastOne, v1, stopped(func(s *sim) { s.outage(70 * time.Second) }), []string{"[v1] Surging", old, old, old}, "", "",
		},
		"a blip as a release is retried takes no pod": {
			deleteFirst, v1, func(s *sim) {
				s.staged(manualCanary, broken)
				s.asked(v1alpha1.ActionAbort)
				s.pass(time.Minute)
				s.blip(3 * time.Second)
				s.putRollout(nil)
				s.asked(v1alpha1.ActionRetry)
			}, []string{"[] Starting", old, old, old}, "", "",
		},
		"a recreated DaemonSet keeps the slot of a pod that died after its hand-over": {
			surge, v1, func(s *sim) { s.release(flaky); s.pass(time.Minute); s.recreate(true) },
			[]string{"[] Blocked CrashLoop", old, old, old}, "", "",
		},
		"one bad template after another takes one node in all": {
			both, v1, func(s *sim) {
				for _, name := range s.nodeNames() {
					s.fill(name)
				}
				for _, i := range []image{broken, alsoBroken, broken, alsoBroken} {
					s.release(i)
					s.pass(2 * time.Minute)
				}
			}, []string{"[] Starting", old, old, old}, "", "",
		},
		"also where the first dies after its hand-over": {
			surge, v1, func(s *sim) {
				for _, i := range []image{flaky, broken, alsoBroken, broken, alsoBroken} {
					s.release(i)
					s.pass(2 * time.Minute)
				}
			}, []string{"[] Starting", old, old, old}, "", "",
		},
		"a promoted canary is not taken back for a node that it has missed": {
			surge, v3, func(s *sim) {
				s.fill("n3")
				s.staged(v1alpha1.DaemonRolloutSpec{Canary: &v1alpha1.Canary{Steps: []v1alpha1.Step{{Nodes: intstr.FromInt32(3)}}}}, v1)
				s.editNode("n3", func(n *simNode) { n.full = false })
				s.staged(manualCanary, v2)
			}, []string{updated, old, old, old}, held, "",
		},
		"a DaemonRollout that comes as the old pods stop has nothing to stage": {
			wide, draining, func(s *sim) { s.release(v2); s.pass(time.Minute); s.stage(manualBlueGreen) }, all(updated), completed, "",
		},
		"a promotion outlives the status": {
			surge, v1, func(s *sim) {
				s.staged(manualBlueGreen, v2)
				s.asked(v1alpha1.ActionPromote)
				s.stage(manualBlueGreen)
				s.restart(0, answered)
			}, all(updated), completed, "",
		},
		"and a change of strategy": {
			surge, draining, func(s *sim) {
				s.staged(timedBlueGreen, v1)
				s.pass(time.Minute)
				s.editStrategy(manualCanary)
				s.release(v2)
			}, []string{updated, old, old, old}, held, "",
		},
		"a retry does not wait for a failed pod on a tainted node": {
			atLeastOne, v1, func(s *sim) {
				s.staged(manualCanary, v2)
				s.editNode("n0", func(n *simNode) { n.tainted = true })
				s.sicken("n0")
				s.asked(v1alpha1.ActionRetry)
			}, []string{updated, old, old}, held, "",
		},
		"a node that sickens during a hold does not fail the release": {
			two, v1, func(s *sim) { s.staged(manualCanary, v2); s.sicken("n3"); s.ask(v1alpha1.ActionPromoteFull) },
			[]string{updated, updated, updated, "[] Blocked CrashLoop"}, completed, "",
		},
		"a release follows one whose old pods still stop": {
			wide, draining, func(s *sim) { s.release(v1); s.pass(10 * time.Second); s.staged(manualCanary, v2) },
			[]string{updated, old, old, old}, held, "",
		},
		"or that one node has missed": {
			surge, v3, func(s *sim) {
				s.fill("n3")
				s.release(v1)
				s.pass(time.Minute)
				s.editNode("n3", func(n *simNode) { n.full = false })
				s.staged(manualCanary, v2)
			}, []string{old, old, old, updated}, held, "",
		},
		"or that the stock controller has made": {
			surge, v3, func(s *sim) {
				s.unpark()
				s.release(v1)
				s.pass(time.Minute)
				s.release(v2)
				s.stage(manualCanary)
				s.park()
				s.putNode(nodeFor(4, 0))
			}, []string{updated, old, old, old, old}, held, "",
		},
		"a template during the scale-down delay leaves traffic on the promoted revision": {
			surge, v1, func(s *sim) { s.staged(manualBlueGreen, v2); s.asked(v1alpha1.ActionPromote); s.release(v3) },
			all("[v2 v3] Surging"), held, "v2",
		},
		"a preview with no stable revision is pinned to the old pods, and its abort keeps them": {
			surge, v1, func(s *sim) {
				s.deleteRevisions(0)
				s.release(v2)
				s.stage(manualBlueGreen)
				s.restart(0, answered)
				if s.pass(time.Minute); s.pinned != "v1" {
					s.violate("the preview has pinned %q", s.pinned)
				}
				s.ask(v1alpha1.ActionAbort)
			}, all(old), aborted, "",
		},
		"a preview lets go of the Service when the claim is lost": {
			surge, v1, func(s *sim) {
				s.staged(manualBlueGreen, v2)
				s.unpark()
				s.pass(time.Minute)
				s.release(v3)
				s.pass(time.Minute)
				s.park()
			},
			all("[v3] Updated"), completed, "",
		},
		"an abort outlives the DaemonRollout": {
			surge, v1, abortedThen(func(s *sim) { s.putRollout(nil); s.restart(0, answered) }), all(old), "", "",
		},
		"and its status, and the DaemonSet": {
			surge, v1, abortedThen(func(s *sim) { s.stage(timedCanary); s.recreate(true) }), all(old), aborted, "",
		},
		"and a spell under the stock controller": {
			surge, v1, abortedThen(func(s *sim) { s.putRollout(nil); s.unpark(); s.pass(time.Minute); s.park() }), all(old), "", "",
		},
		"but not a retry": {
			surge, v1, abortedThen(func(s *sim) { s.putRollout(nil); s.ask(v1alpha1.ActionRetry) }), all(updated), "", "",
		},
		"a sick node does not fail a canary": {
			two, v1, func(s *sim) { s.sicken("n0"); s.staged(timedCanary, v2) },
			[]string{"[] Blocked CrashLoop", updated, updated, updated}, completed, "",
		},
		"nor a blue-green release": {
			atLeastOne, v1, func(s *sim) { s.sicken("n0"); s.staged(timedBlueGreen, v2) },
			[]string{"[] Blocked CrashLoop", updated, updated, updated}, completed, "",
		},
		"where it uses up the budget, the release waits and is not taken back": {
			deleteFirst, v1, func(s *sim) { s.sicken("n0"); s.staged(timedCanary, v2) },
			[]string{"[] Blocked CrashLoop", old, old, old}, moving, "",
		},
		"it does not hide a bad release": {
			two, v1, func(s *sim) { s.sicken("n0"); s.staged(timedCanary, flaky) },
			[]string{"[] Blocked CrashLoop", old, old, old}, aborted, "",
		},
		"a node that the last release broke is no such node": {
			deleteFirst, v1, func(s *sim) { s.release(broken); s.pass(time.Minute); s.staged(timedCanary, flaky) },
			all(old), aborted, "",
		},
		"old pods may drain for longer than the deadline": {
			deleteFirst, draining, func(s *sim) {
				s.edit(func(s *settings) { s.policy.ProgressDeadline = time.Minute })
				s.staged(timedCanary, v2)
			}, all(updated), completed, "",
		},
		"a manager that was away for longer than the deadline aborts nothing": {
			surge, v1, func(s *sim) {
				s.staged(manualCanary, v2)
				s.ask(v1alpha1.ActionPromoteFull)
				for s.count(Create) < 2 {
					s.round()
				}
				for _, p := range s.pods.sorted() {
					s.run(p)
				}
				s.now = s.now.Add(time.Hour)
				s.restart(0, answered)
			}, all(updated), completed, "",
		},
		"pods that lose their labels are named, and updated once": {
			surge, v1, func(s *sim) { s.stripsLabels = true; s.release(v2) }, all("[v2] Blocked LabelsRemoved"), "", "",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolledOut(t, tc.policy, tc.running)
			tc.script(s)
			s.pass(time.Hour)
			if diff := cmp.Diff(tc.want, s.picture()); diff != "" {
				t.Errorf("nodes (-want +got):\n%s", diff)
			}
			if got := s.status(); got.Phase != tc.phase || string(s.pinned) != tc.pinned {
				t.Errorf("the release is %q (%s) and pins %q, want %q and %q", got.Phase, got.Message, s.pinned, tc.phase, tc.pinned)
			}
		})
	}
}

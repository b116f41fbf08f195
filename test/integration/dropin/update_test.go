package dropin

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const deleteFirst, surge = "maxUnavailable", "maxSurge"

var (
	strategies = map[string]func(*build.DaemonSetBuilder, string) *build.DaemonSetBuilder{
		deleteFirst: (*build.DaemonSetBuilder).MaxUnavailable,
		surge:       (*build.DaemonSetBuilder).MaxSurge,
	}
	// A successor may be created while its predecessor has ended but is still stored.
	butMostPods = cmpopts.IgnoreFields(podwatch.Figures{}, "MostPods")
)

func images(s *scenario.Scenario) map[string]int {
	count := map[string]int{}
	for _, pod := range s.Pods(agent) {
		count[scenario.ImageOf(pod)]++
	}
	return count
}

func TestMaxUnavailableRoundsUpAgainstEligibleNodes(t *testing.T) {
	s := newScenario(t)
	nodes := s.AddNodes(7)
	s.AddNodes(7, tainted("theirs", "NoSchedule"))
	s.Create(s.DaemonSet(agent).MaxUnavailable("30%").Behave(kubelet.Behavior{Stop: 200 * time.Millisecond}))
	s.WaitRolledOut(agent)
	watch := s.Record(agent)

	s.Freeze(nodes...)
	s.SetImage("agent:v2")
	s.WaitWrites(watch, scenario.Writes{Deletes: 3})
	s.BringUp(nodes...)
	s.WaitRolledOut(agent)
	scenario.Expect(t, "figures", podwatch.Figures{MostRunning: 1, Uncovered: nodes, MostUnavailable: 3, Creates: 7, Deletes: 7}, watch.Figures(), butMostPods)
	scenario.Expect(t, "images", map[string]int{"agent:v2": 7}, images(s))
}

func TestOldPodStaysUntilItsSuccessorIsAvailable(t *testing.T) {
	const minReady = 3
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent).MaxSurge("1").MinReadySeconds(minReady))
	watch := s.Record(agent)
	s.RollTo("agent:v2")

	readySince := scenario.ReadySince(s.Pods(agent)[0])
	for _, event := range watch.Events() {
		if waited := event.At.Sub(readySince); event.Pod.DeletionTimestamp != nil && waited < minReady*time.Second {
			t.Fatalf("the old pod was deleted %s after its successor turned Ready", waited)
		}
	}
	scenario.Expect(t, "figures", podwatch.Figures{MostPods: 2, MostRunning: 2, MostDoubled: 1, Creates: 1, Deletes: 1}, watch.Figures())
}

func TestBadReleaseStopsAndAFixGetsThrough(t *testing.T) {
	for name, want := range map[string]scenario.Writes{deleteFirst: {Creates: 1, Deletes: 1}, surge: {Creates: 1}} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.AddNodes(4)
			s.Install(strategies[name](s.DaemonSet(agent), "1"))
			watch := s.Record(agent)
			s.SetImage("foo:missing")
			s.WaitWrites(watch, want)
			s.RollTo("agent:v3")
			scenario.Expect(t, "images", map[string]int{"agent:v3": 4}, images(s))
			scenario.Expect(t, "most nodes unavailable", want.Deletes, watch.Figures().MostUnavailable)
		})
	}
}

func TestBrokenPodsAreReplacedWithoutWaitingForASlot(t *testing.T) {
	for name, strategy := range strategies {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			s.AddNodes(4)
			s.Create(strategy(s.DaemonSet(agent), "1").Behave(scenario.NeverReady))
			s.WaitCounts(scenario.Counts{Desired: 4, Current: 4, Updated: 4, Unavailable: 4})
			s.SetImage("agent:v2")
			s.Eventually("new pods, although none is ever Ready", func() error { return scenario.Diff(4, images(s)["agent:v2"]) })
		})
	}
}

func TestOnDeleteReplacesOnlyDeletedPods(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(3)
	s.Install(s.DaemonSet(agent).OnDelete())
	watch := s.Record(agent)
	s.SetImage("agent:v2")
	s.WaitCounts(scenario.Counts{Desired: 3, Current: 3, Ready: 3, Available: 3})
	s.WaitWrites(watch, scenario.Writes{})

	s.DeletePod(s.Pods(agent)[0].Name)
	s.WaitStatus(agent, "one updated node", func(status appsv1.DaemonSetStatus) bool {
		return status.UpdatedNumberScheduled == 1 && status.NumberAvailable == 3
	})
	scenario.Expect(t, "writes", scenario.Writes{Creates: 1, Deletes: 1}, scenario.WritesOf(watch))
}

package upgrade

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	annotated = "--manage=annotated"
	// takenOver began under the stock controller. The name of its claim is longer than a label value.
	takenOver = "node-problem-detector-for-gpu-pools"
	// neighbour stays with the stock controller.
	neighbour = "neighbour"
)

var claimed = situation{
	name: "claims",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 2)
		s.RunBy = scenario.BatonBesideStock
		s.Install(s.Agent())
		for _, name := range []string{takenOver, neighbour} {
			s.Create(s.DaemonSet(name))
			s.WaitRolledOut(name)
		}
		s.Update(takenOver, func(ds *build.DaemonSetBuilder) { ds.Managed().Policy(wellknown.AtMostOne).Image(v2) })
		s.WaitCondition(takenOver, wellknown.ConditionPodPolicyEnforced, corev1.ConditionTrue)
		s.WaitRolledOut(takenOver)
	},
	pods: scenario.Census{"v1": 2},
}

func TestStoredClaimsKeepTheStockControllerParked(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string, c *cluster.Cluster) {
		if err := scenario.InstallClaimPolicy(t.Context(), c); err != nil {
			t.Fatal(err)
		}
		s := restore(t, c, folder, claimed)
		watches := map[string]*cluster.Recording{agent: s.Watch, takenOver: s.Record(takenOver)}
		stored := s.Pods(takenOver)
		_, err := s.StartStock()
		s.Must(err)

		t.Log("The claims hold between the old manager and the new.")
		s.expectStockParked(watches)

		t.Log("The new manager serves the node that joined meanwhile, and restarts no pod.")
		m := s.StartManager(annotated)
		for name, watch := range watches {
			s.WaitWrites(watch, scenario.Writes{Creates: 1})
			s.WaitClaim(name)
		}

		t.Log("It updates both DaemonSets.")
		s.BringUp(s.Nodes...)
		for name := range watches {
			s.Update(name, func(ds *build.DaemonSetBuilder) { ds.Image(scenario.V3) })
			s.WaitRolledOut(name)
			s.expectOnlyPodsOfBaton(name)
		}
		for _, old := range stored {
			scenario.Expect(t, "the fixed name on "+old.Spec.NodeName, old.Name, s.PodsOn(takenOver, old.Spec.NodeName)[0].Name)
		}

		t.Log("The claims, as it has left them, hold without it.")
		m.KilledDuring(func() { s.expectStockParked(watches) })

		t.Log("No claim is left behind to park the stock controller after a hand-back.")
		for name := range watches {
			s.Update(name, func(ds *build.DaemonSetBuilder) { ds.Annotate(wellknown.AnnotationManaged, "") })
			s.WaitNoClaim(name)
			s.ExpectNewNodeServedBy(name, scenario.Stock)
		}
	})
}

// expectStockParked adds a node while no manager runs, and sees the stock controller serve only the neighbour.
func (s *upgraded) expectStockParked(watches map[string]*cluster.Recording) {
	s.T.Helper()
	before := map[string]scenario.Writes{}
	for name, watch := range watches {
		before[name] = scenario.WritesOf(watch)
	}
	s.ExpectNewNodeServedBy(neighbour, scenario.Stock)
	for name, watch := range watches {
		scenario.Expect(s.T, "the stock controller's writes to the pods of "+name, before[name], scenario.WritesOf(watch))
	}
}

func (s *upgraded) expectOnlyPodsOfBaton(name string) {
	s.T.Helper()
	for _, pod := range s.Pods(name) {
		scenario.Expect(s.T, "the author of pod "+pod.Name, scenario.Baton, scenario.AuthorOf(pod))
	}
}

package dropin

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func tainted(key string, effect corev1.TaintEffect) func(*build.NodeBuilder) {
	return func(node *build.NodeBuilder) { node.Taint(key, effect) }
}

func TestNodesGetAPodWhenTheyBecomeEligible(t *testing.T) {
	s := newScenario(t)
	plain := s.AddNode()
	tolerated := s.AddNode(tainted("ours", corev1.TaintEffectNoExecute))
	preferred := s.AddNode(tainted("theirs", corev1.TaintEffectPreferNoSchedule))
	closed := s.AddNode(tainted("theirs", corev1.TaintEffectNoSchedule))
	excluded := s.AddNode(func(node *build.NodeBuilder) { node.Label("skip", "yes") })
	s.Create(s.DaemonSet(agent).Tolerate("ours").Pod(requireLabel("skip", corev1.NodeSelectorOpDoesNotExist)))
	s.WaitRolledOut(agent)
	watch := s.Record(agent)
	s.WaitCounts(scenario.Settled(3, 0))
	s.WaitPodsOn(plain, tolerated, preferred)

	s.UpdateNode(closed, func(node *build.NodeBuilder) { node.Untaint("theirs") })
	s.UpdateNode(excluded, func(node *build.NodeBuilder) { node.Label("skip", "") })
	joined := s.AddNode()
	s.WaitCounts(scenario.Settled(6, 0))
	s.WaitPodsOn(plain, tolerated, preferred, closed, excluded, joined)
	scenario.Expect(t, "writes", scenario.Writes{Creates: 3}, scenario.WritesOf(watch))
}

func TestNoScheduleKeepsThePodUntilAnUpdateRetiresIt(t *testing.T) {
	for name, strategy := range strategies {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			nodes := s.AddNodes(2)
			s.Install(strategy(s.DaemonSet(agent), "1"))
			watch := s.Record(agent)

			s.UpdateNode(nodes[0], tainted("theirs", corev1.TaintEffectNoSchedule))
			if s.RunBy == scenario.Stock {
				// The stock controller leaves its status stale until something else wakes it.
				s.Eventually("the stock controller to see the taint", func() error {
					s.Annotate("test/woken-at", time.Now().String())
					return scenario.Diff(1, s.Get(agent).Status.NumberMisscheduled)
				})
			}
			s.WaitCounts(scenario.Settled(1, 1))
			s.WaitWrites(watch, scenario.Writes{})

			s.SetImage("agent:v2")
			s.WaitCounts(scenario.Settled(1, 0))
			s.WaitPodsOn(nodes[1])
			scenario.Expect(t, "writes", scenario.Writes{Creates: 1, Deletes: 2}, scenario.WritesOf(watch))
		})
	}
}

func TestIneligibleNodesLoseTheirPodsOutsideAnyBudget(t *testing.T) {
	s := newScenario(t)
	nodes := s.AddNodes(3, func(node *build.NodeBuilder) { node.Label("role", "edge") })
	s.Install(s.DaemonSet(agent).NodeSelector("role", "edge").MaxUnavailable("1"))
	watch := s.Record(agent)

	s.Freeze(nodes[:2]...)
	s.UpdateNode(nodes[0], tainted("theirs", corev1.TaintEffectNoExecute))
	s.UpdateNode(nodes[1], func(node *build.NodeBuilder) { node.Label("role", "") })
	s.WaitWrites(watch, scenario.Writes{Deletes: 2})
	s.WaitCounts(scenario.Settled(1, 2))

	s.BringUp(nodes[:2]...)
	s.WaitCounts(scenario.Settled(1, 0))
	s.WaitPodsOn(nodes[2])
}

func TestDeletedNodeLosesOnlyAnUnboundPod(t *testing.T) {
	s := newScenario(t)
	bound, stays, unbound := s.AddNode(), s.AddNode(), s.AddNode(full)
	s.Create(s.DaemonSet(agent))
	s.WaitCounts(scenario.Counts{Desired: 3, Current: 3, Updated: 3, Ready: 2, Available: 2, Unavailable: 1})

	// Pod GC takes the bound pod, but only after the node has been gone for 40 s.
	watch := s.Record(agent)
	s.DeleteNode(bound)
	s.DeleteNode(unbound)
	s.WaitWrites(watch, scenario.Writes{Deletes: 1})
	s.WaitPodsOn(bound, stays)
	s.WaitCounts(scenario.Settled(1, 0))
}

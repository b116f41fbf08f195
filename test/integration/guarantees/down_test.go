package guarantees

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// withEachToleration runs a test for a DaemonSet that the taints of a down node
// keep off it, and for one that tolerates them, as many node agents do.
func withEachToleration(t *testing.T, test func(*testing.T, func(*builder) *builder)) {
	t.Parallel()
	t.Run("default tolerations", func(t *testing.T) { test(t, func(ds *builder) *builder { return ds }) })
	t.Run("tolerating everything", func(t *testing.T) { test(t, func(ds *builder) *builder { return ds.Tolerate("") }) })
}

// loseNode takes a node of a DaemonSet at rest down, and waits until Baton knows that its pod is unready.
// The pod fails first, since the node's taints alone would take it out of the status.
func loseNode(s *scenario.Scenario, node string) {
	s.T.Helper()
	s.Kubelets.SetNode(node, scenario.NeverReady)
	s.WaitStatus(agent, "the node to be missed", func(status appsv1.DaemonSetStatus) bool { return int(status.NumberReady) == len(s.Nodes)-1 })
	s.TakeDown(node)
	s.Kubelets.SetNode(node, scenario.Normal)
	s.WaitNode(node, "v1:unready")
}

func TestDeadNodeIsNamedAndCanBeSkipped(t *testing.T) {
	withEachToleration(t, func(t *testing.T, tolerate func(*builder) *builder) {
		s := scenario.Parallel(t, shared, 6)
		s.Install(tolerate(s.Agent()))
		dead := s.Nodes[2]
		loseNode(s, dead)
		s.Release(v2, scenario.Normal)
		s.WaitBlocked("NodeDown", dead, wellknown.AnnotationSkipDownNodes)

		s.Annotate(wellknown.AnnotationSkipDownNodes, "true")
		s.WaitCensus(scenario.Census{"v2": 5, "v1:stopping": 1})
		s.WaitUnblocked()
		s.ExpectBudgetKept(wellknown.BestEffort, 2)
	})
}

func TestNodeThatWasDownBeforeItsTurnIsLeftAloneUntilItIsBack(t *testing.T) {
	withEachToleration(t, func(t *testing.T, tolerate func(*builder) *builder) {
		underEachPolicy(t, 3, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
			s.Install(tolerate(s.Agent()).Policy(policy).Annotate(wellknown.AnnotationSkipDownNodes, "true"))
			loseNode(s, s.Nodes[0])
			s.Release(v2, scenario.Normal)
			s.WaitCensus(scenario.Census{"v1:unready": 1, "v2": 2})
			s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonComplete)
			s.WaitStable()

			s.BringUp(s.Nodes[0])
			s.WaitFinished(v2)
		})
	})
}

// The release may be what took the node down, so skipping it would let the
// release take down one node after another.
func TestNodeThatGoesDownAfterItsTurnKeepsItsSlot(t *testing.T) {
	withEachToleration(t, func(t *testing.T, tolerate func(*builder) *builder) {
		underEachPolicy(t, 3, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
			m := s.StartOwnManager()
			s.Install(tolerate(s.Agent()).Policy(policy).Annotate(wellknown.AnnotationSkipDownNodes, "true"))
			s.Release(v2, scenario.NeverReady)
			underWay := map[wellknown.PodPolicy]string{wellknown.AtMostOne: "v2:unready", wellknown.AtLeastOne: "v1 v2:unready"}[policy]
			victim := s.WaitCensus(scenario.Census{"v1": 2, underWay: 1})[underWay][0]
			s.StandsStill(func() {
				s.TakeDown(victim)
				s.WaitBlocked("NodeDown", victim)
				m.Restart()
			})

			s.Heal(s.Nodes...)
			s.BringUp(victim)
			s.WaitFinished(v2)
		})
	})
}

func TestNodeThatGoesDownWhileItsOldPodStopsKeepsItsSlot(t *testing.T) {
	withEachToleration(t, func(t *testing.T, tolerate func(*builder) *builder) {
		s := scenario.Parallel(t, shared, 3)
		m := s.StartOwnManager()
		s.Install(tolerate(s.Agent()).Annotate(wellknown.AnnotationSkipDownNodes, "true").Behave(scenario.NeverStops))
		s.Release(v2, scenario.Normal)
		victim := s.WaitCensus(scenario.Census{"v1": 2, "v1:stopping": 1})["v1:stopping"][0]
		s.StandsStill(func() {
			s.TakeDown(victim)
			s.WaitBlocked("NodeDown", victim)
			m.Restart()
		})

		s.DeleteNode(victim)
		s.LetStop(s.Nodes...)
		s.WaitStatus(agent, "the others to be updated", func(status appsv1.DaemonSetStatus) bool { return status.UpdatedNumberScheduled == 2 })
	})
}

// A node that is cut off may be serving all along.
func TestAtLeastOneLeavesADownNodeItsPod(t *testing.T) {
	withEachToleration(t, func(t *testing.T, tolerate func(*builder) *builder) {
		s := scenario.Parallel(t, shared, 2)
		s.Install(tolerate(s.Agent()).Policy(wellknown.AtLeastOne))
		loseNode(s, s.Nodes[0])
		s.Release(v2, scenario.Normal)
		s.WaitNode(s.Nodes[1], "v2")
		scenario.Expect(s.T, "pods deleted", 1, s.Watch.Figures().Deletes)
		s.BringUp(s.Nodes[0])
		s.WaitFinished(v2)
	})
}

// A network plugin that fails makes its node NotReady while the kubelet still works.
func TestFixReachesASkippedNodeThatTheBadReleaseTookDown(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().Tolerate("").Annotate(wellknown.AnnotationSkipDownNodes, "true"))
	s.Release(v2, scenario.NeverReady)
	victim := s.WaitCensus(scenario.Census{"v1": 1, "v2:unready": 1})["v2:unready"][0]
	s.UpdateNode(victim, func(n *build.NodeBuilder) {
		n.Taint(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule).With(func(node *corev1.Node) {
			node.Status.Conditions[0].Status = corev1.ConditionFalse
		})
	})
	s.WaitBlocked("NodeDown", victim)
	s.Release(v1, scenario.Normal)
	s.WaitCensus(scenario.Census{"v1": 2})
}

package guarantees

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// stoppedReleases are a bad release under each strategy, with the node where it stops.
var stoppedReleases = map[string]struct {
	strategy func(*builder) *builder
	stopped  string
}{
	"maxUnavailable": {func(ds *builder) *builder { return ds.MaxUnavailable("1") }, "v2:unready"},
	"maxSurge":       {func(ds *builder) *builder { return ds.MaxSurge("1") }, "v1 v2:unready"},
	"AtLeastOne":     {func(ds *builder) *builder { return ds.Policy(wellknown.AtLeastOne) }, "v1 v2:unready"},
}

func setOldPods(s *scenario.Scenario, behavior kubelet.Behavior) {
	for _, pod := range s.Pods(agent) {
		if scenario.ImageOf(pod) == v1 {
			s.Kubelets.SetPod(pod, behavior)
		}
	}
}

func TestAStoppedReleaseTakesNoPodThatFailsItsProbeOrIsCutOff(t *testing.T) {
	t.Parallel()
	for name, tc := range stoppedReleases {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 4)
			m := s.StartOwnManager()
			s.Install(tc.strategy(s.Agent()))
			s.Release(v2, scenario.NeverReady)
			stopped := scenario.Census{"v1": 3, tc.stopped: 1}
			s.WaitCensus(stopped)

			s.StandsStill(func() {
				setOldPods(s, scenario.NeverReady)
				s.WaitStatus(agent, "no Ready pod", func(status appsv1.DaemonSetStatus) bool { return status.NumberReady == 0 })
				m.Restart()
			})
			s.StandsStill(func() {
				setOldPods(s, scenario.Healthy)
				s.WaitCensus(stopped)
				for _, node := range s.Nodes {
					s.TakeDown(node)
				}
				s.WaitBlocked("NodeDown")
				s.BringUp(s.Nodes...)
				s.WaitCensus(stopped)
			})
		})
	}
}

func TestPodsThatTurnUnreadyGoFirstAndWithinTheBudget(t *testing.T) {
	s := scenario.Parallel(t, shared, 4)
	s.Install(s.Agent().MaxUnavailable("1"))
	s.Release(v2, scenario.NeverReady)
	first := s.WaitCensus(scenario.Census{"v1": 3, "v2:unready": 1})["v2:unready"][0]
	for _, node := range s.Nodes[2:] {
		s.Kubelets.SetPod(s.PodOn(node), scenario.NeverReady)
	}
	s.WaitStill(scenario.Census{"v1": 1, "v1:unready": 2, "v2:unready": 1})

	s.Heal(first)
	s.WaitStill(scenario.Census{"v1": 1, "v1:unready": 1, "v2:unready": 1, "v2": 1})
	s.Heal(s.Nodes...)
	s.WaitFinished(v2)
}

func TestAtLeastOneLeavesATaintedNodeItsPodAndCompletes(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Install(s.Agent().Policy(wellknown.AtLeastOne))
	s.UpdateNode(s.Nodes[0], func(n *build.NodeBuilder) { n.Taint("leaving", corev1.TaintEffectNoSchedule) })
	s.WaitCounts(scenario.Settled(2, 1))
	s.SetImage(v2)
	s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonComplete)
	s.WaitStill(scenario.Census{"v1": 1, "v2": 2})
}

func TestOldPodsThatDrainPastTheDeadlineStallNothing(t *testing.T) {
	t.Parallel()
	for name, tc := range stoppedReleases {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 1)
			s.Install(tc.strategy(s.Agent()).Behave(scenario.NeverStops))
			s.Release(v2, scenario.Normal)
			s.Eventually("the old pod to be stopping", func() error { return scenario.Diff(1, s.Watch.Figures().Deletes) })
			s.Annotate(wellknown.AnnotationProgressDeadline, "1s")
			s.Consistently("no stall", scenario.Quiet, func() error {
				return scenario.Diff(corev1.ConditionFalse, scenario.ConditionOf(s.Get(agent).Status, wellknown.ConditionStalled).Status)
			})
			s.LetStop(s.Nodes...)
			s.WaitFinished(v2)
		})
	}
}

func TestANodeThatReturnsFromAShutdownIsServedWithoutItsBackoff(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	node := s.Nodes[0]
	setReady := func(status corev1.ConditionStatus) {
		s.UpdateNode(node, func(n *build.NodeBuilder) {
			n.With(func(node *corev1.Node) { node.Status.Conditions[0].Status = status })
		})
	}
	s.Install(s.Agent().Tolerate(""))
	setReady(corev1.ConditionFalse)
	s.Kubelets.SetNode(node, kubelet.Behavior{Fault: kubelet.Refused})
	// After the sixth failure, the next pod is 16 s away.
	s.WaitCreates(6)
	s.Eventually("the sixth pod to fail", func() error { return scenario.Diff(corev1.PodFailed, s.PodOn(node).Status.Phase) })
	failed := s.PodOn(node)

	s.Heal(node)
	setReady(corev1.ConditionTrue)
	if next := s.WaitSuccessor(failed); next.CreationTimestamp.Sub(failed.CreationTimestamp.Time) >= 16*time.Second {
		t.Errorf("the pod of %v was replaced at %v, after its backoff", failed.CreationTimestamp, next.CreationTimestamp)
	}
}

func TestAPodThatAdmissionStripsOfItsLabelsIsNamedAndNotReplaced(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.StripPodLabels(scenario.HashLabel, "pod-template-generation")
	s.Create(s.Agent())
	s.WaitBlocked("LabelsRemoved", s.Nodes[0], fmt.Sprint("keep the labels ", scenario.HashLabel))
	s.WaitStill(scenario.Census{"v1": 2})
	s.SetImage(v2)
	s.WaitStill(scenario.Census{"v2": 2})
	scenario.Expect(t, "pods created", 4, s.Watch.Figures().Creates)
}

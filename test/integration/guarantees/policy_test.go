package guarantees

import (
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func setFinalizers(s *scenario.Scenario, pod *corev1.Pod, list string) {
	s.T.Helper()
	s.PatchPod(pod.Name, `{"metadata":{"finalizers":`+list+`}}`)
}

func TestDeletedOrEvictedPodIsReplacedWhenThePolicyAllows(t *testing.T) {
	underEachPolicy(t, 2, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy).Behave(scenario.NeverStops))
		s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, true, wellknown.ReasonEnforced)
		deleted, evicted := s.PodOn(s.Nodes[0]), s.PodOn(s.Nodes[1])
		s.Remove(deleted)
		s.Evict(evicted)

		if policy == wellknown.AtMostOne {
			s.WaitStill(scenario.Census{"v1:stopping": 2})
		} else {
			s.WaitStill(scenario.Census{"v1 v1:stopping": 2})
		}
		s.LetStop(s.Nodes...)
		for _, old := range []*corev1.Pod{deleted, evicted} {
			scenario.Expect(s.T, "the name is used again", policy == wellknown.AtMostOne, s.WaitSuccessor(old).Name == old.Name)
		}
	})
}

func TestPodThatEndsIsReplaced(t *testing.T) {
	underEachPolicy(t, 2, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy))
		for i, fault := range []kubelet.Fault{kubelet.Evicted, kubelet.Completed} {
			old := s.PodOn(s.Nodes[i])
			s.Kubelets.SetPod(old, kubelet.Behavior{Fault: fault})
			scenario.Expect(s.T, "the name is used again", policy == wellknown.AtMostOne, s.WaitSuccessor(old).Name == old.Name)
		}
		scenario.Expect(s.T, "pods created", 4, s.Watch.Figures().Creates)
	})
}

func TestUpdateUsesItsBudgetAndNoMore(t *testing.T) {
	underEachPolicy(t, 5, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy).MaxUnavailable("40%").Behave(scenario.SlowToStop))
		s.Release(v2, scenario.NeverReady)
		if policy == wellknown.AtMostOne {
			s.WaitStill(scenario.Census{"v1": 3, "v2:unready": 2})
		} else {
			s.WaitStill(scenario.Census{"v1": 3, "v1 v2:unready": 2})
		}
		s.Release(v3, scenario.Normal)
		s.WaitFinished(v3)
		s.ExpectBudgetKept(policy, 2)
	})
}

func TestPodsThatVanishInMidUpdateDoNotBreakThePromise(t *testing.T) {
	underEachPolicy(t, 4, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy).MaxUnavailable("2").Behave(scenario.SlowToStop))
		old := s.Pods(agent)
		s.Release(v2, scenario.NeverReady)
		s.Eventually("a new pod", func() error {
			for _, pod := range s.Pods(agent) {
				if scenario.ImageOf(pod) == v2 {
					s.Remove(pod)
					return nil
				}
			}
			return errors.New("there is none")
		})
		s.Evict(old[2])
		s.Kubelets.SetPod(old[3], kubelet.Behavior{Fault: kubelet.Evicted})
		s.Heal(s.Nodes[:2]...)
		s.WaitCensus(scenario.Census{"v2": 2, "v2:unready": 2})
		s.Heal(s.Nodes[2:]...)
		s.WaitFinished(v2)
	})
}

func TestOnDeleteStartsNoUpdate(t *testing.T) {
	underEachPolicy(t, 2, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy).OnDelete().Behave(scenario.SlowToStop))
		s.StandsStill(func() {
			s.Release(v2, scenario.Normal)
			s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonOnDelete)
		})
		s.Remove(s.PodOn(s.Nodes[0]))
		s.WaitCensus(scenario.Census{"v1": 1, "v2": 1})
	})
}

func TestAtLeastOneWaitsForMinReadySeconds(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().Policy(wellknown.AtLeastOne).MaxSurge("2"))
	s.Edit(func(ds *builder) { ds.Image(v2).MinReadySeconds(5) })
	s.WaitFinished(v2)
	s.ExpectHandOvers(0, 5*time.Second)
}

func TestAtLeastOneKeepsAnOldPodThatTurnsUnready(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	s.Install(s.Agent().Policy(wellknown.AtLeastOne))
	old := s.PodOn(s.Nodes[0])
	s.Release(v2, scenario.NeverReady)
	s.WaitCensus(scenario.Census{"v1 v2:unready": 1})
	s.StandsStill(func() {
		s.Kubelets.SetPod(old, scenario.NeverReady)
		s.WaitCensus(scenario.Census{"v1:unready v2:unready": 1})
	})
	s.Kubelets.SetPod(old, scenario.Normal)
	s.Release(v1, scenario.Normal)
	s.WaitFinished(v1)
	scenario.Expect(s.T, "the pod after the rollback", old.UID, s.PodOn(s.Nodes[0]).UID)
}

func TestAtLeastOneWithAPortConflictIsBlockedAndKeepsItsPods(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().Policy(wellknown.AtLeastOne).HostPort(9100))
	s.Release(v2, scenario.Normal)
	s.WaitBlocked("PodConflict", "9100", s.Nodes[0], s.Nodes[1])
	s.WaitCondition(agent, wellknown.ConditionStalled, corev1.ConditionFalse)
	s.StandsStill(func() {
		s.Kubelets.SetNode(s.Nodes[0], scenario.NeverReady)
		s.WaitCensus(scenario.Census{"v1": 1, "v1:unready": 1})
	})
	scenario.Expect(s.T, "pods deleted", 0, s.Watch.Figures().Deletes)
}

func TestAtMostOneWaitsForThePodsOfAnEarlierDaemonSet(t *testing.T) {
	t.Parallel()
	edition := func(ds *builder, name string) *builder {
		return ds.With(func(ds *appsv1.DaemonSet) {
			ds.Spec.Selector.MatchLabels["edition"], ds.Spec.Template.Labels["edition"] = name, name
		})
	}
	for name, earlier := range map[string]struct {
		policy  wellknown.PodPolicy
		edition string
	}{
		"with the fixed name":   {wellknown.AtMostOne, "a"},
		"with fresh names":      {wellknown.BestEffort, "a"},
		"with another selector": {wellknown.BestEffort, "b"},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 2)
			s.Install(edition(s.Agent(), earlier.edition).Policy(earlier.policy).Behave(scenario.NeverStops))
			s.Delete(agent, metav1.DeletePropagationBackground)
			s.Create(edition(s.Agent(), "a").Policy(wellknown.AtMostOne).Image(v2))
			s.WaitBlocked("NameHeld", s.Nodes[0])
			s.WaitStill(scenario.Census{"v1:stopping": 2})
			s.LetStop(s.Nodes...)
			s.WaitFinished(v2)
			s.ExpectPolicyKept(wellknown.AtMostOne)
		})
	}
}

func TestAtMostOneWaitsForAnUnboundPodOfAnEarlierDaemonSet(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	s.Create(s.Agent().Pod(func(spec *corev1.PodSpec) {
		spec.SchedulingGates = []corev1.PodSchedulingGate{{Name: "test/gate"}}
	}))
	s.WaitCensus(scenario.Census{"v1:unready": 1})
	unbound := s.PodOn(s.Nodes[0])
	setFinalizers(s, unbound, `["test/hold"]`)
	s.Delete(agent, metav1.DeletePropagationBackground)
	s.Create(s.Agent().Policy(wellknown.AtMostOne).Image(v2))
	s.WaitBlocked("NameHeld", unbound.Name)
	setFinalizers(s, unbound, "null")
	s.WaitFinished(v2)
	s.ExpectPolicyKept(wellknown.AtMostOne)
}

func TestAtMostOneAdoptsOrphansWithoutASecondPod(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent())
	s.Delete(agent, metav1.DeletePropagationOrphan)
	s.Eventually("the DaemonSet to be created again", func() error {
		_, err := s.Client.AppsV1().DaemonSets(s.Namespace).Create(t.Context(), s.Agent().Policy(wellknown.AtMostOne).Object(), metav1.CreateOptions{})
		return err
	})
	s.WaitFinished(v1)
	scenario.Expect(s.T, "pods created", 2, s.Watch.Figures().Creates)
}

func TestAtMostOneReportsAStrangerWithTheNameAndWaits(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	name := daemonpod.FixedName(agent, s.Nodes[0])
	createStranger(s, name, s.Nodes[1], func(*builder) {})
	s.Create(s.Agent().Policy(wellknown.AtMostOne))
	s.WaitBlocked("NameHeld", s.Nodes[0], name)
	s.WaitStill(scenario.Census{"": 1, "v1": 1})

	// This fails if Baton has deleted the stranger.
	s.DeletePod(name)
	s.WaitFinished(v1)
	s.WaitUnblocked()
}

func TestAtMostOneReportsAFinalizerOnTheNameAndWaits(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	s.Install(s.Agent().Policy(wellknown.AtMostOne))
	old := s.PodOn(s.Nodes[0])
	setFinalizers(s, old, `["test/hold"]`)
	s.Remove(old)
	s.WaitBlocked("NameHeld", s.Nodes[0], old.Name)
	scenario.Expect(s.T, "finalizers", []string{"test/hold"}, s.PodOn(s.Nodes[0]).Finalizers)
	setFinalizers(s, old, "null")
	s.WaitSuccessor(old)
	s.WaitUnblocked()
	s.ExpectPolicyKept(wellknown.AtMostOne)
}

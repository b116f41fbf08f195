package guarantees

import (
	"maps"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestPauseFinishesNodesUnderWayAndGivesEmptyOnesTheStableRevision(t *testing.T) {
	underEachPolicy(t, 3, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		s.Install(s.Agent().Policy(policy).Behave(scenario.NeverStops))
		stable := s.PodOn(s.Nodes[0]).Labels
		s.Release(v2, scenario.NeverReady)
		underWay := map[wellknown.PodPolicy]string{wellknown.AtMostOne: "v1:stopping", wellknown.AtLeastOne: "v1 v2:unready"}[policy]
		nodes := s.WaitCensus(scenario.Census{"v1": 2, underWay: 1})
		s.Annotate(wellknown.AnnotationPaused, " True ")
		s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonPaused)

		s.Kubelets.SetNode(nodes[underWay][0], kubelet.Behavior{Stop: time.Millisecond, Fault: kubelet.Healthy})
		emptied := s.PodOn(nodes["v1"][0])
		s.LetStop(nodes["v1"]...)
		s.Remove(emptied)
		scenario.Expect(s.T, "labels on the emptied node", stable, s.WaitSuccessor(emptied).Labels)
		joined := s.AddNode()
		s.WaitStill(scenario.Census{"v1": 3, "v2": 1})
		scenario.Expect(s.T, "labels on the new node", stable, s.PodOn(joined).Labels)

		for _, node := range s.Nodes {
			s.Kubelets.SetNode(node, kubelet.Behavior{Stop: time.Millisecond, Fault: kubelet.Healthy})
		}
		s.Edit(func(ds *builder) { ds.Annotate(wellknown.AnnotationPaused, "").MaxUnavailable("3") })
		s.WaitFinished(v2)
	})
}

func TestPauseAcrossARestartStillFinishesTheNodeUnderWay(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	m := s.StartOwnManager()
	s.Install(s.Agent().MaxSurge("1").With(func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = new(int32(0)) }))
	s.Release(v2, scenario.NeverReady)
	s.WaitCensus(scenario.Census{"v1": 1, "v1 v2:unready": 1})
	m.Restart(func() { s.Annotate(wellknown.AnnotationPaused, "true") })
	s.Heal(s.Nodes...)
	s.AddNode()
	s.WaitStill(scenario.Census{"v1": 2, "v2": 1})
}

func TestPausedTemplateDoesNotReachNodesThroughItsSelector(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.UpdateNode(s.Nodes[0], func(n *build.NodeBuilder) { n.Label("tier", "new") })
	s.Install(s.Agent())
	s.StandsStill(func() {
		s.Edit(func(ds *builder) {
			ds.Image(v2).NodeSelector("tier", "new").Annotate(wellknown.AnnotationPaused, "true")
		})
		s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonPaused)
	})
	s.Annotate(wellknown.AnnotationPaused, "false")
	s.WaitCensus(scenario.Census{"v2": 1, "": 1})
}

func TestFailedReleaseDoesNotBecomeTheStableRevision(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().MaxUnavailable("100%"))
	s.Release(v2, scenario.NeverReady)
	s.WaitStill(scenario.Census{"v2:unready": 2})
	s.Edit(func(ds *builder) { ds.Image(v3).Annotate(wellknown.AnnotationPaused, "true") })
	s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonPaused)
	s.WaitNode(s.AddNode(), "v1")
}

func TestPauseWithoutAStableRevisionUsesTheTargetAndSaysSo(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	s.Create(s.Agent().Behave(scenario.NeverReady))
	s.WaitCensus(scenario.Census{"v1:unready": 1})
	s.Edit(func(ds *builder) { ds.Image(v2).Behave(scenario.Normal).Annotate(wellknown.AnnotationPaused, "true") })
	s.WaitEvent(agent, string(wellknown.EventNoStableRevision))
	s.WaitNode(s.AddNode(), "v2")
}

func TestBadSettingsHoldUpdatesAndServeEmptyNodesUnderTheFixedName(t *testing.T) {
	t.Parallel()
	annotation := func(key, value string) func(*builder) { return func(ds *builder) { ds.Annotate(key, value) } }
	for name, tc := range map[string]struct {
		set   func(*builder)
		names string
	}{
		"policy":   {annotation(wellknown.AnnotationPodPolicy, "AtMostTwo"), "AtMostTwo"},
		"budget":   {annotation(wellknown.AnnotationMaxUnavailable, "-1"), wellknown.AnnotationMaxUnavailable},
		"pause":    {annotation(wellknown.AnnotationPaused, "later"), wellknown.AnnotationPaused},
		"deadline": {annotation(wellknown.AnnotationProgressDeadline, "soon"), wellknown.AnnotationProgressDeadline},
		"AtMostOne with a surge": {
			func(ds *builder) { ds.Policy(wellknown.AtMostOne).MaxSurge("1") }, "maxSurge",
		},
		"AtMostOne without a grace period": {func(ds *builder) {
			ds.Policy(wellknown.AtMostOne).Pod(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(0)) })
		}, "terminationGracePeriodSeconds"},
		"AtLeastOne with a fallback": {
			func(ds *builder) { withFallback(ds, "1", "1").Policy(wellknown.AtLeastOne) }, wellknown.AnnotationMaxUnavailable,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 1)
			s.Install(s.Agent())
			s.Edit(func(ds *builder) { tc.set(ds.Image(v2)) })
			s.WaitConditionReason(wellknown.ConditionStalled, true, wellknown.ReasonInvalidSettings, tc.names)
			if event := s.WaitEvent(agent, string(wellknown.EventInvalidSettings)); !strings.Contains(event.Message, tc.names) {
				t.Errorf("the event %q does not name %s", event.Message, tc.names)
			}
			if s.Get(agent).Annotations[wellknown.AnnotationPodPolicy] != "" {
				s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, false, wellknown.ReasonInvalidSettings, tc.names)
			}
			joined := s.AddNode()
			s.WaitCensus(scenario.Census{"v1": 2})
			scenario.Expect(s.T, "the new pod's name", daemonpod.FixedName(agent, joined), s.PodOn(joined).Name)
			scenario.Expect(s.T, "pods deleted", 0, s.Watch.Figures().Deletes)

			s.Edit(func(ds *builder) {
				ds.MaxUnavailable("2").With(func(ds *appsv1.DaemonSet) {
					maps.DeleteFunc(ds.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, wellknown.Prefix) })
				})
			})
			s.WaitFinished(v2)
			s.WaitCondition(agent, wellknown.ConditionStalled, corev1.ConditionFalse)
		})
	}
}

func TestBadSettingsInMidSurgeLeaveBothPodsRunning(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().MaxSurge("1"))
	s.Release(v2, scenario.NeverReady)
	s.WaitCensus(scenario.Census{"v1": 1, "v1 v2:unready": 1})
	s.StandsStill(func() {
		s.Edit(func(ds *builder) { ds.Policy(wellknown.AtMostOne) })
		s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, false, wellknown.ReasonInvalidSettings)
		s.Heal(s.Nodes...)
	})
}

func TestLenientSpellingWorksAndAnUnknownKeyOnlyDrawsAnEvent(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	s.Install(s.Agent().Policy(" at-most-one ").Annotate(wellknown.Prefix+"pasued", "true"))
	s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, true, wellknown.ReasonEnforced, string(wellknown.AtMostOne))
	s.WaitEvent(agent, string(wellknown.EventUnknownAnnotation))
	s.Release(v2, scenario.Normal)
	s.WaitFinished(v2)
	scenario.Expect(s.T, "the pod's name", daemonpod.FixedName(agent, s.Nodes[0]), s.PodOn(s.Nodes[0]).Name)
}

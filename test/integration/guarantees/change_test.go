package guarantees

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestSettingAtMostOneRestartsNothingAndWaitsForOtherNames(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().Behave(scenario.NeverStops))
	scenario.Expect(s.T, "the condition without a policy", appsv1.DaemonSetCondition{}, scenario.ConditionOf(s.Get(agent).Status, wellknown.ConditionPodPolicyEnforced))
	s.StandsStill(func() {
		s.Edit(func(ds *builder) { ds.Policy(wellknown.AtMostOne) })
		s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, true, wellknown.ReasonEnforced)
	})

	old := s.PodOn(s.Nodes[0])
	s.Remove(old)
	s.WaitStill(scenario.Census{"v1": 1, "v1:stopping": 1})
	s.LetStop(s.Nodes[0])
	scenario.Expect(s.T, "the successor's name", daemonpod.FixedName(agent, s.Nodes[0]), s.WaitSuccessor(old).Name)
	s.ExpectPolicyKept(wellknown.AtMostOne)

	s.Annotate(wellknown.AnnotationPodPolicy, "")
	s.WaitStatus(agent, "PodPolicyEnforced to go with the policy", func(status appsv1.DaemonSetStatus) bool {
		return scenario.ConditionOf(status, wellknown.ConditionPodPolicyEnforced).Type == ""
	})
}

// The pause keeps the update from going on, which would hide which pod stayed.
func TestEndOfSurgeInMidUpdateKeepsTheServingPod(t *testing.T) {
	t.Parallel()
	for name, change := range map[string]func(*builder){
		"AtMostOne":      func(ds *builder) { ds.Policy(wellknown.AtMostOne).MaxUnavailable("1") },
		"maxUnavailable": func(ds *builder) { ds.MaxUnavailable("1") },
		"OnDelete":       func(ds *builder) { ds.OnDelete() },
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			s.Install(s.Agent().MaxSurge("2"))
			s.Release(v2, scenario.NeverReady)
			s.WaitCensus(scenario.Census{"v1": 1, "v1 v2:unready": 2})
			s.Edit(func(ds *builder) { change(ds.Annotate(wellknown.AnnotationPaused, "true")) })
			s.WaitStill(scenario.Census{"v1": 3})
			scenario.Expect(s.T, "uncovered nodes", nil, s.Watch.Figures().Uncovered)

			s.Heal(s.Nodes...)
			s.Edit(func(ds *builder) { ds.MaxUnavailable("1").Annotate(wellknown.AnnotationPaused, "") })
			s.WaitFinished(v2)
			scenario.Expect(s.T, "most nodes unavailable", 1, s.Watch.Figures().MostUnavailable)
		})
	}
}

func TestAtMostOneInMidSurgeKeepsTheTargetOnATieAndSaysWhenItHolds(t *testing.T) {
	s := scenario.Parallel(t, shared, 2)
	s.Install(s.Agent().MaxSurge("2").Behave(scenario.NeverStops))
	s.Edit(func(ds *builder) { ds.Image(v2).MinReadySeconds(3600) })
	s.WaitCensus(scenario.Census{"v1 v2": 2})

	s.Edit(func(ds *builder) { ds.Policy(wellknown.AtMostOne).MaxUnavailable("1") })
	s.WaitCensus(scenario.Census{"v1:stopping v2": 2})
	s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, false, wellknown.ReasonDuplicatePods, "2 nodes")
	s.LetStop(s.Nodes...)
	s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, true, wellknown.ReasonEnforced)
	s.WaitCensus(scenario.Census{"v2": 2})
	scenario.Expect(s.T, "uncovered nodes", nil, s.Watch.Figures().Uncovered)
}

func TestAtLeastOneInMidUpdateTakesNoFurtherServingPod(t *testing.T) {
	t.Parallel()
	for _, before := range []wellknown.PodPolicy{wellknown.AtMostOne, wellknown.BestEffort} {
		t.Run("from "+string(before), func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			s.Install(s.Agent().Policy(before).Behave(scenario.NeverStops))
			s.Release(v2, scenario.Normal)
			first := s.WaitCensus(scenario.Census{"v1": 2, "v1:stopping": 1})["v1:stopping"]
			from := len(s.Watch.Events())

			s.Edit(func(ds *builder) { ds.Policy(wellknown.AtLeastOne) })
			s.WaitCensus(scenario.Census{"v1:stopping v2": 3})
			s.ExpectHandOvers(from, scenario.HandOver)
			scenario.Expect(s.T, "uncovered nodes", first, s.Watch.Figures().Uncovered)
			s.ExpectBudgetKept(wellknown.AtLeastOne, 1)
		})
	}
}

func TestAtLeastOneInMidFallbackIsRefusedAndTakesNoFurtherPod(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Install(withFallback(s.Agent(), "1", "1").HostPort(9100).Behave(scenario.NeverStops))
	s.Release(v2, scenario.Normal)
	s.WaitCensus(scenario.Census{"v1": 2, "v1:stopping v2:unready": 1})
	s.Edit(func(ds *builder) { ds.Policy(wellknown.AtLeastOne) })
	s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, false, wellknown.ReasonInvalidSettings, wellknown.AnnotationMaxUnavailable)
	s.LetStop(s.Nodes...)
	s.WaitStill(scenario.Census{"v1": 2, "v2": 1})
}

func TestAtLeastOneSurvivesAChangeOfStrategyInMidUpdate(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		change func(*builder)
		want   scenario.Census
	}{
		"to maxUnavailable": {func(ds *builder) { ds.MaxUnavailable("1") }, scenario.Census{"v2": 3}},
		"to OnDelete":       {func(ds *builder) { ds.OnDelete() }, scenario.Census{"v1": 1, "v2": 2}},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			s.Install(s.Agent().Policy(wellknown.AtLeastOne).MaxSurge("2"))
			s.Release(v2, scenario.NeverReady)
			s.WaitCensus(scenario.Census{"v1": 1, "v1 v2:unready": 2})
			s.Edit(tc.change)
			s.WaitStatus(agent, "the change to be seen", func(appsv1.DaemonSetStatus) bool { return true })
			s.Heal(s.Nodes...)
			s.WaitStill(tc.want)
			s.ExpectPolicyKept(wellknown.AtLeastOne)
			s.ExpectBudgetKept(wellknown.AtLeastOne, 2)
		})
	}
}

func TestSwitchToSurgeInMidUpdateDoesNotFreeABadReleasesSlot(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Install(s.Agent())
	s.Release(v2, scenario.NeverReady)
	s.WaitCensus(scenario.Census{"v1": 2, "v2:unready": 1})
	s.StandsStill(func() { s.Edit(func(ds *builder) { ds.MaxSurge("1") }) })
	s.Heal(s.Nodes...)
	s.WaitFinished(v2)
	scenario.Expect(s.T, "number of uncovered nodes", 1, len(s.Watch.Figures().Uncovered))
}

func TestAtMostOneGivesAnOlderPodWithoutAGracePeriodTimeToStop(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	grace := func(ds *builder, seconds int64) *builder {
		return ds.Pod(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = &seconds })
	}
	s.Install(grace(s.Agent(), 0).Behave(scenario.NeverStops))
	s.Edit(func(ds *builder) { grace(ds, 3600).Policy(wellknown.AtMostOne).Image(v2) })
	s.WaitStill(scenario.Census{"v1:stopping": 1})
	s.LetStop(s.Nodes...)
	s.WaitFinished(v2)
}

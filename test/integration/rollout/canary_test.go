package rollout

import (
	"fmt"
	"slices"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	"github.com/google/go-cmp/cmp"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	oneCanary = "canary: {steps: [{nodes: 1, pause: {}}]}"
	twoSteps  = "canary: {steps: [{nodes: 1, pause: {}}, {nodes: 50%, pause: {}}]}"
)

func TestStepsAbortAndRetryKeepBudgetAndPolicy(t *testing.T) {
	t.Parallel()
	for title, tc := range map[string]struct {
		settings                 func(*build.DaemonSetBuilder)
		pods, doubled, uncovered int
	}{
		"delete first": {func(ds *build.DaemonSetBuilder) { ds.MaxUnavailable("2") }, 1, 0, 2},
		"surge":        {func(ds *build.DaemonSetBuilder) { ds.MaxSurge("2") }, 2, 2, 0},
		"AtMostOne":    {func(ds *build.DaemonSetBuilder) { ds.Policy(wellknown.AtMostOne) }, 1, 0, 2},
		"AtLeastOne":   {func(ds *build.DaemonSetBuilder) { ds.Policy(wellknown.AtLeastOne) }, 2, 2, 0},
	} {
		t.Run(title, func(t *testing.T) {
			s := installed(t, 5, twoSteps, tc.settings)
			s.SetImage(v2)
			s.WaitHeldAt(1)
			s.WaitStill(scenario.Census{"v1": 4, "v2": 1})
			s.ExpectReached(v2, 1)
			s.Ask(v1alpha1.ActionPromote)
			s.WaitHeldAt(2)
			s.WaitCensus(scenario.Census{"v1": 2, "v2": 3})

			generation := s.Get(agent).Generation
			s.Ask(v1alpha1.ActionAbort)
			s.WaitPhase(v1alpha1.PhaseAborted, "nodes are back")
			s.WaitCensus(scenario.Census{"v1": 5})
			s.ExpectReached(v2, 3)
			if got := s.Get(agent).Generation; got != generation {
				t.Errorf("the abort raised the DaemonSet's generation to %d", got)
			}

			s.Ask(v1alpha1.ActionRetry)
			s.WaitHeldAt(1)
			s.WaitCensus(scenario.Census{"v1": 4, "v2": 1})
			s.Ask(v1alpha1.ActionPromoteFull)
			s.WaitComplete()
			s.WaitCensus(scenario.Census{"v2": 5})
			if got := s.Watch.Figures(); got.MostRunning > tc.pods || got.MostDoubled > tc.doubled || got.MostUnavailable > tc.uncovered {
				t.Errorf("figures = %+v, want at most %d pods a node, %d nodes doubled and %d uncovered", got, tc.pods, tc.doubled, tc.uncovered)
			}
		})
	}
}

func TestTimedPauseRunsFromAvailability(t *testing.T) {
	s := installed(t, 3, "canary: {steps: [{nodes: 1, pause: {duration: 3s}}]}")
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(v2).Behave(kubelet.Behavior{Start: 2 * time.Second}) })
	s.WaitComplete()

	// Stored times are cut to seconds, which cannot shorten a pause of whole seconds.
	var ready, second time.Time
	var canary string
	for _, event := range s.Watch.Events() {
		switch {
		case scenario.ImageOf(event.Pod) != v2:
		case canary == "":
			canary = event.Node
		case event.Node != canary && second.IsZero():
			second = event.Pod.CreationTimestamp.Time
		case ready.IsZero() && podwatch.Ready(event.Pod):
			ready = scenario.ReadySince(event.Pod)
		}
	}
	if ready.IsZero() || second.Sub(ready) < 3*time.Second {
		t.Errorf("the canary was Ready at %s, and the second node started at %s", ready, second)
	}
}

func TestCanariesArePreferredHealthyAndSpread(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	zoneOf := map[string]string{}
	var staging []string
	for _, zone := range []string{"a", "a", "a", "b", "b", "c"} {
		node := s.AddNode(func(n *build.NodeBuilder) { n.Label("tier", "staging").Label("zone", zone) })
		zoneOf[node], staging = zone, append(staging, node)
	}
	s.InstallStaged("canary: {preferNodes: {matchLabels: {tier: staging}}, spreadBy: zone, steps: [{nodes: 3, pause: {}}]}")
	s.Kubelets.SetNode(staging[0], scenario.NeverReady)
	s.Eventually("the unready pod to be counted", func() error {
		if got := s.RolloutStatus().Nodes.Available; got != 8 {
			return fmt.Errorf("%d are available", got)
		}
		return nil
	})

	s.SetImage(v2)
	s.WaitHeldAt(1)
	var zones []string
	for _, node := range s.NodesWith(v2) {
		zones = append(zones, zoneOf[node])
	}
	if diff := cmp.Diff([]string{"a", "b", "c"}, zones); diff != "" {
		t.Errorf("zones of the canaries (-want +got):\n%s", diff)
	}
}

func TestHeldStepReplacesPodsWithTheirOwnRevision(t *testing.T) {
	s := installed(t, 4, oneCanary)
	stable := s.Pods(agent)[0].Labels
	s.SetImage(v2)
	s.WaitHeldAt(1)

	s.Kubelets.SetPod(s.PodsOn(agent, s.NodesWith(v1)[0])[0], kubelet.Behavior{Fault: kubelet.Evicted})
	s.DeletePod(s.PodsOn(agent, s.NodesWith(v1)[1])[0].Name)
	s.AddNode()
	s.WaitCensus(scenario.Census{"v1": 4, "v2": 1})
	canary := s.PodsOn(agent, s.NodesWith(v2)[0])[0]
	s.Kubelets.SetPod(canary, kubelet.Behavior{Stop: time.Second})
	s.DeletePod(canary.Name)
	s.WaitStill(scenario.Census{"v1": 4, "v2": 1})
	s.ExpectReached(v2, 1)
	for _, pod := range s.Pods(agent) {
		if diff := cmp.Diff(stable, pod.Labels); scenario.ImageOf(pod) == v1 && diff != "" {
			t.Errorf("labels of %s (-stable +got):\n%s", pod.Name, diff)
		}
	}
}

func TestShareFollowsAnAutoscaler(t *testing.T) {
	s := installed(t, 8, "canary: {steps: [{nodes: 25%, pause: {}}]}")
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.AddNodes(8)
	s.WaitStill(scenario.Census{"v1": 12, "v2": 4})
	s.ExpectReached(v2, 4)

	// Half of the nodes leave, with all canaries but one.
	for _, node := range slices.Concat(s.NodesWith(v1)[:5], s.NodesWith(v2)[:3]) {
		left := s.PodsOn(agent, node)
		s.DeleteNode(node)
		for _, pod := range left {
			s.Kubectl("delete", "pod", pod.Name, "--force", "--ignore-not-found")
		}
	}
	s.WaitStill(scenario.Census{"v1": 6, "v2": 2})
	s.WaitHeldAt(1)
}

func TestCanaryOnANodeThatGoesDownHoldsItsPlace(t *testing.T) {
	s := installed(t, 4, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	canary := s.NodesWith(v2)[0]
	s.TakeDown(canary)
	s.WaitPhase(v1alpha1.PhaseProgressing, "0 of 1")
	s.Ask(v1alpha1.ActionPromote)
	s.WaitStill(scenario.Census{"v1": 3, "v2:unready": 1})
	s.ExpectReached(v2, 1)
	s.BringUp(canary)
	s.WaitComplete()
}

func TestNewTemplateStartsOverAndUndoSkipsTheSteps(t *testing.T) {
	s := installed(t, 6, twoSteps)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.Ask(v1alpha1.ActionPromote)
	s.WaitHeldAt(2)

	s.SetImage(v3)
	s.WaitHeldAt(1)
	s.WaitStill(scenario.Census{"v1": 5, "v3": 1})
	s.ExpectReached(v3, 1)

	s.Kubectl("rollout", "undo", "daemonset", agent, "--to-revision=1")
	s.WaitComplete()
	s.WaitCensus(scenario.Census{"v1": 6})

	// A second release of a template inherits nothing from the first.
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.WaitStill(scenario.Census{"v1": 5, "v2": 1})
}

func TestOnlyNodeCanStillBeAborted(t *testing.T) {
	s := installed(t, 1, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.WaitStill(scenario.Census{"v2": 1})
	s.Ask(v1alpha1.ActionAbort)
	s.WaitCensus(scenario.Census{"v1": 1})
}

func TestTemplateThatMatchesNoNodeRemovesNoPod(t *testing.T) {
	s := installed(t, 3, "canary: {steps: [{nodes: 1}]}")
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(v2).NodeSelector("mistyped", "label") })
	s.WaitPhase(v1alpha1.PhaseHeld, "no live node")
	s.WaitStill(scenario.Census{"v1": 3})
}

func TestPausedDaemonSetHoldsTheSteps(t *testing.T) {
	s := installed(t, 3, "canary: {steps: [{nodes: 1}]}")
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(v2).Annotate(wellknown.AnnotationPaused, "true") })
	s.WaitPhase(v1alpha1.PhaseHeld, "by the DaemonSet")
	s.WaitStill(scenario.Census{"v1": 3})
	s.Annotate(wellknown.AnnotationPaused, "")
	s.WaitComplete()
}

func TestDeletingTheRolloutLetsTheTemplateRoll(t *testing.T) {
	s := installed(t, 5, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.DeleteRollout()
	s.WaitCensus(scenario.Census{"v2": 5})
	s.ExpectBudgetKept(wellknown.BestEffort, 2)
}

func TestHoldIsNoFailureToDeployTools(t *testing.T) {
	const deadline = 10 * time.Second
	s := installed(t, 3, oneCanary)
	s.WaitVerdict(kstatus.CurrentStatus, scenario.DaemonRollouts, scenario.DaemonSets)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.Annotate(wellknown.AnnotationProgressDeadline, deadline.String())
	s.Consistently("a hold past the deadline", deadline+scenario.Quiet, s.Has(scenario.Census{"v1": 2, "v2": 1}))
	s.WaitVerdict(kstatus.InProgressStatus, scenario.DaemonRollouts, scenario.DaemonSets)
	s.Ask(v1alpha1.ActionAbort)
	s.WaitVerdict(kstatus.FailedStatus, scenario.DaemonRollouts, scenario.DaemonSets)
	s.SetImage(v1)
	s.WaitVerdict(kstatus.CurrentStatus, scenario.DaemonRollouts, scenario.DaemonSets)
}

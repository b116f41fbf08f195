package upgrade

import (
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// The second step, so that a release that starts over is told from one that goes on.
var heldCanary = situation{
	name: "held-canary",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 4)
		s.InstallStaged("canary: {steps: [{nodes: 1, pause: {}}, {nodes: 2, pause: {duration: 1h}}]}")
		s.SetImage(v2)
		s.WaitHeldAt(1)
		s.Ask(v1alpha1.ActionPromote)
		s.WaitHeldAt(2)
	},
	pods: scenario.Census{"v1": 2, "v2": 2},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.WaitNode(s.AddNode(), "v1")
		s.expectSameRelease(v1alpha1.PhaseHeld)

		s.Ask(v1alpha1.ActionPromote)
		s.WaitComplete()
		s.WaitFinished(v2)
		scenario.Expect(s.T, "writes for one new node and three old pods", scenario.Writes{Creates: 4, Deletes: 3}, scenario.WritesOf(s.Watch))
		s.ExpectBudgetKept(wellknown.BestEffort, 2)
	},
}

// No pod of the stable revision is left, so only its mark shows the way back.
var canaryOnEveryNode = situation{
	name: "full-canary",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 2)
		s.InstallStaged("canary: {steps: [{nodes: 100%, pause: {}}]}")
		s.SetImage(v2)
		s.WaitHeldAt(1)
	},
	pods: scenario.Census{"v2": 2},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.Ask(v1alpha1.ActionAbort)
		s.WaitAborted(v1alpha1.AbortRequested)
		s.WaitStill(scenario.Census{"v1": 2})
	},
}

var abortedCanary = situation{
	name: "aborted-canary",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 3)
		s.InstallStaged("canary: {steps: [{nodes: 1, pause: {}}]}")
		s.Release(v2, kubelet.Behavior{Fault: kubelet.CrashLoop})
		s.WaitAborted(v1alpha1.AbortRestarts)
	},
	pods: scenario.Census{"v1": 3},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.AddNode()
		s.expectSameRelease(v1alpha1.PhaseAborted)
		s.WaitStill(scenario.Census{"v1": 4})
		s.WaitConditionReason(wellknown.ConditionStalled, true, wellknown.ReasonAborted)
		s.ExpectReached(v2, 0)

		s.Heal(s.Nodes...)
		s.Ask(v1alpha1.ActionRetry)
		s.WaitHeldAt(1)
		s.WaitCensus(scenario.Census{"v1": 3, "v2": 1})
		s.Ask(v1alpha1.ActionPromote)
		s.WaitComplete()
		s.WaitFinished(v2)
	},
}

// expectSameRelease checks that the release has kept its phase, its step, its times and
// its abort. Call it after adding a node: that the status counts it shows the new manager's hand.
func (s *upgraded) expectSameRelease(phase v1alpha1.Phase) {
	s.T.Helper()
	var stored v1alpha1.DaemonRollout
	const refuseUnknownFields = true
	s.Must(runtime.DefaultUnstructuredConverter.FromUnstructuredWithValidation(s.stored.Objects("DaemonRollout")[0].Object, &stored, refuseUnknownFields))
	s.Eventually("the new node to be counted", func() error { return scenario.Diff(len(s.Nodes), int(s.RolloutStatus().Nodes.Eligible)) })
	status := s.WaitPhase(phase, "")
	scenario.Expect(s.T, "the release", stored.Status.Release, status.Release)
	scenario.Expect(s.T, "the stable revision", stored.Status.StableRevision, status.StableRevision)
}

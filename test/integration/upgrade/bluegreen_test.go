package upgrade

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func preview(s *scenario.Scenario, scaleDownDelay string) {
	s.T.Helper()
	addNodes(s, 2)
	s.InstallStaged("blueGreen: {activeService: active, previewService: preview, scaleDownDelay: " + scaleDownDelay + "}")
	s.SetImage(v2)
	s.WaitPhase(v1alpha1.PhaseHeld, "preview")
}

var blueGreenPreview = situation{
	name:    "blue-green-preview",
	arrange: func(s *scenario.Scenario) { preview(s, "2s") },
	pods:    scenario.Census{"v1 v2": 2},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.WaitNode(s.AddNode(), "v1 v2")
		s.expectSameRelease(v1alpha1.PhaseHeld)
		s.expectSamePins()

		s.Ask(v1alpha1.ActionPromote)
		s.WaitComplete()
		s.WaitServicesRestored()
		s.traffic(v1, v2)
		scenario.Expect(s.T, "writes for one new node and three old pods", scenario.Writes{Creates: 2, Deletes: 3}, scenario.WritesOf(s.Watch))
	},
}

var blueGreenSwitched = situation{
	name: "blue-green-switched",
	arrange: func(s *scenario.Scenario) {
		preview(s, "1h")
		s.Ask(v1alpha1.ActionPromote)
		s.WaitPhase(v1alpha1.PhaseProgressing, "has switched")
	},
	pods: scenario.Census{"v1 v2": 2},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.WaitNode(s.AddNode(), "v1 v2")
		s.expectSameRelease(v1alpha1.PhaseProgressing)
		s.expectSamePins()

		s.Ask(v1alpha1.ActionAbort)
		s.WaitCensus(scenario.Census{"v1": 3})
		s.WaitServicesRestored()
		s.traffic(v2, v1)
	},
}

// expectSamePins checks that both Services select the pods that they did before the upgrade.
func (s *upgraded) expectSamePins() {
	s.T.Helper()
	for _, stored := range s.stored.Objects("Service") {
		selector, _, err := unstructured.NestedStringMap(stored.Object, "spec", "selector")
		s.Must(err)
		scenario.Expect(s.T, "the selector of Service "+stored.GetName(), selector, s.Service(stored.GetName()).Spec.Selector)
	}
}

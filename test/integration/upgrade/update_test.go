package upgrade

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// The name is the lock between an old manager and a new one, so both must choose the same.
var fixedNames = situation{
	name: "fixed-names",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 2)
		s.AddNode(func(node *build.NodeBuilder) { node.With(func(node *corev1.Node) { node.Name = "short" }) })
		s.Install(s.Agent().Policy(wellknown.AtMostOne))
	},
	pods: scenario.Census{"v1": 3},
	carryOn: func(s *upgraded) {
		s.BringUp(s.Nodes...)
		s.WaitConditionReason(wellknown.ConditionPodPolicyEnforced, true, wellknown.ReasonEnforced)
		stored := s.Pods(agent)
		s.SetImage(v2)
		s.WaitFinished(v2)
		for _, old := range stored {
			scenario.Expect(s.T, "the pod's name on "+old.Spec.NodeName, old.Name, s.PodOn(old.Spec.NodeName).Name)
		}
		s.ExpectPolicyKept(wellknown.AtMostOne)
	},
}

// One node is done, one waits for its new pod, one for its old pod to stop, and two for their turn.
var deletingFirst = situation{
	name: "update-deleting",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 5)
		s.Install(s.Agent().MaxUnavailable("2").Behave(scenario.NeverStops))
		s.Release(v2, scenario.NeverReady)
		first := s.WaitCensus(scenario.Census{"v1": 3, "v1:stopping": 2})["v1:stopping"]
		s.LetStop(first[0])
		s.Kubelets.SetNode(first[1], stopsAndServes)
	},
	pods: scenario.Census{"v1": 2, "v1:stopping": 1, "v2:unready": 1, "v2": 1},
	carryOn: func(s *upgraded) {
		s.finishUpdate()
		scenario.Expect(s.T, "writes", scenario.Writes{Creates: 3, Deletes: 2}, scenario.WritesOf(s.Watch))
		s.expectAtMostUnserved(2)
	},
}

// One node is done, two have both pods, and two wait for their turn.
var surging = situation{
	name: "update-surging",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 5)
		s.Install(s.Agent().Policy(wellknown.AtLeastOne).MaxSurge("2"))
		s.Release(v2, scenario.NeverReady)
		s.Heal(s.WaitCensus(scenario.Census{"v1": 3, "v1 v2:unready": 2})["v1 v2:unready"][0])
	},
	pods: scenario.Census{"v1": 2, "v1 v2:unready": 2, "v2": 1},
	carryOn: func(s *upgraded) {
		s.finishUpdate()
		scenario.Expect(s.T, "writes", scenario.Writes{Creates: 2, Deletes: 4}, scenario.WritesOf(s.Watch))
		s.ExpectPolicyKept(wellknown.AtLeastOne)
		s.ExpectBudgetKept(wellknown.AtLeastOne, 2)
	},
}

// Only the mark on its pod says that the node went down after its turn began, and so keeps its slot.
var downInItsTurn = situation{
	name: "update-node-down",
	arrange: func(s *scenario.Scenario) {
		addNodes(s, 3)
		s.Install(s.Agent().Annotate(wellknown.AnnotationSkipDownNodes, "true"))
		s.Release(v2, scenario.NeverReady)
		s.TakeDown(s.WaitCensus(scenario.Census{"v1": 2, "v2:unready": 1})["v2:unready"][0])
		s.WaitBlocked("NodeDown")
	},
	pods: scenario.Census{"v1": 2, "v2:unready": 1},
	carryOn: func(s *upgraded) {
		s.WaitBlocked("NodeDown", s.NodesWith(v2)...)
		s.finishUpdate()
		scenario.Expect(s.T, "writes", scenario.Writes{Creates: 2, Deletes: 2}, scenario.WritesOf(s.Watch))
		s.expectAtMostUnserved(1)
	},
}

// stopsAndServes overrides both NeverStops and NeverReady.
var stopsAndServes = kubelet.Behavior{Stop: time.Millisecond, Fault: kubelet.Healthy}

func (s *upgraded) finishUpdate() {
	s.T.Helper()
	s.WaitConditionReason(wellknown.ConditionProgressing, true, wellknown.ReasonUpdating)
	for _, node := range s.Nodes {
		s.Kubelets.SetNode(node, stopsAndServes)
	}
	s.BringUp(s.Nodes...)
	s.WaitFinished(v2)
	s.WaitStable()
}

// expectAtMostUnserved replays the watch over the stored pods. Unlike ExpectBudgetKept,
// it counts the nodes that had lost their pod before the watch began.
func (s *upgraded) expectAtMostUnserved(budget int) {
	s.T.Helper()
	servingOn := map[types.UID]string{}
	see := func(pod *corev1.Pod, deleted bool) {
		if delete(servingOn, pod.UID); !deleted && podwatch.Serving(pod) {
			servingOn[pod.UID] = pod.Spec.NodeName
		}
	}
	for _, stored := range s.stored.Objects("Pod") {
		var pod corev1.Pod
		s.Must(runtime.DefaultUnstructuredConverter.FromUnstructured(stored.Object, &pod))
		see(&pod, false)
	}
	for _, event := range s.Watch.Events() {
		see(event.Pod, event.Type == watch.Deleted)
		if unserved := sets.New(s.Nodes...).Delete(slices.Collect(maps.Values(servingOn))...); len(unserved) > budget {
			s.T.Fatalf("the nodes %v were unserved at once, want at most %d", sets.List(unserved), budget)
		}
	}
}

package scenario

import (
	"maps"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
)

// ExpectPolicyKept judges every state that the pods have been in by AtMostOne or AtLeastOne.
func (s *Scenario) ExpectPolicyKept(policy wellknown.PodPolicy) {
	s.T.Helper()
	if policy == wellknown.AtMostOne {
		Expect(s.T, "most pods on a node", 1, s.Watch.Figures().MostPods)
	} else {
		s.ExpectHandOvers(0, HandOver)
	}
}

// ExpectHandOvers fails if Baton, from an event of Watch on, deleted a serving pod whose
// node had no other that had been Ready for a period. The API rounds the start of
// readiness down and the watch is late, so a slow machine cannot make this fail.
func (s *Scenario) ExpectHandOvers(from int, period time.Duration) {
	s.T.Helper()
	serving := map[types.UID]*corev1.Pod{}
	for i, e := range s.Watch.Events() {
		_, served := serving[e.Pod.UID]
		delete(serving, e.Pod.UID)
		deleted := e.Type == watch.Deleted || e.Pod.DeletionTimestamp != nil
		if !deleted && podwatch.Serving(e.Pod) {
			serving[e.Pod.UID] = e.Pod
		}
		if i < from || !served || !deleted || s.deletedByTest.Has(e.Pod.UID) {
			continue
		}
		relieved := slices.ContainsFunc(slices.Collect(maps.Values(serving)), func(other *corev1.Pod) bool {
			return other.Spec.NodeName == e.Node && e.At.Sub(ReadySince(other)) >= period
		})
		if !relieved {
			s.T.Errorf("serving pod %s was deleted before a successor had been Ready for %v", e.Pod.Name, period)
		}
	}
}

// ExpectBudgetKept fails if an update ever had more nodes under way than its budget:
// doubled ones under AtLeastOne, else unavailable ones.
func (s *Scenario) ExpectBudgetKept(policy wellknown.PodPolicy, budget int) {
	s.T.Helper()
	figures := s.Watch.Figures()
	width := figures.MostUnavailable
	if policy == wellknown.AtLeastOne {
		width = figures.MostDoubled
	}
	if width > budget {
		s.T.Errorf("%d nodes were under way at once, want at most %d: %+v", width, budget, figures)
	}
}

// ExpectReached checks how many nodes were ever given an image.
func (s *Scenario) ExpectReached(image string, want int) {
	s.T.Helper()
	nodes := sets.New[string]()
	for _, event := range s.Watch.Events() {
		if ImageOf(event.Pod) == image {
			nodes.Insert(event.Node)
		}
	}
	if len(nodes) != want {
		s.T.Errorf("%s reached %v, want %d nodes", image, sets.List(nodes), want)
	}
}

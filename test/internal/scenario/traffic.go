package scenario

import (
	"cmp"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/baton-k8s/baton/test/cluster/podwatch"
)

// RecordTraffic returns a check that replays every stored state of the pods and
// the active Service. No node may ever lack a backend, and the sets of images
// behind the Service must follow each other as given.
func (s *Scenario) RecordTraffic() func(want ...string) {
	s.T.Helper()
	pods, initial, first := s.Record(Agent), s.Pods(Agent), s.Service(ActiveService)
	nodes := len(s.Nodes)
	services, err := s.Client.CoreV1().Services(s.Namespace).Watch(s.T.Context(),
		metav1.ListOptions{FieldSelector: "metadata.name=" + ActiveService, ResourceVersion: first.ResourceVersion})
	s.Must(err)
	s.T.Cleanup(services.Stop)

	return func(want ...string) {
		s.T.Helper()
		var history []watch.Event
		for last, seen := s.Service(ActiveService).ResourceVersion, first.ResourceVersion; seen != last; {
			event := <-services.ResultChan()
			service, ok := event.Object.(*corev1.Service)
			if !ok {
				s.T.Fatalf("the Service watch ended with %v", event)
			}
			history, seen = append(history, event), service.ResourceVersion
		}
		live, pin := map[types.UID]*corev1.Pod{}, first.Spec.Selector[HashLabel]
		for _, pod := range initial {
			live[pod.UID] = pod
		}
		for _, event := range pods.Events() {
			history = append(history, watch.Event{Type: event.Type, Object: event.Pod})
		}
		// This cluster keeps all resources in one etcd, whose revisions order them.
		slices.SortStableFunc(history, func(a, b watch.Event) int { return cmp.Compare(s.etcdRevision(a), s.etcdRevision(b)) })

		var got []string
		for _, event := range history {
			switch object := event.Object.(type) {
			case *corev1.Service:
				pin = object.Spec.Selector[HashLabel]
			case *corev1.Pod:
				if live[object.UID] = object; event.Type == watch.Deleted {
					delete(live, object.UID)
				}
			}
			covered, images := backends(live, pin)
			if len(covered) < nodes {
				s.T.Fatalf("after %v, the Service selects %q and has backends only on %v", got, pin, sets.List(covered))
			}
			got = append(got, strings.Join(sets.List(images), "+"))
		}
		if got = slices.Compact(got); len(want) > 0 && !slices.Equal(got, want) {
			s.T.Errorf("traffic went to %v, want %v", got, want)
		}
	}
}

func backends(pods map[types.UID]*corev1.Pod, pin string) (nodes, images sets.Set[string]) {
	nodes, images = sets.New[string](), sets.New[string]()
	for _, pod := range pods {
		if podwatch.Serving(pod) && (pin == "" || pod.Labels[HashLabel] == pin) {
			nodes.Insert(podwatch.NodeOf(pod))
			images.Insert(ImageOf(pod))
		}
	}
	return nodes, images
}

func (s *Scenario) etcdRevision(event watch.Event) int {
	revision, err := strconv.Atoi(event.Object.(metav1.Object).GetResourceVersion())
	s.Must(err)
	return revision
}

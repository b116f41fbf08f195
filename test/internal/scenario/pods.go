package scenario

import (
	"fmt"
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/test/cluster/podwatch"
)

// HashLabel holds a revision's hash on it, on its pods, and in a pinned Service's selector.
const HashLabel = appsv1.DefaultDaemonSetUniqueLabelKey

// ImageOf returns the image of a pod's first container.
func ImageOf(pod *corev1.Pod) string { return pod.Spec.Containers[0].Image }

// ReadySince returns when a Ready pod turned Ready.
func ReadySince(pod *corev1.Pod) time.Time {
	i := slices.IndexFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodReady })
	return pod.Status.Conditions[i].LastTransitionTime.Time
}

// PodOn returns a node's only pod.
func (s *Scenario) PodOn(node string) *corev1.Pod {
	s.T.Helper()
	pods := s.PodsOn(Agent, node)
	if len(pods) != 1 {
		s.T.Fatalf("node %s has %d pods, want 1", node, len(pods))
	}
	return pods[0]
}

// NodesWith lists the nodes that have a pod of an image, sorted.
func (s *Scenario) NodesWith(image string) (nodes []string) {
	s.T.Helper()
	for _, pod := range s.Pods(Agent) {
		if ImageOf(pod) == image {
			nodes = append(nodes, podwatch.NodeOf(pod))
		}
	}
	return slices.Compact(nodes)
}

// WaitPodsOn waits until the pods are on exactly these nodes. Give the nodes
// sorted, each as often as it has pods.
func (s *Scenario) WaitPodsOn(nodes ...string) {
	s.T.Helper()
	s.Eventually("pods on exactly these nodes", func() error {
		var got []string
		for _, pod := range s.Pods(Agent) {
			got = append(got, podwatch.NodeOf(pod))
		}
		return Diff(nodes, got)
	})
}

// WaitNewPodOn waits for a node's pod of the template's image to be bound.
func (s *Scenario) WaitNewPodOn(node string) (found *corev1.Pod) {
	s.T.Helper()
	image := s.Get(Agent).Spec.Template.Spec.Containers[0].Image
	s.Eventually("a new pod on "+node, func() error {
		for _, pod := range s.PodsOn(Agent, node) {
			if ImageOf(pod) == image && pod.Spec.NodeName != "" && pod.DeletionTimestamp == nil {
				found = pod
				return nil
			}
		}
		return fmt.Errorf("no pod runs %s", image)
	})
	return found
}

// WaitServing waits until the nodes serve with an image, whatever else they have.
func (s *Scenario) WaitServing(image string, nodes ...string) {
	s.T.Helper()
	s.Eventually("nodes to serve with "+image, func() error {
		pods := s.Pods(Agent)
		for _, node := range nodes {
			if !slices.ContainsFunc(pods, func(pod *corev1.Pod) bool {
				return pod.Spec.NodeName == node && ImageOf(pod) == image && podwatch.Serving(pod)
			}) {
				return fmt.Errorf("node %s does not", node)
			}
		}
		return nil
	})
}

// WaitSuccessor waits until another pod is alone and serving on a pod's node.
func (s *Scenario) WaitSuccessor(old *corev1.Pod) *corev1.Pod {
	s.T.Helper()
	var pods []*corev1.Pod
	s.Eventually("the successor of "+old.Name, func() error {
		if pods = s.PodsOn(Agent, podwatch.NodeOf(old)); len(pods) != 1 || pods[0].UID == old.UID || !podwatch.Serving(pods[0]) {
			return fmt.Errorf("the node has %q", describe(pods))
		}
		return nil
	})
	return pods[0]
}

// Remove deletes a pod as a user would. ExpectPolicyKept does not blame Baton for it.
func (s *Scenario) Remove(pod *corev1.Pod) {
	s.T.Helper()
	s.deletedByTest.Insert(pod.UID)
	s.DeletePod(pod.Name)
}

// Evict is Remove through the eviction API.
func (s *Scenario) Evict(pod *corev1.Pod) {
	s.T.Helper()
	s.deletedByTest.Insert(pod.UID)
	s.Must(s.Client.CoreV1().Pods(s.Namespace).EvictV1(s.T.Context(), &policyv1.Eviction{ObjectMeta: metav1.ObjectMeta{Name: pod.Name}}))
}

// PatchPod applies a JSON merge patch.
func (s *Scenario) PatchPod(name, patch string) {
	s.T.Helper()
	_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(s.T.Context(), name, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.Must(err)
}

// CreatePod creates a pod in the scenario's namespace.
func (s *Scenario) CreatePod(pod *corev1.Pod) *corev1.Pod {
	s.T.Helper()
	created, err := s.Client.CoreV1().Pods(s.Namespace).Create(s.T.Context(), pod, metav1.CreateOptions{})
	s.Must(err)
	return created
}

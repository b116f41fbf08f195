package scenario

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/test/cluster/podwatch"
)

// Census counts nodes by their pods. A key lists a node's pods in order of their
// tags, such as "v1 v2:unready" or "v1:stopping". The key of an empty node is "".
// A deleted node counts for as long as it has a pod.
type Census map[string]int

// Has returns a check of the census.
func (s *Scenario) Has(want Census) func() error {
	return func() error { return want.matches(s.layout()) }
}

// WaitCensus waits for a census, and returns the nodes that each key stands for, sorted.
func (s *Scenario) WaitCensus(want Census) map[string][]string {
	s.T.Helper()
	var found layout
	s.Eventually(fmt.Sprintf("the nodes to be %#v", want), func() error {
		found = s.layout()
		return want.matches(found)
	})
	return found
}

// WaitStill waits for a census, and then sees that it lasts and that no pod is created or deleted.
func (s *Scenario) WaitStill(want Census) {
	s.T.Helper()
	s.WaitCensus(want)
	s.expectNoWritesDuring(func() { s.Consistently(fmt.Sprintf("the nodes to stay %#v", want), Quiet, s.Has(want)) })
}

// WaitNode waits until a node's pods are as a key of a Census describes them.
func (s *Scenario) WaitNode(node, want string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("node %s to have %q", node, want), func() error {
		if got := describe(s.PodsOn(Agent, node)); got != want {
			return fmt.Errorf("it has %q", got)
		}
		return nil
	})
}

// layout is a Census with the names of the nodes.
type layout map[string][]string

func (s *Scenario) layout() layout {
	pods := map[string][]*corev1.Pod{}
	for _, node := range s.Nodes {
		pods[node] = nil
	}
	for _, pod := range s.Pods(Agent) {
		node := podwatch.NodeOf(pod)
		pods[node] = append(pods[node], pod)
	}
	nodes := layout{}
	for _, node := range slices.Sorted(maps.Keys(pods)) {
		key := describe(pods[node])
		nodes[key] = append(nodes[key], node)
	}
	return nodes
}

func (c Census) matches(got layout) error {
	if !maps.EqualFunc(c, got, func(count int, nodes []string) bool { return count == len(nodes) }) {
		return fmt.Errorf("they are %q", got)
	}
	return nil
}

func describe(pods []*corev1.Pod) string {
	var words []string
	for _, pod := range pods {
		word := tagOf(ImageOf(pod))
		switch {
		case pod.DeletionTimestamp != nil:
			word += ":stopping"
		case !podwatch.Serving(pod):
			word += ":unready"
		}
		words = append(words, word)
	}
	slices.Sort(words)
	return strings.Join(words, " ")
}

func tagOf(image string) string { return strings.TrimPrefix(image, "agent:") }

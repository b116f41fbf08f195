package dropin

import (
	"fmt"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestAvailabilityComesByATimer(t *testing.T) {
	const minReady = 3
	for name, ahead := range map[string]time.Duration{"clocks agree": 0, "node clock ahead": 3 * time.Second} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			node := s.AddNode()
			s.Create(s.DaemonSet(agent).MinReadySeconds(minReady).Behave(kubelet.Behavior{Fault: kubelet.Manual}))
			s.WaitPodsOn(node)

			readySince := time.Now().Add(ahead).Truncate(time.Second)
			patch := fmt.Sprintf(`{"status":{"phase":"Running","conditions":[{"type":"Ready","status":"True","lastTransitionTime":%q}]}}`,
				readySince.Format(time.RFC3339))
			_, err := s.Client.CoreV1().Pods(s.Namespace).Patch(t.Context(), s.Pods(agent)[0].Name,
				types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
			s.Must(err)
			s.WaitCounts(scenario.Settled(1, 0))
			if ready := time.Since(readySince); ready < minReady*time.Second {
				t.Errorf("available after %s of readiness", ready)
			}
		})
	}
}

func TestCountsFollowReadiness(t *testing.T) {
	s := newScenario(t)
	nodes := s.AddNodes(2)
	s.Install(s.DaemonSet(agent))
	watch := s.Record(agent)
	s.Kubelets.SetNode(nodes[0], scenario.NeverReady)
	s.WaitCounts(scenario.Counts{Desired: 2, Current: 2, Updated: 2, Ready: 1, Available: 1, Unavailable: 1})
	s.Kubelets.SetNode(nodes[0], scenario.Normal)
	s.WaitCounts(scenario.Settled(2, 0))
	scenario.Expect(t, "writes", scenario.Writes{}, scenario.WritesOf(watch))
}

func TestGenerationIsObservedWithoutAnyNode(t *testing.T) {
	s := newScenario(t)
	s.Create(s.DaemonSet(agent))
	s.WaitCounts(scenario.Counts{})
	s.SetImage("agent:v2")
	s.WaitCounts(scenario.Counts{})
}

func TestStatusIsNotWrittenWhenNothingChanged(t *testing.T) {
	s := newScenario(t)
	node := s.AddNode()
	s.Install(s.DaemonSet(agent))
	version := s.Get(agent).ResourceVersion
	s.UpdateNode(node, func(node *build.NodeBuilder) { node.Label("unrelated", "yes") })
	s.PatchPod(s.Pods(agent)[0].Name, `{"metadata":{"annotations":{"unrelated":"yes"}}}`)
	s.Consistently("the same DaemonSet", scenario.Quiet, func() error { return scenario.Diff(version, s.Get(agent).ResourceVersion) })
}

func TestOtherWritersConditionsAreKept(t *testing.T) {
	const audited appsv1.DaemonSetConditionType = "example.com/Audited"
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	patch := fmt.Sprintf(`{"status":{"conditions":[{"type":%q,"status":"True","reason":"Passed"}]}}`, audited)
	_, err := s.Client.AppsV1().DaemonSets(s.Namespace).Patch(t.Context(), agent, types.StrategicMergePatchType, []byte(patch), metav1.PatchOptions{}, "status")
	s.Must(err)
	s.RollTo("agent:v2")
	scenario.Expect(t, "reason", "Passed", s.WaitCondition(agent, audited, corev1.ConditionTrue).Reason)
}

package cli

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// reportNotReady has the kubelets of the nodes, which go on working, say so.
func (s *scene) reportNotReady(message string, nodes ...string) {
	for _, node := range nodes {
		s.UpdateNode(node, func(node *build.NodeBuilder) {
			node.Taint(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule).With(func(n *corev1.Node) {
				n.Status.Conditions = []corev1.NodeCondition{{
					Type: corev1.NodeReady, Status: corev1.ConditionFalse, Message: message, LastTransitionTime: metav1.NewTime(time.Now().Add(-time.Minute)),
				}}
			})
		})
	}
}

// networkStarts lets the nodes' pods become Ready, and with them the nodes.
func (s *scene) networkStarts(nodes ...string) {
	s.Heal(nodes...)
	s.BringUp(nodes...)
}

func TestWaitAwaitsNodesThatAreNotReadyUntilTheFirstPodRuns(t *testing.T) {
	install := func(s *scene) {
		s.reportNotReady("", s.Nodes[:3]...)
		s.TakeDown(s.Nodes[3])
		s.Create(s.Agent().Tolerate(corev1.TaintNodeNotReady).Tolerate(corev1.TaintNodeUnreachable).Behave(scenario.NeverReady))
		early := s.start("wait agent").says("3 starting, 1 down")
		s.networkStarts(s.Nodes[0])
		early.says("1 new, 2 starting")
		late := s.start("wait agent").says("1 new, 2 starting")
		s.start("wait agent --timeout 3s").ends(70, "with 1 of 4 nodes")
		s.networkStarts(s.Nodes[1:3]...)
		for _, wait := range []*command{early, late} {
			wait.ends(0, "3 nodes updated and available; left out 1 down")
		}
	}
	underBoth(t, 4, install)
	t.Run("staged", func(t *testing.T) {
		s := underBaton(t, 4)
		s.Must(s.ApplyRollout(oneCanary))
		install(s)
	})
}

func TestAnUpdateAwaitsOnlyTheNotReadyNodesThatLackANetwork(t *testing.T) {
	underBoth(t, 3, func(s *scene) {
		s.Install(s.Agent().MaxUnavailable("3").HostNetwork().Tolerate(corev1.TaintNodeNotReady))
		s.reportNotReady("container runtime is down", s.Nodes[0])
		s.reportNotReady("container runtime network not ready: NetworkReady=false reason:NetworkPluginNotReady", s.Nodes[1])
		s.ReleaseNext(scenario.NeverReady)
		s.WaitNewPodOn(s.Nodes[0])
		s.WaitNewPodOn(s.Nodes[1])
		s.Heal(s.Nodes[2])
		wait := s.start("wait agent").says("1 new, 1 starting, 1 down")
		s.networkStarts(s.Nodes[1])
		wait.ends(0, "2 nodes updated and available; left out 1 down")
	})
}

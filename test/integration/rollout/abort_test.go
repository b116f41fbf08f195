package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const straightThrough = "canary: {steps: [{nodes: 1}]}"

func TestBadReleaseReachesOneNodeAndAFixGetsThrough(t *testing.T) {
	t.Parallel()
	for fault, want := range map[kubelet.Fault]v1alpha1.AbortReason{
		kubelet.CrashLoop:     v1alpha1.AbortRestarts,
		kubelet.ImageNotFound: v1alpha1.AbortCannotStart,
		kubelet.BadConfig:     v1alpha1.AbortCannotStart,
	} {
		t.Run(string(fault), func(t *testing.T) {
			s := installed(t, 4, straightThrough)
			s.Release(v2, kubelet.Behavior{Fault: fault})
			s.WaitAborted(want)
			s.AddNode()
			s.WaitStill(scenario.Census{"v1": 5})
			s.ExpectReached(v2, 1)
			if got := s.WaitCondition(agent, wellknown.ConditionStalled, corev1.ConditionTrue); got.Reason != string(wellknown.ReasonAborted) {
				t.Errorf("the DaemonSet is stalled for %s", got.Reason)
			}

			s.Release(v3, scenario.Healthy)
			s.WaitComplete()
		})
	}
}

func TestDeadlineAbortsAndStartsAnewOnRetry(t *testing.T) {
	s := installed(t, 1, oneCanary, func(ds *build.DaemonSetBuilder) { ds.MaxSurge("1") })
	node := s.NodesWith(v1)[0]
	s.Kubelets.SetPod(s.Pods(agent)[0], scenario.Healthy)
	s.Kubelets.SetNode(node, scenario.NeverReady)
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(v2).Annotate(wellknown.AnnotationProgressDeadline, "15s") })
	s.WaitAborted(v1alpha1.AbortProgressDeadline)
	s.WaitCensus(scenario.Census{"v1": 1})

	s.Kubelets.SetNode(node, scenario.Normal)
	s.Ask(v1alpha1.ActionRetry)
	s.WaitHeldAt(1)
}

func TestCanaryThatDiesDuringItsPauseAborts(t *testing.T) {
	s := installed(t, 3, oneCanary+", abortOn: {restarts: 1}")
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.Kubelets.SetPod(s.PodsOn(agent, s.NodesWith(v2)[0])[0], kubelet.Behavior{Fault: kubelet.Restarted})
	s.WaitAborted(v1alpha1.AbortRestarts)
	s.WaitCensus(scenario.Census{"v1": 3})
}

func TestFailureAfterTheLastStepAborts(t *testing.T) {
	s := installed(t, 4, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	last := s.NodesWith(v1)[2]
	s.Kubelets.SetPod(s.PodsOn(agent, last)[0], scenario.Healthy)
	s.Kubelets.SetNode(last, kubelet.Behavior{Fault: kubelet.CrashLoop})
	s.Ask(v1alpha1.ActionPromote)
	s.WaitAborted(v1alpha1.AbortRestarts)
	s.Kubelets.SetNode(last, scenario.Normal)
	s.WaitCensus(scenario.Census{"v1": 4})
}

package watches

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

func isClosed(signal <-chan struct{}) bool {
	select {
	case <-signal:
		return true
	default:
		return false
	}
}

func TestAPodIsAwaitedOnlyWhileItIsInTheSchedulersQueue(t *testing.T) {
	notScheduled := func(reason string) func(*corev1.Pod) {
		return func(p *corev1.Pod) {
			p.Status.Conditions = []corev1.PodCondition{{Type: corev1.PodScheduled, Status: corev1.ConditionFalse, Reason: reason}}
		}
	}
	for name, tc := range map[string]struct {
		change    func(*corev1.Pod)
		dealtWith bool
	}{
		"new":             {func(*corev1.Pod) {}, false},
		"another's bound": {func(p *corev1.Pod) { p.Name, p.Spec.NodeName = "other", "n" }, false},
		"bound":           {func(p *corev1.Pod) { p.Spec.NodeName = "n" }, true},
		"unschedulable":   {notScheduled(corev1.PodReasonUnschedulable), true},
		"gated":           {notScheduled(corev1.PodReasonSchedulingGated), true},
		"deleted":         {func(p *corev1.Pod) { p.DeletionTimestamp = new(metav1.Now()) }, true},
	} {
		pods, pod := selecting(t, "app=a")[0], &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "pod"}}
		signal, forget := pods.Scheduling.Await(pod.Name)
		tc.change(pod)
		pods.config.Inbox = inbox.New(t.Context(), clock.RealClock{}, func() {})
		pods.postChange(pods.condense(pod))
		pods.postChange(pods.condense(pod))
		if got := isClosed(signal); got != tc.dealtWith {
			t.Errorf("%s: dealt with: %t, want %t", name, got, tc.dealtWith)
		}
		if forget(); len(pods.Scheduling.awaited) > 0 {
			t.Errorf("%s: the pod is not forgotten", name)
		}
	}
}

func TestForgettingAPodLeavesALaterOneOfItsName(t *testing.T) {
	var s Scheduling
	_, forget := s.Await("pod")
	later, _ := s.Await("pod")
	forget()
	s.saw(seenPod{Pod: &plan.Pod{Name: "pod"}})
	if !isClosed(later) {
		t.Error("the later pod is still awaited")
	}
}

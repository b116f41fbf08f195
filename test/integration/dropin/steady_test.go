package dropin

import (
	"errors"
	"fmt"
	"testing"
	"time"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestEndedPodsAreReplaced(t *testing.T) {
	for _, test := range []struct {
		fault  kubelet.Fault
		reason wellknown.EventReason
		kind   string
	}{
		{kubelet.Evicted, wellknown.EventFailedDaemonPod, corev1.EventTypeWarning},
		{kubelet.Completed, wellknown.EventSucceededDaemonPod, corev1.EventTypeNormal},
	} {
		t.Run(string(test.fault), func(t *testing.T) {
			s := newScenario(t)
			s.AddNode()
			s.Install(s.DaemonSet(agent))
			watch := s.Record(agent)
			pod := s.Pods(agent)[0]
			s.WaitEventOfType(wellknown.EventSuccessfulCreate, corev1.EventTypeNormal, "Created pod: "+pod.Name)

			s.Kubelets.SetPod(pod, kubelet.Behavior{Fault: test.fault})
			s.WaitWrites(watch, scenario.Writes{Creates: 1, Deletes: 1})
			s.WaitRolledOut(agent)
			s.WaitEventOfType(test.reason, test.kind, pod.Name)
			s.WaitEventOfType(wellknown.EventSuccessfulDelete, corev1.EventTypeNormal, "Deleted pod: "+pod.Name)
		})
	}
}

func TestDeadPodHeldByAFinalizerDoesNotBlockItsSuccessor(t *testing.T) {
	s := newScenario(t)
	node := s.AddNode()
	s.Install(s.DaemonSet(agent))
	watch := s.Record(agent)
	pod := s.Pods(agent)[0]
	s.PatchPod(pod.Name, fmt.Sprintf(`{"metadata":{"finalizers":[%q]}}`, finalizer))
	s.Kubelets.SetPod(pod, kubelet.Behavior{Fault: kubelet.Evicted})
	s.WaitWrites(watch, scenario.Writes{Creates: 1, Deletes: 1})
	s.WaitPodsOn(node, node)
}

func TestTerminatingPodBlocksItsSuccessorOnlyWithoutSurge(t *testing.T) {
	for name, creates := range map[string]int{deleteFirst: 0, surge: 1} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			node := s.AddNode()
			s.Install(strategies[name](s.DaemonSet(agent), "1"))
			watch := s.Record(agent)
			s.Freeze(node)
			s.DeletePod(s.Pods(agent)[0].Name)
			s.WaitWrites(watch, scenario.Writes{Creates: creates, Deletes: 1})

			s.BringUp(node)
			s.WaitWrites(watch, scenario.Writes{Creates: 1, Deletes: 1})
			s.WaitRolledOut(agent)
		})
	}
}

func TestOfDuplicatesTheBoundAndOldestStays(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	watch := s.Record(agent)
	original := s.Pods(agent)[0]
	// Creation times are whole seconds, and the twins' names would win a tie.
	time.Sleep(time.Until(original.CreationTimestamp.Add(time.Second)))
	createTwin(s, original, "a-bound", func(*corev1.Pod) {})
	createTwin(s, original, "a-unbound", func(pod *corev1.Pod) { pod.Spec.NodeName, pod.Spec.SchedulerName = "", "none" })
	s.WaitWrites(watch, scenario.Writes{Creates: 2, Deletes: 2})
	s.WaitRolledOut(agent)
	scenario.Expect(t, "the pod left", original.Name, s.Pods(agent)[0].Name)
}

func TestRefusedCreatesAreNotHammered(t *testing.T) {
	const nodes = 40
	s := newScenario(t)
	s.AddNodes(nodes)
	ds := s.DaemonSet(agent)
	lift := s.Deny(admissionv1.Create, "pods", func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: ds.Object().Spec.Template.Spec}
		_, err := s.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	refusals := func() int {
		return int(apiServerMetric(s, "apiserver_validating_admission_policy_check_total", "policy", s.Namespace))
	}
	probes := refusals()
	s.Create(ds)
	s.WaitCounts(scenario.Counts{Desired: nodes, Unavailable: nodes})
	s.WaitEventOfType(wellknown.EventFailedCreate, corev1.EventTypeWarning, scenario.Denial)
	s.Consistently("fewer attempts than half the nodes", scenario.Quiet, func() error {
		if got := refusals() - probes; got == 0 || got > nodes/2 {
			return fmt.Errorf("%d creates were refused", got)
		}
		return nil
	})
	lift()
	s.WaitCounts(scenario.Settled(nodes, 0))
}

func TestExhaustedQuotaIsReportedAndOutlasted(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(5)
	s.Kubectl("create", "quota", "pods", "--hard=pods=2")
	s.Eventually("the quota to be counted", func() error {
		quota, err := s.Client.CoreV1().ResourceQuotas(s.Namespace).Get(t.Context(), "pods", metav1.GetOptions{})
		return errors.Join(err, scenario.Diff(1, len(quota.Status.Used)))
	})
	s.Create(s.DaemonSet(agent))
	s.WaitCounts(scenario.Counts{Desired: 5, Current: 2, Updated: 2, Ready: 2, Available: 2, Unavailable: 3})
	s.WaitEventOfType(wellknown.EventFailedCreate, corev1.EventTypeWarning, "quota")
	s.Kubectl("delete", "quota", "pods")
	s.WaitCounts(scenario.Settled(5, 0))
}

func TestRefusedDeleteIsReportedAndRetried(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(2)
	s.Install(s.DaemonSet(agent))
	lift := s.Deny(admissionv1.Delete, "pods", func() error {
		return s.Client.CoreV1().Pods(s.Namespace).Delete(t.Context(), s.Pods(agent)[0].Name, metav1.DeleteOptions{DryRun: []string{metav1.DryRunAll}})
	})
	s.SetImage("agent:v2")
	s.WaitEventOfType(wellknown.EventFailedDelete, corev1.EventTypeWarning, scenario.Denial)
	lift()
	s.WaitRolledOut(agent)
}

func TestDaemonSetBeingDeletedIsLeftAlone(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent).With(func(ds *appsv1.DaemonSet) { ds.Finalizers = []string{finalizer} }))
	s.Delete(agent, metav1.DeletePropagationBackground)
	// Each kind has a watch of its own: once a later DaemonSet is served, the deletion has been seen.
	s.Create(s.DaemonSet("later"))
	s.WaitRolledOut("later")

	watch := s.Record(agent)
	s.AddNode()
	s.SetImage("agent:v2")
	s.WaitWrites(watch, scenario.Writes{})
	scenario.Expect(t, "revisions", 1, len(s.Revisions(agent)))
}

package cli

import (
	"slices"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestEveryRefusedNodeIsShownAndTolerated(t *testing.T) {
	s := underBaton(t, 2)
	s.Install(s.Agent())
	lift := s.Deny(admissionv1.Create, "pods", func() error {
		probe := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "probe"}, Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: "c", Image: scenario.V1}}}}
		_, err := s.Client.CoreV1().Pods(s.Namespace).Create(t.Context(), probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		return err
	})
	s.AddNodes(7)
	s.Eventually("all refusals", func() error { return s.statusSays("RequestRejected on 7 nodes") })
	s.start("status agent").ends(0, "! 7 blocked", scenario.Denial)
	s.start("wait agent --tolerate 10 --timeout 0").ends(0, "2 nodes updated and available; tolerated 7 bad nodes")
	s.start("wait agent --tolerate 6 --timeout 1s").ends(70)

	lift()
	s.start("wait agent").ends(0, "rolled out: 9 nodes")
	s.Eventually("the record to go", func() error {
		return scenario.Diff(false, slices.ContainsFunc(s.Revisions(agent), func(r appsv1.ControllerRevision) bool {
			return metav1.HasAnnotation(r.ObjectMeta, wellknown.AnnotationTroubles)
		}))
	})
}

func TestPodsThatLostTheirRevisionLabelsAreBlocked(t *testing.T) {
	t.Parallel()
	for name, labels := range map[string][]string{"hash": {scenario.HashLabel}, "both": {scenario.HashLabel, daemonpod.LabelGeneration}} {
		t.Run(name, func(t *testing.T) {
			s := underBaton(t, 1)
			s.Install(s.Agent().MaxUnavailable("100%"))
			s.StripPodLabels(labels...)
			s.AddNodes(6)
			s.Eventually("the cause", func() error { return s.statusSays("LabelsRemoved on 6 nodes") })
			s.start("wait agent").ends(1, "admission has changed the new pod on 6 nodes", "make admission keep the labels")
			s.start("wait agent --tolerate 6").ends(0, "tolerated 6 bad nodes")

			s.ReleaseNext(kubelet.Behavior{Fault: kubelet.ImageNotFound})
			s.Eventually("the fault", func() error { return s.statusSays("ImageNotFound on 7 nodes") })
			s.start("wait agent").ends(1, "the new pod cannot run on 7 nodes")
		})
	}
}

func TestANodeThatWasBrokenBeforeIsNotHeldAgainstTheRelease(t *testing.T) {
	s := underBaton(t, 3)
	s.Install(s.Agent().MaxSurge("1"))
	sick := s.Nodes[0]
	s.Kubelets.SetNode(sick, kubelet.Behavior{Fault: kubelet.CrashLoop})
	s.Remove(s.PodOn(sick))
	s.WaitBlocked("CrashLoop")
	s.start("wait agent").ends(1, "cannot run on 1 node")

	s.ReleaseNext(scenario.Normal)
	s.start("wait agent").ends(0, "2 nodes updated and available; left out 1 broken before the release ("+sick+")")
	s.ReleaseNext(kubelet.Behavior{Fault: kubelet.CrashLoop})
	s.start("wait agent").ends(1, "cannot run on 1 node ("+s.Nodes[1]+")")
}

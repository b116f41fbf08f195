package guarantees

import (
	"slices"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// unplaceable outlasts the time that the scheduler gets to place a surge pod.
const unplaceable = 7 * time.Second

func withFallback(ds *builder, surge, unavailable string) *builder {
	return ds.MaxSurge(surge).Annotate(wellknown.AnnotationMaxUnavailable, unavailable)
}

func resize(s *scenario.Scenario, cpu string, nodes ...string) {
	s.T.Helper()
	for _, node := range nodes {
		s.UpdateNode(node, func(n *build.NodeBuilder) { n.Capacity(corev1.ResourceCPU, cpu) })
	}
}

// createStranger creates a pod that has nothing to do with the DaemonSet.
func createStranger(s *scenario.Scenario, name, node string, change func(*builder)) {
	s.T.Helper()
	template := s.DaemonSet("stranger")
	change(template)
	pod := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name}, Spec: template.Object().Spec.Template.Spec}
	pod.Spec.NodeName = node
	s.CreatePod(pod)
}

func TestFallbackClearsAnOldPodThatIsInTheWay(t *testing.T) {
	t.Parallel()
	for name, obstacle := range map[string]func(*builder){
		"host port": func(ds *builder) { ds.HostPort(9100) },
		"port in the host's network": func(ds *builder) {
			ds.HostNetwork().Pod(func(spec *corev1.PodSpec) { spec.Containers[0].Ports = []corev1.ContainerPort{{ContainerPort: 9100}} })
		},
		"resources": func(ds *builder) { ds.CPU("5") },
		"anti-affinity": func(ds *builder) {
			ds.Pod(func(spec *corev1.PodSpec) {
				spec.Affinity = &corev1.Affinity{PodAntiAffinity: &corev1.PodAntiAffinity{
					RequiredDuringSchedulingIgnoredDuringExecution: []corev1.PodAffinityTerm{{
						TopologyKey:   corev1.LabelHostname,
						LabelSelector: &metav1.LabelSelector{MatchLabels: map[string]string{build.AppLabel: agent}},
					}},
				}}
			})
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			ds := withFallback(s.Agent(), "3", "1").Behave(scenario.SlowToStop)
			obstacle(ds)
			s.Install(ds)
			s.Release(v2, scenario.Normal)
			s.WaitFinished(v2)
			s.WaitEvent(agent, string(wellknown.EventSurgeFallback))
			scenario.Expect(s.T, "most nodes unavailable", 1, s.Watch.Figures().MostUnavailable)
		})
	}
}

func TestNodesThatFitOnePodDoNotHoldUpTheOthers(t *testing.T) {
	s := scenario.Parallel(t, shared, 10)
	tight := []string{s.Nodes[0], s.Nodes[4]}
	roomy := slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool { return slices.Contains(tight, node) })
	resize(s, "1500m", tight...)
	s.Install(s.Agent().MaxSurge("1").CPU("1"))
	s.Release(v2, scenario.Normal)
	s.WaitServing(v2, roomy...)
	s.WaitBlocked("InsufficientResources", "2 nodes", tight[0], tight[1])
	s.WaitEvent(agent, string(wellknown.EventSurgeWithdrawn))
	s.WaitServing(v1, tight...)
	scenario.Expect(s.T, "uncovered nodes without a fallback budget", nil, s.Watch.Figures().Uncovered)

	s.Annotate(wellknown.AnnotationMaxUnavailable, "10%")
	s.WaitFinished(v2)
	s.WaitUnblocked()
	figures := s.Watch.Figures()
	scenario.Expect(s.T, "uncovered nodes", tight, figures.Uncovered)
	scenario.Expect(s.T, "most nodes unavailable", 1, figures.MostUnavailable)
	scenario.Expect(s.T, "most nodes with two pods", 1, figures.MostDoubled)
}

func TestFallbackIsSpentOnlyWhereASurgeCannotWork(t *testing.T) {
	s := scenario.Parallel(t, shared, 4)
	resize(s, "1500m", s.Nodes[1])
	s.Install(withFallback(s.Agent(), "1", "100%").CPU("1"))
	s.Release(v2, scenario.Normal)
	s.WaitFinished(v2)
	scenario.Expect(s.T, "uncovered nodes", s.Nodes[1:2], s.Watch.Figures().Uncovered)
}

func TestFailedFallbackKeepsItsSlot(t *testing.T) {
	t.Parallel()
	for _, fault := range []kubelet.Fault{kubelet.Unready, kubelet.Refused} {
		t.Run(string(fault), func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			m := s.StartOwnManager()
			s.Install(withFallback(s.Agent(), "3", "1").HostPort(9100))
			s.Release(v2, kubelet.Behavior{Fault: fault})
			s.WaitCensus(scenario.Census{"v1": 2, "v2:unready": 1})
			m.Restart()
			time.Sleep(unplaceable)
			scenario.Expect(s.T, "number of uncovered nodes", 1, len(s.Watch.Figures().Uncovered))

			s.Release(v3, scenario.Normal)
			s.WaitFinished(v3)
			// For the fix, the failed node was broken before its turn and holds no slot.
			s.ExpectBudgetKept(wellknown.BestEffort, 1+1)
		})
	}
}

func TestOldPodStaysWhereRemovingItWouldNotHelp(t *testing.T) {
	t.Parallel()
	for name, tc := range map[string]struct {
		both, stranger, next func(*builder)
		cause                string
	}{
		"no room": {
			both: func(ds *builder) { ds.CPU("1") }, stranger: func(ds *builder) { ds.CPU("6") },
			next: func(ds *builder) { ds.CPU("3") }, cause: "InsufficientResources",
		},
		"no room and a port conflict": {
			both: func(ds *builder) { ds.CPU("1").HostPort(9100) }, stranger: func(ds *builder) { ds.CPU("6") },
			next: func(ds *builder) { ds.CPU("3") }, cause: "InsufficientResources",
		},
		"a stranger has the port": {
			both: func(*builder) {}, stranger: func(ds *builder) { ds.HostPort(9100) },
			next: func(ds *builder) { ds.HostPort(9100) }, cause: "PodConflict",
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 2)
			createStranger(s, "stranger", s.Nodes[0], tc.stranger)
			ds := withFallback(s.Agent(), "1", "1")
			tc.both(ds)
			s.Install(ds)
			s.Edit(func(ds *builder) { tc.next(ds.Image(v2)) })
			s.WaitNode(s.Nodes[1], "v2")
			s.WaitBlocked(tc.cause, s.Nodes[0])
			time.Sleep(scenario.Quiet)
			scenario.Expect(s.T, "the node was uncovered", false, slices.Contains(s.Watch.Figures().Uncovered, s.Nodes[0]))

			s.DeletePod("stranger")
			s.WaitFinished(v2)
			s.WaitUnblocked()
		})
	}
}

func TestSurgePodThatTheKubeletRefusesGivesUpItsSlot(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Install(s.Agent().Policy(wellknown.AtLeastOne).MaxSurge("1"))
	refusing := s.Nodes[0]
	s.Kubelets.SetPod(s.PodOn(refusing), scenario.Healthy)
	s.Kubelets.SetNode(refusing, kubelet.Behavior{Fault: kubelet.Refused})
	s.Release(v2, scenario.Normal)
	s.WaitServing(v2, s.Nodes[1:]...)
	s.WaitBlocked("InsufficientResources", refusing)

	s.Heal(refusing)
	s.WaitFinished(v2)
	s.ExpectPolicyKept(wellknown.AtLeastOne)
	s.ExpectBudgetKept(wellknown.AtLeastOne, 1)
}

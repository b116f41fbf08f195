package dropin

import (
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func requireLabel(key string, operator corev1.NodeSelectorOperator, values ...string) func(*corev1.PodSpec) {
	return func(spec *corev1.PodSpec) {
		spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{
			RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{NodeSelectorTerms: []corev1.NodeSelectorTerm{{
				MatchExpressions: []corev1.NodeSelectorRequirement{{Key: key, Operator: operator, Values: values}},
			}}},
		}}
	}
}

func TestPodCarriesTheTemplateAndIsLeftToTheScheduler(t *testing.T) {
	s := newScenario(t)
	node := s.AddNode()
	watch := s.Record(agent)
	ds := s.Create(s.DaemonSet(agent).Pod(requireLabel(corev1.LabelOSStable, corev1.NodeSelectorOpExists)).With(func(ds *appsv1.DaemonSet) {
		ds.Spec.Template.Annotations = map[string]string{"note": "kept"}
		ds.Spec.Template.Finalizers = []string{finalizer}
	}))
	s.WaitRolledOut(agent)

	created := watch.Events()[0].Pod
	scenario.Expect(t, "metadata", metav1.ObjectMeta{
		GenerateName: agent + "-",
		Namespace:    s.Namespace,
		Labels: map[string]string{
			build.AppLabel: agent, scenario.HashLabel: s.Revisions(agent)[0].Labels[scenario.HashLabel], "pod-template-generation": "1",
		},
		Annotations:     map[string]string{"note": "kept"},
		Finalizers:      []string{finalizer},
		OwnerReferences: ownedBy(ds),
	}, created.ObjectMeta, setByServer)
	scenario.Expect(t, "nodeName at creation", "", created.Spec.NodeName)
	scenario.Expect(t, "required affinity", []corev1.NodeSelectorTerm{{
		MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}},
	}}, created.Spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms)
}

func TestPodsAreNamedAfterTheirNodeUnlikeStock(t *testing.T) {
	s := newScenario(t)
	node := s.AddNode()
	s.Install(s.DaemonSet(agent))
	first := s.Pods(agent)[0].Name
	s.DeletePod(first)
	s.Eventually("a successor", func() error {
		pods := s.Pods(agent)
		return scenario.Diff(true, len(pods) == 1 && pods[0].Name != first)
	})
	for _, name := range []string{first, s.Pods(agent)[0].Name} {
		if !strings.HasPrefix(name, agent+"-"+node+"-") {
			t.Errorf("pod %s is not named after node %s", name, node)
		}
	}
}

func TestTemplateNodeNameNarrowsAndIsPassedThrough(t *testing.T) {
	s := newScenario(t)
	nodes := s.AddNodes(3)
	watch := s.Record(agent)
	s.Create(s.DaemonSet(agent).Pod(func(spec *corev1.PodSpec) { spec.NodeName = nodes[1] }))
	s.WaitCounts(scenario.Settled(1, 0))
	scenario.Expect(t, "writes", scenario.Writes{Creates: 1}, scenario.WritesOf(watch))
	scenario.Expect(t, "nodeName at creation", nodes[1], watch.Events()[0].Pod.Spec.NodeName)
}

func TestTolerationsAreAddedAndOverwriteEqualOnes(t *testing.T) {
	exists := func(name string, effect corev1.TaintEffect) corev1.Toleration {
		return corev1.Toleration{Key: "node.kubernetes.io/" + name, Operator: corev1.TolerationOpExists, Effect: effect}
	}
	always := []corev1.Toleration{
		exists("not-ready", corev1.TaintEffectNoExecute), exists("unreachable", corev1.TaintEffectNoExecute),
		exists("disk-pressure", corev1.TaintEffectNoSchedule), exists("memory-pressure", corev1.TaintEffectNoSchedule),
		exists("pid-pressure", corev1.TaintEffectNoSchedule), exists("unschedulable", corev1.TaintEffectNoSchedule),
	}
	brief := always[0]
	brief.TolerationSeconds = ptr.To[int64](5)

	s := newScenario(t)
	s.AddNode()
	s.Create(s.DaemonSet("plain").Pod(func(spec *corev1.PodSpec) { spec.Tolerations = []corev1.Toleration{brief} }))
	s.Create(s.DaemonSet("host").HostNetwork())
	for name, want := range map[string][]corev1.Toleration{
		"plain": always,
		"host":  append(slices.Clone(always), exists("network-unavailable", corev1.TaintEffectNoSchedule)),
	} {
		s.WaitRolledOut(name)
		scenario.Expect(t, name, want, s.Pods(name)[0].Spec.Tolerations, cmpopts.SortSlices(func(a, b corev1.Toleration) bool { return a.Key < b.Key }))
	}
}

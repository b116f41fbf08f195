package dropin

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp/cmpopts"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

var setByServer = cmpopts.IgnoreFields(metav1.ObjectMeta{}, "Name", "UID", "ResourceVersion", "Generation", "CreationTimestamp", "ManagedFields")

func labelled(key, value string) func(*build.NodeBuilder) {
	return func(node *build.NodeBuilder) { node.Label(key, value) }
}

var differentialNodes = []func(*build.NodeBuilder){
	labelled("zone", "a"),
	labelled("zone", "b"),
	labelled("cores", "16"),
	tainted("gpu", corev1.TaintEffectNoSchedule),
	tainted("gpu", corev1.TaintEffectNoExecute),
	tainted("gpu", corev1.TaintEffectPreferNoSchedule),
	tainted(corev1.TaintNodeNetworkUnavailable, corev1.TaintEffectNoSchedule),
	tainted(corev1.TaintNodeDiskPressure, corev1.TaintEffectNoSchedule),
	tainted(corev1.TaintNodeNotReady, corev1.TaintEffectNoSchedule),
	tainted(corev1.TaintNodeUnreachable, corev1.TaintEffectNoExecute),
}

var differentialDaemonSets = map[string]func(*build.DaemonSetBuilder){
	"plain":        func(ds *build.DaemonSetBuilder) { ds.MaxUnavailable("100%") },
	"on-delete":    func(ds *build.DaemonSetBuilder) { ds.NodeSelector("zone", "a").OnDelete() },
	"nowhere":      func(ds *build.DaemonSetBuilder) { ds.NodeSelector("zone", "none") },
	"not-in":       func(ds *build.DaemonSetBuilder) { ds.Pod(requireLabel("zone", corev1.NodeSelectorOpNotIn, "a")) },
	"greater":      func(ds *build.DaemonSetBuilder) { ds.Pod(requireLabel("cores", corev1.NodeSelectorOpGt, "8")) },
	"everywhere":   func(ds *build.DaemonSetBuilder) { ds.Tolerate("") },
	"host-network": func(ds *build.DaemonSetBuilder) { ds.HostNetwork().HostPort(9100).MaxUnavailable("50%") },
	"node-name": func(ds *build.DaemonSetBuilder) {
		ds.With(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.NodeName = ds.Namespace + "-n003" })
	},
	"one-effect": func(ds *build.DaemonSetBuilder) {
		ds.Pod(func(spec *corev1.PodSpec) {
			spec.Tolerations = []corev1.Toleration{
				{Key: "gpu", Operator: corev1.TolerationOpEqual, Effect: corev1.TaintEffectNoSchedule},
				{Key: corev1.TaintNodeUnreachable, Operator: corev1.TolerationOpExists, Effect: corev1.TaintEffectNoExecute, TolerationSeconds: ptr.To[int64](9)},
			}
		})
	},
	"rich": func(ds *build.DaemonSetBuilder) {
		ds.CPU("0.10").Annotate(changeCause, "<a> & é").Pod(requireLabel("zone", corev1.NodeSelectorOpExists)).With(func(ds *appsv1.DaemonSet) {
			template := &ds.Spec.Template
			template.Labels["tier"] = "node"
			template.Annotations = map[string]string{"note": "<a> & \"é\"\u2028"}
			template.Spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: ptr.To[int64](2_000_000_000)}
			template.Spec.Containers[0].Env = []corev1.EnvVar{{Name: "NODE", ValueFrom: &corev1.EnvVarSource{FieldRef: &corev1.ObjectFieldSelector{FieldPath: "spec.nodeName"}}}}
			template.Spec.Volumes = []corev1.Volume{{Name: "scratch", VolumeSource: corev1.VolumeSource{EmptyDir: &corev1.EmptyDirVolumeSource{}}}}
			template.Spec.Affinity.NodeAffinity.PreferredDuringSchedulingIgnoredDuringExecution = []corev1.PreferredSchedulingTerm{{
				Weight: 1, Preference: corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{{Key: "cores", Operator: corev1.NodeSelectorOpExists}}},
			}}
		})
	},
}

// outcome is what a controller has made of one DaemonSet, with hashes replaced by
// the number of their revision.
type outcome struct {
	Pods      map[string][]corev1.Pod
	Revisions []appsv1.ControllerRevision
	Status    appsv1.DaemonSetStatus
}

func outcomeOf(s *scenario.Scenario, name string) outcome {
	ds := s.Get(name)
	result := outcome{Pods: map[string][]corev1.Pod{}, Revisions: s.Revisions(name), Status: ds.Status}
	result.Status.Conditions = slices.DeleteFunc(ds.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return wellknown.IsCondition(c.Type) })

	numbers := map[string]string{}
	for i, revision := range result.Revisions {
		numbers[revision.Labels[scenario.HashLabel]] = fmt.Sprint("revision ", i+1)
	}
	neutral := func(meta *metav1.ObjectMeta) {
		meta.Labels[scenario.HashLabel] = numbers[meta.Labels[scenario.HashLabel]]
		maps.DeleteFunc(meta.Annotations, func(key, _ string) bool { return strings.HasPrefix(key, wellknown.Prefix) })
		for i, owner := range meta.OwnerReferences {
			if owner.UID == ds.UID {
				meta.OwnerReferences[i].UID = "the DaemonSet's"
			}
		}
	}
	for i := range result.Revisions {
		neutral(&result.Revisions[i].ObjectMeta)
	}
	for _, pod := range s.Pods(name) {
		neutral(&pod.ObjectMeta)
		node := podwatch.NodeOf(pod)
		result.Pods[node] = append(result.Pods[node], corev1.Pod{ObjectMeta: pod.ObjectMeta, Spec: pod.Spec})
	}
	return result
}

func TestSameObjectsGiveTheSameOutcomeAsStock(t *testing.T) {
	t.Parallel()
	subject := scenario.New(t, shared, 0)
	reference := scenario.In(t, cluster.New(t, cluster.Options{Stock: true}).NamedSandbox(t, subject.Namespace))

	for _, step := range []struct {
		name string
		do   func(*scenario.Scenario)
	}{
		{"creation", func(s *scenario.Scenario) {
			for _, change := range differentialNodes {
				s.AddNode(change)
			}
			for name, change := range differentialDaemonSets {
				// The token's volume would get a random name.
				ds := s.DaemonSet(name).MaxSurge("50%").Pod(func(spec *corev1.PodSpec) { spec.AutomountServiceAccountToken = ptr.To(false) })
				change(ds)
				s.Create(ds)
			}
		}},
		{"node changes", func(s *scenario.Scenario) {
			s.UpdateNode(s.Namespace+"-n002", tainted("drain", corev1.TaintEffectNoSchedule))
			s.UpdateNode(s.Namespace+"-n006", tainted("drain", corev1.TaintEffectNoExecute))
			s.UpdateNode(s.Namespace+"-n003", labelled("zone", "a"))
			s.UpdateNode(s.Namespace+"-n004", func(node *build.NodeBuilder) { node.Untaint("gpu") })
		}},
		{"an update", func(s *scenario.Scenario) {
			for name := range differentialDaemonSets {
				s.Update(name, func(ds *build.DaemonSetBuilder) { ds.Image("agent:v2") })
			}
		}},
	} {
		step.do(reference)
		step.do(subject)
		// A last node shows that both controllers have seen all changes before it.
		for _, s := range []*scenario.Scenario{reference, subject} {
			node := s.AddNode(tainted("sentinel", corev1.TaintEffectNoSchedule))
			s.Eventually("a pod on the last node", func() error { return scenario.Diff(1, len(s.PodsOn("everywhere", node))) })
		}
		for name := range differentialDaemonSets {
			reference.WaitStatus(name, "stock to settle", func(status appsv1.DaemonSetStatus) bool {
				return status.NumberAvailable == status.DesiredNumberScheduled &&
					(status.UpdatedNumberScheduled == status.DesiredNumberScheduled || name == "on-delete")
			})
		}
		subject.Eventually("the same outcome as under stock after "+step.name, func() error {
			for name := range differentialDaemonSets {
				if err := scenario.Diff(outcomeOf(reference, name), outcomeOf(subject, name), setByServer, cmpopts.EquateEmpty()); err != nil {
					return fmt.Errorf("DaemonSet %s %w", name, err)
				}
			}
			return nil
		})
	}
}

package daemonpod

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"sigs.k8s.io/yaml"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/revision"
)

func builderOf(t *testing.T, templateYAML string) *Builder {
	t.Helper()
	data, err := yaml.YAMLToJSON([]byte(templateYAML))
	if err != nil {
		t.Fatal(err)
	}
	template, err := podtemplate.FromJSON(data)
	if err != nil {
		t.Fatal(err)
	}
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "agent", UID: "u"}}
	return NewBuilder(ds, &revision.Revision{Hash: "h", Generation: 3, Template: template})
}

func podOf(t *testing.T, text string) *corev1.Pod {
	t.Helper()
	pod := &corev1.Pod{}
	if err := yaml.UnmarshalStrict([]byte(text), pod); err != nil {
		t.Fatal(err)
	}
	return pod
}

const richTemplate = `
metadata:
  name: ignored
  labels: {app: agent}
  annotations: {note: kept, baton.dev/turn: delete-first}
  finalizers: [example.com/hold]
spec:
  future: inSpec
  containers: [{name: c, future: inContainer}]
  tolerations:
  - {key: own, operator: Exists, future: inToleration}
  - {key: node.kubernetes.io/not-ready, operator: Exists, effect: NoExecute, tolerationSeconds: 5}
  affinity:
    nodeAffinity:
      future: inAffinity
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchExpressions: [{key: zone, operator: Exists}]}]
`

func TestPodIsTheTemplatePinnedToItsNode(t *testing.T) {
	b := builderOf(t, richTemplate)
	before := b.template.Spec.DeepCopy()
	want := podOf(t, `
metadata:
  name: p
  generateName: agent-
  namespace: ns
  labels: {app: agent, controller-revision-hash: h, pod-template-generation: "3"}
  annotations: {note: kept, baton.dev/turn: surge}
  finalizers: [example.com/hold]
  ownerReferences: [{apiVersion: apps/v1, kind: DaemonSet, name: agent, uid: u, controller: true, blockOwnerDeletion: true}]
spec:
  containers: [{name: c}]
  affinity:
    nodeAffinity:
      preferredDuringSchedulingIgnoredDuringExecution: [{weight: 1, preference: {}}]
      requiredDuringSchedulingIgnoredDuringExecution:
        nodeSelectorTerms: [{matchFields: [{key: metadata.name, operator: In, values: [n1]}]}]
`)
	want.Spec.Tolerations = eligibility.Tolerations(&before.Spec)
	marked, unmarked := b.pod("n1", "p", Marks{Turn: "surge"}), b.pod("n2", "q", Marks{})
	if diff := cmp.Diff(want, marked) + cmp.Diff(map[string]string{"note": "kept"}, unmarked.Annotations) + cmp.Diff(before, b.template.Spec); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestUnknownFieldsReachAnOtherwiseEqualPod(t *testing.T) {
	for template, futures := range map[string][]string{
		richTemplate: {"inSpec", "inContainer", "inToleration", "inAffinity"},
		`spec: {future: alone, containers: [{name: c}]}`: {"alone"},
	} {
		b := builderOf(t, template)
		want := b.pod("n1", "p", Marks{Turn: "surge"})
		body, err := b.withUnknownFields(want)
		if err != nil {
			t.Fatal(err)
		}
		got := &corev1.Pod{}
		if err := json.Unmarshal(body, got); err != nil {
			t.Fatal(err)
		}
		want.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("(-want +got):\n%s", diff)
		}
		for _, value := range futures {
			if !strings.Contains(string(body), `"future":"`+value+`"`) {
				t.Errorf("%s is missing from %s", value, body)
			}
		}
	}
}

func TestNodeOf(t *testing.T) {
	requiring := func(field string) string {
		return `affinity: {nodeAffinity: {requiredDuringSchedulingIgnoredDuringExecution: {nodeSelectorTerms: [{matchFields: [` + field + `]}]}}}`
	}
	pinned := requiring(`{key: metadata.name, operator: In, values: [n1]}`)
	for spec, want := range map[string]string{
		``:                             "",
		`affinity: {nodeAffinity: {}}`: "",
		pinned:                         "n1",
		`nodeName: n2, ` + pinned:      "n2",
		requiring(`{key: metadata.name, operator: NotIn, values: [n1]}`):  "",
		requiring(`{key: metadata.name, operator: In, values: [n1, n2]}`): "",
	} {
		if got := NodeOf(podOf(t, "spec: {"+spec+"}")); got != want {
			t.Errorf("%s: got %q, want %q", spec, got, want)
		}
	}
}

func TestFits(t *testing.T) {
	node := &corev1.Node{Status: corev1.NodeStatus{Allocatable: corev1.ResourceList{
		"cpu": resource.MustParse("2"), "memory": resource.MustParse("1Gi"), "pods": resource.MustParse("3"),
	}}}
	asking := func(resources string) string { return `spec: {containers: [{resources: {` + resources + `}}]}` }
	one, two := asking(`requests: {cpu: 1}`), asking(`requests: {cpu: 2}`)
	tests := map[string]struct {
		template string
		others   []string
		want     bool
	}{
		"exactly":                         {one, []string{one}, true},
		"one millicore over":              {asking(`requests: {cpu: 1001m}`), []string{one}, false},
		"a limit stands in":               {asking(`limits: {cpu: 2}`), []string{one}, false},
		"a request beats the limit":       {asking(`requests: {cpu: 1}, limits: {cpu: 8}`), []string{one}, true},
		"a pod-level limit stands in":     {`spec: {resources: {limits: {cpu: 2}}}`, []string{one}, false},
		"a resource the node lacks":       {asking(`limits: {example.com/gpu: 1}`), nil, false},
		"nothing asked of what is short":  {asking(`requests: {cpu: 0, memory: 1Mi}`), []string{two, two}, true},
		"too many pods":                   {`{}`, []string{`{}`, `{}`, `{}`}, false},
		"a finished pod holds nothing":    {two, []string{two + "\nstatus: {phase: Failed}"}, true},
		"an init container does not add":  {`spec: {initContainers: [{resources: {limits: {cpu: 2}}}], containers: [{resources: {limits: {cpu: 1}}}]}`, nil, true},
		"a sidecar adds to the container": {`spec: {initContainers: [{restartPolicy: Always, resources: {limits: {cpu: 2}}}], containers: [{resources: {limits: {cpu: 1}}}]}`, nil, false},
	}
	for name, tt := range tests {
		var others []*corev1.Pod
		for _, other := range tt.others {
			others = append(others, podOf(t, other))
		}
		if got := builderOf(t, tt.template).Fits(node, others); got != tt.want {
			t.Errorf("%s: got %t, want %t", name, got, tt.want)
		}
	}
}

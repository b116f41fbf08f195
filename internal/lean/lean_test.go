package lean

import (
	"bytes"
	"math/rand"
	"net/http"
	"net/http/httptest"
	"reflect"
	"slices"
	"strconv"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/apitesting/fuzzer"
	metafuzzer "k8s.io/apimachinery/pkg/apis/meta/fuzzer"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/runtime/serializer/protobuf"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

const manager = "kube-controller-manager"

var wire = protobuf.NewSerializer(scheme.Scheme, scheme.Scheme)

func encode(t testing.TB, object runtime.Object) []byte {
	t.Helper()
	data, err := runtime.Encode(scheme.Codecs.EncoderForVersion(wire, corev1.SchemeGroupVersion), object)
	if err != nil {
		t.Fatal(err)
	}
	return data
}

// decodeBoth returns an object as the ordinary decoder reads it, and as the lean one does.
func decodeBoth[O runtime.Object](t *testing.T, object O) (whole, lean O) {
	t.Helper()
	read := func(d runtime.Decoder) O {
		got, err := runtime.Decode(d, encode(t, object))
		if err != nil {
			t.Fatal(err)
		}
		return got.(O)
	}
	return read(wire), read(decoder{wire, kinds([]string{"k3s", manager})})
}

func random[O any](seed int64) *O {
	var object O
	fuzzer.FuzzerFor(metafuzzer.Funcs, rand.NewSource(seed), scheme.Codecs).NilChance(0.2).NumElements(1, 2).Fill(&object)
	return &object
}

func TestPodsLoseNothingThatDecisionsRead(t *testing.T) {
	phases := []corev1.PodPhase{corev1.PodPending, corev1.PodRunning, corev1.PodFailed}
	for seed := range int64(60) {
		list := &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "more"}, Items: []corev1.Pod{*random[corev1.Pod](seed)}}
		pod := &list.Items[0]
		pod.Status.Phase = phases[seed%3]
		pod.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: "kubelet"}, {Manager: manager, Operation: "Update"}, {Manager: "k3s"}, {Manager: manager + "-2"}}
		whole, lean := decodeBoth(t, list)
		if diff := cmp.Diff(plan.PodFrom(&whole.Items[0]), plan.PodFrom(&lean.Items[0]), cmp.Exporter(func(reflect.Type) bool { return true })); diff != "" {
			t.Fatalf("seed %d: condensed pod (-whole +lean):\n%s", seed, diff)
		}

		want := &whole.Items[0]
		want.ManagedFields = want.ManagedFields[1:3]
		want.Spec = corev1.PodSpec{NodeName: want.Spec.NodeName, Affinity: want.Spec.Affinity, SchedulingGates: want.Spec.SchedulingGates}
		for _, statuses := range [][]corev1.ContainerStatus{want.Status.InitContainerStatuses, want.Status.ContainerStatuses} {
			for i, s := range statuses {
				statuses[i] = corev1.ContainerStatus{Name: s.Name, State: s.State, LastTerminationState: s.LastTerminationState, Ready: s.Ready, RestartCount: s.RestartCount}
			}
		}
		if diff := cmp.Diff(whole, lean); diff != "" {
			t.Fatalf("seed %d: list (-want +got):\n%s", seed, diff)
		}
	}
}

func TestNodesLoseNothingThatDecisionsRead(t *testing.T) {
	for seed := range int64(60) {
		node := random[corev1.Node](seed)
		node.ManagedFields = []metav1.ManagedFieldsEntry{{Manager: manager}}
		whole, lean := decodeBoth(t, node)
		if !eligibility.NodeFrom(whole).Equal(eligibility.NodeFrom(lean)) {
			t.Fatalf("seed %d: the condensed nodes differ", seed)
		}
		whole.ManagedFields, whole.Status = nil, corev1.NodeStatus{Allocatable: whole.Status.Allocatable, Conditions: whole.Status.Conditions}
		if diff := cmp.Diff(whole, lean); diff != "" {
			t.Fatalf("seed %d: node (-want +got):\n%s", seed, diff)
		}
	}
}

func TestOtherKindsStayWhole(t *testing.T) {
	if diff := cmp.Diff(decodeBoth(t, random[corev1.Event](1))); diff != "" {
		t.Errorf("event (-whole +lean):\n%s", diff)
	}
}

func TestATruncatedPodFailsAsItWouldAnyway(t *testing.T) {
	data := encode(t, &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: "a"}, Spec: corev1.PodSpec{NodeName: "n"}})
	for size := range data {
		_, want := runtime.Decode(wire, slices.Clone(data[:size]))
		_, got := runtime.Decode(decoder{wire, kinds([]string{"k3s", manager})}, slices.Clone(data[:size]))
		if (want == nil) != (got == nil) {
			t.Errorf("first %d bytes: error %v, want %v", size, got, want)
		}
	}
}

func TestClientCutsProtobufAndReadsJSON(t *testing.T) {
	pod := &corev1.Pod{Spec: corev1.PodSpec{NodeName: "n", Hostname: "h"}}
	for contentType, test := range map[string]struct {
		body []byte
		want corev1.PodSpec
	}{
		runtime.ContentTypeProtobuf: {encode(t, pod), corev1.PodSpec{NodeName: "n"}},
		runtime.ContentTypeJSON:     {[]byte(`{"apiVersion":"v1","kind":"Pod","spec":{"nodeName":"n","hostname":"h"}}`), pod.Spec},
	} {
		t.Run(contentType, func(t *testing.T) {
			server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				w.Header().Set("Content-Type", contentType)
				_, _ = w.Write(test.body)
			}))
			defer server.Close()
			client, err := NewClient(&rest.Config{Host: server.URL}, server.Client(), []string{manager})
			if err != nil {
				t.Fatal(err)
			}
			got, err := client.CoreV1().Pods("default").Get(t.Context(), "a", metav1.GetOptions{})
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(test.want, got.Spec); diff != "" {
				t.Errorf("spec (-want +got):\n%s", diff)
			}
		})
	}
}

func TestAWatchsObjectsOutliveItsBuffer(t *testing.T) {
	var want []watch.Event
	var stream bytes.Buffer
	frames := protobuf.LengthDelimitedFramer.NewFrameWriter(&stream)
	for seed := range int64(20) {
		sent := watch.Event{Type: watch.Modified, Object: random[corev1.Pod](seed)}
		if seed%5 == 4 {
			sent = watch.Event{Type: watch.Error, Object: &metav1.Status{Message: strconv.FormatInt(seed, 10)}}
		}
		frame, err := (&metav1.WatchEvent{Type: string(sent.Type), Object: runtime.RawExtension{Raw: encode(t, sent.Object)}}).Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if _, err := frames.Write(frame); err != nil {
			t.Fatal(err)
		}
		_, sent.Object = decodeBoth(t, sent.Object)
		sent.Object.GetObjectKind().SetGroupVersionKind(schema.GroupVersionKind{})
		want = append(want, sent)
	}
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		w.Header().Set("Content-Type", runtime.ContentTypeProtobuf+";stream=watch")
		_, _ = stream.WriteTo(w)
	}))
	defer server.Close()
	client, err := NewClient(&rest.Config{Host: server.URL}, server.Client(), []string{"k3s", manager})
	if err != nil {
		t.Fatal(err)
	}
	events, err := client.CoreV1().Pods("default").Watch(t.Context(), metav1.ListOptions{})
	if err != nil {
		t.Fatal(err)
	}
	var got []watch.Event
	for event := range events.ResultChan() {
		got = append(got, event)
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("events (-want +got):\n%s", diff)
	}
}

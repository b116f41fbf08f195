package watches

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

func TestATemplateIsConvertedAgainOnlyWhenItMayHaveChanged(t *testing.T) {
	cache := NewObjects(apis.ManageAll, func(types.NamespacedName) {})
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "agent", UID: "1", Generation: 1}}
	run := func(image string) { ds.Spec.Template.Spec.Containers = []corev1.Container{{Image: image}} }
	var last DaemonSet
	for _, step := range []struct {
		name   string
		change func()
		reused bool
	}{
		{"first seen", func() { run("v1") }, false},
		{"status and annotations", func() { ds.Status.NumberReady, ds.Annotations = 3, map[string]string{"a": "b"} }, true},
		{"new generation", func() { run("v2"); ds.Generation++ }, false},
		{"created again", func() { run("v3"); ds.UID = "2" }, false},
	} {
		step.change()
		object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ds)
		if err != nil {
			t.Fatal(err)
		}
		got, template, err := cache.read(&unstructured.Unstructured{Object: object})
		if err != nil {
			t.Fatal(err)
		}
		if diff := cmp.Diff(ds, got) + cmp.Diff(&ds.Spec.Template, template.Spec); diff != "" {
			t.Errorf("%s (-want +got):\n%s", step.name, diff)
		}
		if reused := template == last.Template; reused != step.reused {
			t.Errorf("%s: template reused = %v, want %v", step.name, reused, step.reused)
		}
		last = DaemonSet{DaemonSet: got, Template: template}
		cache.setDaemonSet(last)
	}
}

func TestWhatIsWrittenForThePluginIsNoChangeOfSurroundings(t *testing.T) {
	cache := NewObjects(apis.ManageAll, func(types.NamespacedName) {})
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "agent"}}
	cache.setDaemonSet(DaemonSet{DaemonSet: ds})
	changes := func(annotations map[string]string) bool {
		before, _ := cache.DaemonSet(keyOf(ds))
		cache.setRevision(&appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Namespace: "ns", Name: "v1", Annotations: annotations}})
		after, _ := cache.DaemonSet(keyOf(ds))
		return before.Version() != after.Version()
	}
	got := []bool{
		changes(nil),
		changes(map[string]string{wellknown.AnnotationTroubles: "a"}),
		changes(map[string]string{wellknown.AnnotationTroubles: "b", wellknown.AnnotationStable: "1"}),
		changes(map[string]string{wellknown.AnnotationStable: "1"}),
	}
	if diff := cmp.Diff([]bool{true, false, true, false}, got); diff != "" {
		t.Error(diff)
	}
}

package troubles

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

func daemonSet(generation string) *appsv1.DaemonSet {
	return &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{UID: "uid", Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: generation}}}
}

func carrying(value string) *appsv1.ControllerRevision {
	return &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{Annotations: map[string]string{wellknown.AnnotationTroubles: value}}}
}

func troubled(name string, cause plan.Cause, detail string) plan.NodeStatus {
	return plan.NodeStatus{Name: name, Trouble: &plan.Trouble{Cause: cause, Detail: detail}}
}

func encode(t *testing.T, nodes ...plan.NodeStatus) string {
	t.Helper()
	value, err := Encode(daemonSet("1"), nodes)
	if err != nil {
		t.Fatal(err)
	}
	return value
}

func TestWhatShowsForItselfNeedsNoRecord(t *testing.T) {
	if got := encode(t, troubled("a", plan.CauseNodeDown, ""), troubled("b", plan.CauseCrashLoop, "")); got != "" {
		t.Errorf("got %s", got)
	}
}

func TestARecordHoldsOnlyForItsOwnUpdate(t *testing.T) {
	value, successor := encode(t, troubled("a", plan.CauseNameHeld, "pod p")), daemonSet("1")
	successor.UID = "other"
	has := func(ds *appsv1.DaemonSet, value, node string) bool {
		_, found := Read(ds, carrying(value)).Of(node)
		return found
	}
	got := []bool{
		has(daemonSet("1"), value, "a"), has(daemonSet("1"), value, "b"),
		has(daemonSet("2"), value, "a"), has(successor, value, "a"), has(daemonSet("1"), value[1:], "a"),
	}
	if diff := cmp.Diff([]bool{true, false, false, false, false}, got); diff != "" {
		t.Error(diff)
	}
}

func TestTheLargestRecordIsBoundedAndNamesEveryCause(t *testing.T) {
	causes := []plan.Cause{
		plan.CausePodConflict, plan.CauseInsufficientResources, plan.CauseUnschedulable, plan.CauseKubeletRefused,
		plan.CauseNameHeld, plan.CauseRequestRejected, plan.CausePodFailing, plan.CauseLabelsRemoved,
	}
	var nodes []plan.NodeStatus
	for i := range 5003 {
		// JSON takes six bytes for each of these characters.
		nodes = append(nodes, troubled(fmt.Sprintf("%0253d", i), causes[i%len(causes)], fmt.Sprint(i, strings.Repeat("<", 300))))
	}
	value := encode(t, nodes...)
	index := Read(daemonSet("1"), carrying(value))
	if len(value) > 100<<10 || index.Omitted != 3 {
		t.Errorf("the record has %d bytes, and omits %d nodes", len(value), index.Omitted)
	}
	for _, node := range nodes[:5000] {
		if got, _ := index.Of(node.Name); got.Cause != node.Trouble.Cause || !got.IsExample && got.Detail != node.Trouble.Detail {
			t.Fatalf("node %s has %+v, want %+v", node.Name, got, node.Trouble)
		}
	}
}

package survey

import (
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

func TestWhichNotReadyNodesMayAwaitThePod(t *testing.T) {
	began := time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)
	before, after := observe.Readiness{Since: began.Add(-time.Hour)}, observe.Readiness{Since: began.Add(time.Hour)}
	noNetwork := observe.Readiness{LacksNetwork: true}
	for name, tc := range map[string]struct {
		number          int64
		notReady, ready observe.Readiness
		hostNetwork     bool
		want            bool
	}{
		"a first install":                      {1, before, before, false, true},
		"a first install, and a dead node":     {1, observe.Readiness{Silent: true}, before, true, false},
		"Ready until after it got the pod":     {1, after, before, false, false},
		"an update":                            {2, before, before, true, false},
		"the fix of a first install":           {2, before, after, false, true},
		"no network, and a pod for the host's": {2, noNetwork, before, true, true},
		"no network, and a pod that needs one": {2, noNetwork, before, false, false},
	} {
		snapshot := &observe.Snapshot{DaemonSet: daemonSet("", "", nil), Readiness: map[string]observe.Readiness{"a": tc.notReady, "b": tc.ready}}
		snapshot.DaemonSet.Spec.Template.Spec.HostNetwork = tc.hostNetwork
		history := &revision.History{Target: &revision.Revision{Number: tc.number, Created: began}}
		nodes := notReadyNodesIn(snapshot, history, false, []plan.NodeStatus{{Name: "a"}, {Name: "b", Up: true}})
		if got := nodes.awaitsPod("a", &corev1.Pod{ObjectMeta: metav1.ObjectMeta{CreationTimestamp: metav1.NewTime(began)}}); got != tc.want {
			t.Errorf("%s: got %v, want %v", name, got, tc.want)
		}
	}
}

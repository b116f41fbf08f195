package manager

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/programs"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestMetricsFollowADaemonSetAndGoWithIt(t *testing.T) {
	t.Parallel()
	ctx, s := t.Context(), scenario.New(t, shared, 0)
	own := fmt.Sprintf(`daemonset="agent",namespace=%q`, s.Namespace)
	inState := func(state string, nodes int) string {
		return fmt.Sprintf("baton_daemonset_nodes{%s,state=%q} %d\n", own, state, nodes)
	}
	gauge := func(name string, value int) string {
		return fmt.Sprintf("baton_daemonset_%s{%s} %d\n", name, own, value)
	}
	blocked := func(cause string, nodes int) string {
		return fmt.Sprintf("baton_daemonset_blocked_nodes{cause=%q,%s} %d\n", cause, own, nodes)
	}
	waitFor := func(what string, texts ...string) {
		t.Helper()
		s.Eventually(what, func() error { return sharedLeader.reports(ctx, texts...) })
	}

	s.AddNodes(2)
	s.Create(s.DaemonSet("agent"))
	waitFor("a healthy DaemonSet", inState("Updated", 2), gauge("uncovered_nodes", 0), gauge("stalled", 0))

	s.AddNode()
	waitFor("the new node", inState("Updated", 3))
	s.Must(sharedLeader.omits(ctx, "baton_node_join_to_pod_seconds_count 0\n"))

	s.Edit(func(ds *build.DaemonSetBuilder) {
		ds.Behave(kubelet.Behavior{Fault: kubelet.ImageNotFound}).Annotate(wellknown.AnnotationProgressDeadline, "2s")
	})
	waitFor("a bad release", inState("Outdated", 2), inState("Blocked", 1), blocked("ImageNotFound", 1), gauge("uncovered_nodes", 1), gauge("stalled", 1))

	s.Kubectl("rollout", "undo", "daemonset/agent")
	waitFor("the repair", inState("Updated", 3), blocked("ImageNotFound", 0), gauge("uncovered_nodes", 0), gauge("stalled", 0))

	s.Edit(func(ds *build.DaemonSetBuilder) {
		ds.With(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Spec.ServiceAccountName = "missing" })
	})
	waitFor("a refused create", `baton_write_errors_total{code="403",operation="create"}`)

	// Every family has a series by now.
	metrics, err := sharedLeader.metrics(ctx)
	s.Must(err)
	root, err := programs.Root()
	s.Must(err)
	page, err := os.ReadFile(filepath.Join(root, "docs", "manager.md"))
	s.Must(err)
	for _, family := range regexp.MustCompile(`# TYPE (baton_\w+)`).FindAllStringSubmatch(metrics, -1) {
		if !bytes.Contains(page, []byte("| `"+family[1]+"`")) {
			t.Errorf("docs/manager.md does not list %s", family[1])
		}
	}
	s.Must(sharedLeader.omits(ctx, s.Namespace+"-n0"))

	s.Delete("agent", metav1.DeletePropagationBackground)
	s.Eventually("the series to go", func() error { return sharedLeader.omits(ctx, own) })
}

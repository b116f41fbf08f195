// Package dropin checks, on a real control plane, that Baton keeps what users
// and tools rely on in the stock DaemonSet controller.
package dropin

import (
	"context"
	"flag"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	agent     = scenario.Agent
	finalizer = "example.com/hold"
)

var (
	stock  = flag.Bool("stock", false, "run the tests against the stock controller; those named for its faults then fail")
	shared *cluster.Cluster
)

func TestMain(m *testing.M) {
	flag.Parse()
	cluster.Main(m, cluster.Options{Stock: *stock}, func(ctx context.Context, c *cluster.Cluster) (err error) {
		shared = c
		if !*stock {
			_, err = c.StartBaton(ctx, cluster.BatonOptions{})
		}
		return err
	})
}

// newScenario starts a parallel test, under the controller that the flags choose.
func newScenario(t *testing.T) *scenario.Scenario {
	t.Helper()
	s := scenario.Parallel(t, shared, 0)
	if *stock {
		s.RunBy = scenario.Stock
	}
	return s
}

// createTwin creates a pod like another, after a change.
func createTwin(s *scenario.Scenario, of *corev1.Pod, name string, change func(*corev1.Pod)) *corev1.Pod {
	s.T.Helper()
	of = of.DeepCopy()
	twin := &corev1.Pod{ObjectMeta: metav1.ObjectMeta{Name: name, Labels: of.Labels, OwnerReferences: of.OwnerReferences}, Spec: of.Spec}
	change(twin)
	return s.CreatePod(twin)
}

func ownedBy(ds *appsv1.DaemonSet) []metav1.OwnerReference {
	return []metav1.OwnerReference{*metav1.NewControllerRef(ds, appsv1.SchemeGroupVersion.WithKind("DaemonSet"))}
}

func full(node *build.NodeBuilder) { node.Capacity(corev1.ResourcePods, "0") }

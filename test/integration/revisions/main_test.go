// Package revisions tests, against a real API server and with no DaemonSet
// controller running, the code that writes revisions, claims and owners, and
// deletes pods. The tests choose what its caches would show.
package revisions

import (
	"context"
	"net/http"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{}, func(ctx context.Context, c *cluster.Cluster) error {
		shared = c
		return scenario.InstallClaimPolicy(ctx, c)
	})
}

// fixture is a scenario, and a client with Baton's permissions whose requests are counted.
type fixture struct {
	*scenario.Scenario
	baton    kubernetes.Interface
	requests atomic.Int32
}

type roundTripper func(*http.Request) (*http.Response, error)

func (f roundTripper) RoundTrip(r *http.Request) (*http.Response, error) { return f(r) }

func newFixture(t *testing.T) *fixture {
	t.Helper()
	f := &fixture{Scenario: scenario.Parallel(t, shared, 0)}
	config, err := f.BatonConfig()
	f.Must(err)
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			f.requests.Add(1)
			return next.RoundTrip(r)
		})
	})
	f.baton, err = kubernetes.NewForConfig(config)
	f.Must(err)
	return f
}

// all returns what an up-to-date cache would hold.
func (f *fixture) all() []*appsv1.ControllerRevision {
	f.T.Helper()
	list, err := f.Client.AppsV1().ControllerRevisions(f.Namespace).List(f.T.Context(), metav1.ListOptions{})
	f.Must(err)
	objects := make([]*appsv1.ControllerRevision, len(list.Items))
	for i := range objects {
		objects[i] = &list.Items[i]
	}
	return objects
}

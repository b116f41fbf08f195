// Package guarantees proves Baton's promises about pods per node, budgets and
// conditions on a real control plane. Tests see only what a user can: the
// ordered pod watch, the DaemonSet's status, and events.
package guarantees

import (
	"context"
	"errors"
	"flag"
	"testing"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	agent      = scenario.Agent
	v1, v2, v3 = scenario.V1, scenario.V2, scenario.V3
)

type builder = build.DaemonSetBuilder

var (
	shared   *cluster.Cluster
	policies = []wellknown.PodPolicy{wellknown.AtMostOne, wellknown.AtLeastOne}
)

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{}, func(ctx context.Context, c *cluster.Cluster) error {
		shared = c
		// These tests spend most of their time waiting out delays that Baton promises.
		return errors.Join(scenario.StartSharedManager(ctx, c), flag.Set("test.parallel", "24"))
	})
}

// underEachPolicy runs a test once for each promise, and then judges its whole watch.
func underEachPolicy(t *testing.T, nodes int, test func(*scenario.Scenario, wellknown.PodPolicy)) {
	t.Parallel()
	for _, policy := range policies {
		t.Run(string(policy), func(t *testing.T) {
			s := scenario.Parallel(t, shared, nodes)
			test(s, policy)
			s.ExpectPolicyKept(policy)
		})
	}
}

// Package rollout tests staged releases against a real control plane.
package rollout

import (
	"context"
	"path/filepath"
	"testing"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	agent      = scenario.Agent
	v1, v2, v3 = scenario.V1, scenario.V2, scenario.V3
)

var (
	shared *cluster.Cluster
	root   = filepath.Join("..", "..", "..")
	crds   = filepath.Join(root, "deploy", "manifests", "crds.yaml")
)

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{}, func(ctx context.Context, c *cluster.Cluster) error {
		shared = c
		providers, err := startProviders(ctx, c)
		if err != nil {
			return err
		}
		if err := scenario.InstallCRD(ctx, c); err != nil {
			return err
		}
		_, err = c.StartBaton(ctx, cluster.BatonOptions{Flags: providers})
		return err
	})
}

// installed starts a parallel test on the shared cluster, with v1 on all of its nodes.
func installed(t *testing.T, nodes int, spec string, changes ...func(*build.DaemonSetBuilder)) *scenario.Scenario {
	t.Helper()
	s := scenario.Parallel(t, shared, nodes)
	s.InstallStaged(spec, changes...)
	return s
}

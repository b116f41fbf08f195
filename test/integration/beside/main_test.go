// Package beside runs Baton and the real stock controller at the same time.
// "make test-beside" runs it on each supported release of Kubernetes.
package beside

import (
	"context"
	"testing"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	policyFile = "../../../deploy/manifests/claim-policy.yaml"
	annotated  = "--manage=annotated"
)

var shared *cluster.Cluster

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{Stock: true}, func(ctx context.Context, c *cluster.Cluster) error {
		shared = c
		if err := scenario.InstallClaimPolicy(ctx, c); err != nil {
			return err
		}
		_, err := c.StartBaton(ctx, cluster.BatonOptions{Flags: []string{annotated}})
		return err
	})
}

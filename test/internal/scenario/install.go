package scenario

import (
	"context"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/test/cluster"
)

// InstallCRD applies the DaemonRollout CRD, and waits until its resource is served.
func InstallCRD(ctx context.Context, c *cluster.Cluster) error {
	if err := c.Install(ctx, "crds.yaml"); err != nil {
		return err
	}
	return WaitForCRD(ctx, c)
}

// WaitForCRD waits until DaemonRollouts are served.
func WaitForCRD(ctx context.Context, c *cluster.Cluster) error {
	return cluster.Until(ctx, func(ctx context.Context) error {
		_, err := c.Kubectl(ctx, "get", DaemonRollouts.Resource)
		return err
	})
}

// InstallClaimPolicy applies the admission policy that parks the stock controller,
// and waits until it is in force.
func InstallClaimPolicy(ctx context.Context, c *cluster.Cluster) error {
	if err := c.Install(ctx, "claim-policy.yaml"); err != nil {
		return err
	}
	return WaitForClaimPolicy(ctx, c)
}

// WaitForClaimPolicy waits until that policy is in force.
func WaitForClaimPolicy(ctx context.Context, c *cluster.Cluster) error {
	return cluster.Until(ctx, func(ctx context.Context) error { return claim.PolicyInForce(ctx, c.Client, metav1.NamespaceDefault) })
}

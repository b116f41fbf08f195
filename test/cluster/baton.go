package cluster

import (
	"context"
	"fmt"
	"os"
	"path/filepath"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/baton-k8s/baton/test/cluster/programs"
)

// batonName is the name of the command and of its ServiceAccount.
const batonName = "baton-controller-manager"

// BatonOptions configure one baton-controller-manager.
type BatonOptions struct {
	// Flags override the defaults: no leader election, no ports, 500 requests a second.
	Flags []string
	// Config replaces BatonConfig, for example with a copy that points at a proxy.
	Config *rest.Config
	// Program is the path of a manager to run instead of the checkout's, such as a released one.
	Program string
}

// StartBaton builds the checkout's baton-controller-manager and runs it. It does
// not wait for the manager to be ready.
func (c *Cluster) StartBaton(ctx context.Context, options BatonOptions) (*Process, error) {
	var err error
	path := options.Program
	if path == "" {
		if path, err = programs.Command(ctx, batonName); err != nil {
			return nil, err
		}
	}
	config := options.Config
	if config == nil {
		if config, err = c.BatonConfig(); err != nil {
			return nil, err
		}
	}
	kubeconfig, err := c.WriteKubeconfig(config)
	if err != nil {
		return nil, err
	}
	flags := append(clientFlags(kubeconfig), "--webhook-secure-port=0", "--v=2")
	return c.StartProcess(path, append(flags, options.Flags...)...)
}

// BatonConfig returns the identity that Baton runs under: the ServiceAccount of
// deploy/manifests, with the roles it has there. A missing permission therefore
// fails a test.
func (c *Cluster) BatonConfig() (*rest.Config, error) {
	config, err := c.identity()
	if err != nil {
		return nil, fmt.Errorf("installing Baton's ServiceAccount and roles: %w", err)
	}
	return rest.CopyConfig(config), nil
}

func (c *Cluster) installIdentity(ctx context.Context) (*rest.Config, error) {
	if err := c.Install(ctx, "rbac.yaml"); err != nil {
		return nil, err
	}
	return c.ServiceAccountConfig(ctx, metav1.NamespaceSystem, batonName)
}

// Install applies a file of deploy/manifests, such as "crds.yaml".
func (c *Cluster) Install(ctx context.Context, file string) error {
	root, err := programs.Root()
	if err != nil {
		return err
	}
	manifests, err := os.ReadFile(filepath.Join(root, "deploy", "manifests", file))
	if err != nil {
		return err
	}
	return c.Apply(ctx, string(manifests))
}

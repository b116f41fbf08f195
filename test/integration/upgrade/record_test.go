package upgrade

import (
	"context"
	"errors"
	"flag"
	"os"
	"path/filepath"
	"slices"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
	"github.com/baton-k8s/baton/test/internal/snapshot"
)

var (
	release   = flag.String("release", "", "record the situations under this name in testdata")
	manager   = flag.String("manager", "", "absolute path of that release's baton-controller-manager")
	manifests = flag.String("manifests", "", "absolute path of that release's deploy/manifests")
)

func TestRecord(t *testing.T) {
	switch {
	case *release == "":
		t.Skip("only -release records")
	case *manager == "" || *manifests == "":
		t.Fatal("-release needs -manager and -manifests")
	}
	t.Run("alone", func(t *testing.T) { record(t, newCluster(t), nil, situations...) })
	t.Run("beside stock", func(t *testing.T) {
		c := newCluster(t)
		if _, err := c.StartStock(); err != nil {
			t.Fatal(err)
		}
		record(t, c, []string{annotated}, claimed)
	})
}

// record writes the files that the release's folder lacks, and leaves the others as they are.
func record(t *testing.T, c *cluster.Cluster, flags []string, situations ...situation) {
	folder := filepath.Join("testdata", *release)
	situations = slices.DeleteFunc(slices.Clone(situations), func(s situation) bool {
		_, err := os.Stat(s.file(folder))
		return err == nil
	})
	if len(situations) == 0 {
		t.Skipf("%s has them all", folder)
	}
	process, err := startRelease(t.Context(), c, flags)
	if err != nil {
		t.Fatal(err)
	}
	scenarios := make([]*scenario.Scenario, len(situations))
	for i, situation := range situations {
		scenarios[i] = scenario.In(t, c.NamedSandbox(t, situation.name))
		situation.arrange(scenarios[i])
		scenarios[i].WaitStill(situation.pods)
	}
	if err := errors.Join(process.Stop(), os.MkdirAll(folder, 0o755)); err != nil {
		t.Fatal(err)
	}
	for i, s := range scenarios {
		taken, err := snapshot.Take(t.Context(), s.Sandbox)
		s.Must(err)
		s.Must(taken.Write(situations[i].file(folder)))
	}
}

// startRelease runs the released manager with its own CRD, roles and admission policy.
func startRelease(ctx context.Context, c *cluster.Cluster, flags []string) (*cluster.Process, error) {
	for _, file := range []string{"crds.yaml", "rbac.yaml", "claim-policy.yaml"} {
		text, err := os.ReadFile(filepath.Join(*manifests, file))
		if err != nil {
			return nil, err
		}
		if err := c.Apply(ctx, string(text)); err != nil {
			return nil, err
		}
	}
	if err := errors.Join(scenario.WaitForCRD(ctx, c), scenario.WaitForClaimPolicy(ctx, c)); err != nil {
		return nil, err
	}
	config, err := c.ServiceAccountConfig(ctx, metav1.NamespaceSystem, "baton-controller-manager")
	if err != nil {
		return nil, err
	}
	return c.StartBaton(ctx, cluster.BatonOptions{Program: *manager, Config: config, Flags: flags})
}

// addNodes names the nodes as a cloud does: too long to fit in a pod's name, and
// unlike the nodes that join after the upgrade.
func addNodes(s *scenario.Scenario, count int) {
	s.T.Helper()
	s.AddNodes(count, func(node *build.NodeBuilder) {
		node.With(func(node *corev1.Node) {
			node.Name += ".europe-west4-a.c.example.internal"
			node.Labels[corev1.LabelHostname] = node.Name
		})
	})
}

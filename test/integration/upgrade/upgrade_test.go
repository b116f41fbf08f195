// Package upgrade opens what released managers have stored with the checkout's
// manager, CRD and admission policy. Each folder of testdata is one release, and
// each file in it one situation, as TestRecord found it.
package upgrade

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
	"github.com/baton-k8s/baton/test/internal/snapshot"
)

const (
	agent  = scenario.Agent
	v1, v2 = scenario.V1, scenario.V2
)

// situation is a state in which an upgrade may find a DaemonSet.
type situation struct {
	// name is that of its file and its namespace.
	name string
	// arrange brings it about under the released manager.
	arrange func(*scenario.Scenario)
	// pods is what the nodes run then.
	pods scenario.Census
	// carryOn takes it to its end under the checkout's manager.
	carryOn func(*upgraded)
}

// situations are those of a cluster without the stock controller.
var situations = []situation{
	heldCanary, canaryOnEveryNode, abortedCanary,
	blueGreenPreview, blueGreenSwitched,
	fixedNames, deletingFirst, surging, downInItsTurn,
}

// upgraded is a scenario that began with the objects of a release.
type upgraded struct {
	*scenario.Scenario
	stored *snapshot.Snapshot
	// traffic judges the active Service, if there is one, from before the manager started.
	traffic func(want ...string)
}

func TestStoredObjectsCarryOn(t *testing.T) {
	forEachRelease(t, func(t *testing.T, folder string, c *cluster.Cluster) {
		for _, situation := range situations {
			t.Run(situation.name, func(t *testing.T) {
				s := restore(t, c, folder, situation)
				// The test goes on from here once all are restored and the manager is started.
				t.Parallel()
				s.expectUndisturbed(situation.pods)
				situation.carryOn(s)
			})
		}
		if _, err := c.StartBaton(t.Context(), cluster.BatonOptions{}); err != nil {
			t.Fatal(err)
		}
	})
}

// forEachRelease runs a test on a new cluster with the checkout's CRD and no DaemonSet controller.
func forEachRelease(t *testing.T, test func(t *testing.T, folder string, c *cluster.Cluster)) {
	t.Parallel()
	folders, err := filepath.Glob(filepath.Join("testdata", "*"))
	if err != nil || len(folders) == 0 {
		t.Fatalf("testdata holds no release (error: %v)", err)
	}
	for _, folder := range folders {
		t.Run(filepath.Base(folder), func(t *testing.T) {
			c := newCluster(t)
			if err := scenario.InstallCRD(t.Context(), c); err != nil {
				t.Fatal(err)
			}
			test(t, folder, c)
		})
	}
}

func newCluster(t *testing.T) *cluster.Cluster {
	t.Helper()
	return cluster.New(t, cluster.Options{Kubelets: kubelet.Options{Bind: true}})
}

func (s situation) file(folder string) string { return filepath.Join(folder, s.name+".jsonl") }

// restore loads a situation, and freezes its kubelets so that it lasts.
func restore(t *testing.T, c *cluster.Cluster, folder string, situation situation) *upgraded {
	t.Helper()
	sandbox := c.NamedSandbox(t, situation.name)
	stored, err := snapshot.Read(situation.file(folder), time.Now())
	sandbox.Must(err)
	var nodes []string
	for _, node := range stored.Objects("Node") {
		nodes = append(nodes, node.GetName())
		c.Kubelets.Freeze(node.GetName())
	}
	sandbox.Must(stored.Restore(t.Context(), c))

	// The API server drops the fields that the checkout's CRD lacks.
	served, err := snapshot.Take(t.Context(), sandbox)
	sandbox.Must(err)
	if diff := stored.LostIn(served); diff != "" {
		t.Errorf("the objects do not read as they were stored (-stored +read):\n%s", diff)
	}

	s := &upgraded{Scenario: scenario.In(t, sandbox), stored: stored}
	s.Nodes = nodes
	if len(stored.Objects("Service")) > 0 {
		s.traffic = s.RecordTraffic()
	}
	s.FalsifyStatus()
	return s
}

// expectUndisturbed sees the new manager take the DaemonSet up without touching
// a pod. The kubelets stay frozen.
func (s *upgraded) expectUndisturbed(pods scenario.Census) {
	s.T.Helper()
	s.WaitStatusCorrected()
	s.WaitWrites(s.Watch, scenario.Writes{})
	s.Must(s.Has(pods)())
}

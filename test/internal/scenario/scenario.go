// Package scenario holds the steps that integration tests share. A Scenario is
// a sandbox with nodes and one DaemonSet, named Agent, whose pods are recorded
// from the start:
//
//	func TestABadReleaseStopsAtItsBudget(t *testing.T) {
//		s := scenario.Parallel(t, shared, 5)
//		s.Install(s.Agent().MaxUnavailable("2"))
//		s.Release(scenario.V2, scenario.NeverReady)
//		s.WaitStill(scenario.Census{"v1": 3, "v2:unready": 2})
//	}
//
// A method whose name starts with Wait ends the test if its condition never
// comes. One that starts with Expect judges what has happened up to now.
package scenario

import (
	"slices"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
)

// Agent is the name of a scenario's DaemonSet, and of its DaemonRollout.
const Agent = "agent"

// The images of successive releases. A new DaemonSet has V1.
const (
	V1 = "agent:v1"
	V2 = "agent:v2"
	V3 = "agent:v3"
)

const (
	// HandOver is how long a successor must have been Ready under AtLeastOne.
	HandOver = 2 * time.Second
	// Quiet is how long a controller is given to do what it must not. It outlasts a hand-over.
	Quiet = HandOver + time.Second
)

// Controller says who is meant to run a scenario's DaemonSet.
type Controller string

const (
	// Baton is a manager with --manage=all.
	Baton Controller = "Baton"
	// BatonBesideStock is a manager with --manage=annotated, so the DaemonSet opts in.
	BatonBesideStock Controller = "Baton beside stock"
	// Stock is Kubernetes' own controller, which marks no revision as stable.
	Stock Controller = "stock"
)

// Scenario is one test's nodes and DaemonSet.
type Scenario struct {
	*cluster.Sandbox
	T     *testing.T
	RunBy Controller
	// Nodes lists the nodes that exist, in order of creation.
	Nodes []string
	// Watch has recorded the DaemonSet's pods since the scenario began.
	Watch *cluster.Recording

	hasOwnManager bool
	// deletedByTest holds the pods for whose deletion Baton is not to blame.
	deletedByTest sets.Set[types.UID]
}

// Parallel marks a test as parallel, and then is New.
func Parallel(t *testing.T, c *cluster.Cluster, nodes int) *Scenario {
	t.Helper()
	t.Parallel()
	return New(t, c, nodes)
}

// New begins a scenario in a new sandbox with a number of nodes.
func New(t *testing.T, c *cluster.Cluster, nodes int) *Scenario {
	t.Helper()
	s := In(t, c.Sandbox(t))
	s.AddNodes(nodes)
	return s
}

// In begins a scenario in a given sandbox.
func In(t *testing.T, sandbox *cluster.Sandbox) *Scenario {
	t.Helper()
	return &Scenario{Sandbox: sandbox, T: t, RunBy: Baton, Watch: sandbox.Record(Agent), deletedByTest: sets.New[types.UID]()}
}

// AddNodes creates nodes, adds them to Nodes and returns their names.
func (s *Scenario) AddNodes(count int, changes ...func(*build.NodeBuilder)) []string {
	s.T.Helper()
	added := s.Sandbox.AddNodes(count, changes...)
	s.Nodes = slices.Concat(s.Nodes, added)
	return added
}

// AddNode is AddNodes for one node.
func (s *Scenario) AddNode(changes ...func(*build.NodeBuilder)) string {
	s.T.Helper()
	return s.AddNodes(1, changes...)[0]
}

// DeleteNode deletes a node and takes it out of Nodes.
func (s *Scenario) DeleteNode(name string) {
	s.T.Helper()
	s.Sandbox.DeleteNode(name)
	s.Nodes = slices.DeleteFunc(slices.Clone(s.Nodes), func(node string) bool { return node == name })
}

package plan

import (
	"math/rand/v2"
	"time"
)

// Fleet is the state of one DaemonSet: a record for each node, and running
// totals over them. An event costs the same at any number of nodes; only
// Configure visits them all. A Fleet is not safe for concurrent use.
type Fleet struct {
	intent *intent
	nodes  map[string]*node
	// nodeOfPod finds the record that holds a pod, by the pod's name.
	nodeOfPod map[string]*node
	dirty     []*node

	totals   totals
	ledger   ledger
	failures failures
	// troubled holds the nodes that have a Trouble or a troubled pod of the target.
	troubled map[*node]struct{}
	// vague holds the pods whose events are wanted.
	vague map[*node]*pod

	// queues holds the nodes whose next step waits to be sent, and candidates those
	// whose step also waits for the node to be picked as a canary.
	queues, candidates [queueCount]queue
	spread             spread
	timers             queue
	inFlight           int
	// longLine is how many drained nodes have to wait before inspections are put off.
	longLine int
	// canaryChecks counts those in flight that are a step with checksCanary.
	canaryChecks int
	// Empty nodes have a slow start of their own, so that no update delays them. So have
	// those that the update has emptied, so that no new node's failure lengthens their gap.
	serving, endingGaps, updating slowStart
	// quotaHasRefused is true once a quota has refused an empty node's pod in this update.
	quotaHasRefused bool

	// unfinished holds the nodes that keep their group open, the earliest group first.
	unfinished queue
	nodeShare  nodeShare
	pulls      pulls
	// gaps holds what TakeGaps will return.
	gaps []time.Duration

	// applied is when the template became the DaemonSet's.
	applied time.Time
	clock   progressClock
	names   *rand.Rand
}

// NewFleet returns an empty Fleet. Fresh pod names derive from seed. Give it all
// nodes and pods, then Configure it, before asking it anything.
func NewFleet(seed uint64) *Fleet {
	f := &Fleet{
		nodes:      map[string]*node{},
		nodeOfPod:  map[string]*node{},
		troubled:   map[*node]struct{}{},
		vague:      map[*node]*pod{},
		spread:     spread{map[string]int{}, map[*queue]map[string]*queue{}},
		timers:     newTimers(),
		pulls:      newPulls(),
		unfinished: newUnfinished(),
		nodeShare:  newNodeShare(),
		longLine:   maxInFlight,
		names:      rand.New(rand.NewPCG(seed, seed)),
	}
	for q := range queueCount {
		f.queues[q], f.candidates[q] = newQueue(), newQueue()
	}
	f.queues[firstInspections] = newFirstInspections()
	return f
}

func (f *Fleet) record(name string) *node {
	n := f.nodes[name]
	if n == nil {
		n = &node{name: name}
		f.nodes[name] = n
		f.totals.add(&n.assessment, 1)
	}
	return n
}

func (f *Fleet) remember(n *node, p *pod, name string) {
	n.pods = append(n.pods, p)
	f.nodeOfPod[name] = n
}

func (f *Fleet) forget(n *node, p *pod) {
	if n.pod(p.Name) == p {
		n.drop(p)
		delete(f.nodeOfPod, p.Name)
	}
	f.touch(n)
}

func (f *Fleet) touch(n *node) {
	if !n.dirty {
		n.dirty = true
		f.dirty = append(f.dirty, n)
	}
}

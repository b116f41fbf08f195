package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/labels"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file brings the settings that choose nodes into the simulation.

const heldSelector = "job=true"

var inZoneOne = labels.SelectorFromSet(labels.Set{"zone": "z1"})

// choose sets each of the four in one history of four.
func choose(p *apis.Policy, n int) {
	p.HoldNodes = pick([]string{"", "", "", heldSelector}, n)
	p.OrderBy = pick([]string{"", "", "", "zone"}, n/4)
	p.UpdateWhen = pick([]wellknown.UpdateWhen{"", "", "", wellknown.WhenDrained}, n/16)
	p.NodeShare = pick([]apis.Budget{{}, {}, {}, pick([]apis.Budget{{Value: 2}, {Value: 50, Percent: true}}, n/256)}, n/64)
	p.SharesNodes = !p.NodeShare.IsZero()
}

func (s *sim) hold(node string, held bool) { s.editNode(node, func(n *simNode) { n.held = held }) }

func (s *sim) drain(node string) {
	s.editNode(node, func(n *simNode) { n.cordoned, n.drained = true, true })
}

// freeAllNodes lets an update reach every node.
func (s *sim) freeAllNodes() {
	for _, name := range s.nodeNames() {
		s.hold(name, false)
		s.drain(name)
	}
}

func onAnyNode(play func(s *sim, name string, b int)) func(*sim, int, int) {
	return func(s *sim, a, b int) {
		if len(s.nodes) > 0 {
			play(s, pick(s.nodeNames(), a), b)
		}
	}
}

var choiceMishaps = []move{
	{"hold or free a node", 1, onAnyNode(func(s *sim, name string, b int) { s.hold(name, b%2 == 0) })},
	{"cordon, drain or uncordon a node", 3, onAnyNode(func(s *sim, name string, b int) {
		s.editNode(name, func(n *simNode) { n.cordoned, n.drained = b%4 > 0, b%4 > 1 })
	})},
}

var choiceFaults = []move{
	{"choose other nodes", 1, func(s *sim, a, b int) { s.edit(func(s *settings) { choose(&s.policy, a+360*b) }) }},
}

// inShare is the controller's own choice, whose size checkShareOfNodes judges.
func (p *process) inShare(node string) bool {
	n := p.fleet.nodes[node]
	return !p.spec.Policy.SharesNodes || n != nil && n.membership == member
}

// checkNodeIsChosen is asked of a request that takes a node's pod, or doubles it.
func (s *sim) checkNodeIsChosen(p *process, r *request) {
	policy, node, in := p.spec.Policy, p.nodes[r.Node], p.fleet.intent
	// A fallback's create and delete follow a read, with which the node has started.
	if r.Purpose != ToUpdate && r.Purpose != ToRefit {
		return
	}
	if policy.HoldNodes != "" && node.held {
		s.violate("choice: %s of %s, but node %s is held", r.Verb, r.Pod, r.Node)
	}
	if policy.UpdateWhen != "" && (!node.cordoned || !p.books.foundDrained[r.Node]) {
		s.violate("choice: %s of %s, but node %s is not drained", r.Verb, r.Pod, r.Node)
	}
	if age := s.now.Sub(p.books.inspected[r.Node]); policy.UpdateWhen != "" && age > inspectionLife {
		s.violate("choice: %s of %s, but node %s was found drained %v ago", r.Verb, r.Pod, r.Node, age)
	}
	if r.Purpose == ToRefit {
		return
	}
	if in.stage == release.Canary && in.Permit.Matching != nil && node.zone != "z1" && r.Verb == Create && r.Revision == in.History.Target &&
		p.pods.count(r.Node, func(q simPod) bool { return q.image == imageOf(r.Revision) }) == 0 {
		s.violate("choice: %s is created on node %s, which the step does not match", r.Pod, r.Node)
	}
	if policy.OrderBy == "" || policy.PrePull || in.stage != release.Full || in.stable == in.History.Target || p.pods.count(r.Node, simPod.serving) == 0 {
		return
	}
	isOld := func(q simPod) bool { return q.serving() && q.Restarts == 0 && q.image != imageOf(in.History.Target) }
	for name, other := range p.nodes {
		waits := !other.down && !other.tainted && !other.held && p.selects(other) && p.inShare(name) && p.fleet.nodes[name].assessment.trouble == nil
		untouched := p.pods.count(name, isOld) == 1 && p.pods.count(name, anyPod) == 1 && !slices.ContainsFunc(p.fleet.nodes[name].pods, (*pod).leaving)
		if other.zone < node.zone && waits && untouched && p.pods.count(r.Node, isOld) > 0 {
			s.violate("choice: %s of %s is in zone %s, but node %s of zone %s is not done", r.Verb, r.Pod, node.zone, name, other.zone)
		}
	}
}

func (s *sim) checkInspection(p *process, r *request) {
	if r.Verb == Inspect && !p.nodes[r.Node].cordoned {
		s.violate("choice: the pods of node %s are read, which is not cordoned", r.Node)
	}
	// Two at once would race for one place, and the better one could lose it.
	picks := func(q *request) bool { return q.Verb == Inspect && p.fleet.nodes[q.Node].readWork().sent.checksCanary }
	if picks(r) && slices.ContainsFunc(p.requests, picks) {
		s.violate("choice: node %s is picked as a canary while another pick is being inspected", r.Node)
	}
}

func (s *sim) setLongLine(nodes int) {
	s.longLine = nodes
	for _, p := range s.processes {
		p.fleet.longLine = nodes
	}
}

// checkInspectionsArePutOffForOthers is for a controller at rest.
func (s *sim) checkInspectionsArePutOffForOthers(p *process) {
	n := p.fleet.queues[firstInspections].head()
	if n == nil {
		return
	}
	drained := 0
	for name, node := range p.nodes {
		if node.cordoned && p.books.foundDrained[name] {
			drained++
		}
	}
	if drained < p.fleet.longLine {
		s.violate("choice: node %s is not inspected, though only %d were found drained", n.name, drained)
	}
}

// checkShareOfNodes is for a fleet that has converged.
func (s *sim) checkShareOfNodes(served int) {
	policy := s.settings().policy
	eligible := len(slices.DeleteFunc(s.nodeNames(), func(name string) bool { return s.nodes[name].tainted }))
	if want := min(policy.NodeShare.Of(eligible), eligible); policy.SharesNodes && served != want {
		s.violate("choice: %d of %d nodes have a pod, want %d", served, eligible, want)
	}
}

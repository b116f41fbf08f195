package plan

import (
	"slices"
	"time"

	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/release"
)

// This file models overrides and the labels that they go by, and checks what is promised of them.

// pool is a node's label, and the name of the override for it.
type pool string

const (
	// large and twin make the same pod, and idle the template's own.
	large, twin, idle pool = "large", "twin", "idle"
	// fatal makes a pod that crashes, and stuck one that never turns Ready.
	fatal, stuck pool = "fatal", "stuck"
)

var harmlessPools = []pool{"", large, large, twin, idle}

const poolOverrides = `
- {name: large, nodes: pool=large, containers: [{name: c, resources: {limits: {memory: 2Gi}}}]}
- {name: twin, nodes: pool=twin, containers: [{name: c, resources: {limits: {memory: 2048Mi}}}]}
- {name: idle, nodes: pool=idle, containers: [{name: c, args: []}]}
- {name: fatal, nodes: pool=fatal, containers: [{name: c, args: [crash]}]}
- {name: stuck, nodes: pool=stuck, containers: [{name: c, args: [hang]}]}
`

func (i image) hasOverrides() bool { return i != v1 && i != v2 && i != configured && i != reconfigured }

// appliedOn is what a pod of the image gets on a node.
func (i image) appliedOn(n simNode) overrides.Applied {
	if !i.hasOverrides() {
		return ""
	}
	return overrides.Applied(n.pool)
}

func (p simPod) suits(n simNode) bool {
	shape := func(applied overrides.Applied) pool {
		return map[pool]pool{large: large, twin: large, fatal: fatal, stuck: stuck}[pool(applied)]
	}
	return shape(p.Overrides) == shape(p.image.appliedOn(n))
}

func (p simPod) has(override pool) bool { return pool(p.Overrides) == override }

func (s *sim) label(to pool, nodes ...string) {
	for _, name := range nodes {
		s.editNode(name, func(n *simNode) { n.pool = to })
	}
}

func relabelOne(pools ...pool) func(*sim, int, int) {
	return func(s *sim, a, b int) {
		if len(s.nodes) > 0 {
			s.label(pick(pools, b), pick(s.nodeNames(), a))
		}
	}
}

var (
	poolMishaps = []move{
		{"move a node to another pool", 4, relabelOne(harmlessPools...)},
		{"move all nodes to another pool", 1, func(s *sim, a, _ int) { s.label(pick(harmlessPools, a), s.nodeNames()...) }},
	}
	poolFaults = []move{{"move a node to a pool whose pods fail", 1, relabelOne(fatal, stuck)}}
)

// checkOverrides holds a request to the labels that its sender has seen.
func (s *sim) checkOverrides(p *process, r *request) {
	node := p.nodes[r.Node]
	if r.Revision != nil && (r.Verb == Create && r.Purpose != ToSettle || r.Verb == Measure || r.Verb == Pull) {
		if want := imageOf(r.Revision).appliedOn(node); r.Overrides != want {
			s.violate("overrides: %s on %s is with %q, want %q", r.Verb, r.Node, r.Overrides, want)
		}
	}
	if r.Purpose != ToRefit {
		return
	}
	// Without its labels, another controller's pod passes for the one that this one sent under that name.
	mistaken := func(q simPod) bool {
		return q.Hash == "" && s.hadPeers && slices.ContainsFunc(s.sent, func(a Action) bool {
			return a.Verb == Create && a.Pod == q.Name && imageOf(a.Revision) != q.image
		})
	}
	isMisfit := func(q simPod) bool { return q.live() && (!q.suits(node) || mistaken(q)) }
	if p.pods.count(r.Node, isMisfit) == 0 {
		s.violate("overrides: %s of %s, though the labels of %s call for no other pod", r.Verb, r.Pod, r.Node)
	}
	if p.fleet.intent.stage == release.Preview && r.Verb == Create && r.Mark != "" {
		s.checkPreviewBudget(p, r)
	}
}

// competesAsUnready is true for a node whose pod has stopped serving and has to be replaced
// again, while a request is about another such pod. Those do not block each other.
func (p *process) competesAsUnready(node string, r *request) bool {
	unreadyMisfit := func(q simPod) bool { return q.live() && !q.Ready && !q.suits(p.nodes[node]) }
	return p.pods.count(r.Node, simPod.serving) == 0 && p.pods.count(node, unreadyMisfit) == 1 && p.pods.count(node, simPod.live) == 1
}

// checkPreviewBudget counts the nodes that this controller has given a third pod.
func (s *sim) checkPreviewBudget(p *process, r *request) {
	budget := p.spec.Policy.Surge
	if !p.spec.Policy.Surges() {
		budget = p.spec.Policy.Unavailable
	}
	var tripled []string
	for name, node := range p.nodes {
		isRefit := func(q simPod) bool {
			return q.live() && q.suits(node) && p.pods.count(name, func(old simPod) bool {
				return old.live() && old.Hash != "" && old.Hash == q.Hash && !old.suits(node)
			}) > 0 && slices.ContainsFunc(s.sent, func(a Action) bool { return a.Purpose == ToRefit && a.Pod == q.Name && a.Mark == r.Mark })
		}
		kept := func(q simPod) bool { return q.live() && !s.isBeingDeleted(p, q) }
		if name != r.Node && p.selects(node) && p.pods.count(name, kept) == 3 && p.pods.count(name, isRefit) > 0 {
			tripled = append(tripled, name)
		}
	}
	if most := budget.Of(max(p.eligible(), 1)); len(tripled)-s.toleratedAmong(p, tripled) >= most && !s.hadPeers {
		s.violate("budget: %s is a third pod in a preview while %v have one, and %d may", r.Pod, tripled, most)
	}
}

func (s *sim) isBeingDeleted(p *process, q simPod) bool {
	return !s.pods[q.Name].live() || s.pods[q.Name].UID != q.UID ||
		slices.ContainsFunc(p.requests, func(r *request) bool { return r.Verb == Delete && r.Pod == q.Name })
}

// checkPoolsConverge moves every node of a fleet at rest to another pool.
func (s *sim) checkPoolsConverge() {
	for i, name := range s.nodeNames() {
		s.label(pick([]pool{large, "", twin}, i+len(s.sent)), name)
	}
	s.pass(time.Hour)
	s.checkConverged()
	for _, p := range s.pods.sorted() {
		if node := s.nodes[p.Node]; !node.tainted && !p.suits(node) {
			s.violate("overrides: converged, but %s in pool %q has %q", node.name, node.pool, p.Overrides)
		}
	}
}

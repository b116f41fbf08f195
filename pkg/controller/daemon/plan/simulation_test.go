package plan

import (
	"flag"
	"fmt"
	"os"
	"slices"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// TestMain fixes the seed, so that a run in CI can be repeated. The command line
// overrides it: see `make simulate`.
func TestMain(m *testing.M) {
	for name, value := range map[string]string{"rapid.seed": "1", "rapid.checks": "400", "rapid.nofailfile": "true"} {
		if err := flag.Set(name, value); err != nil {
			panic(err)
		}
	}
	os.Exit(m.Run())
}

func nodeFor(i, trait int) simNode {
	scarce := pick([]Cause{"", CauseDeviceUnavailable, CauseTopologyRefused}, i+trait/5)
	return simNode{name: fmt.Sprint("n", i), zone: fmt.Sprint("z", i%3), full: trait%5 == 4, scarce: scarce}
}

func policyFor(a, b int) apis.Policy {
	width := pick([]apis.Budget{{Value: 1}, {Value: 2}, {Value: 30, Percent: true}}, b)
	p := pick([]apis.Policy{
		{Pods: wellknown.BestEffort, Surge: width},
		{Pods: wellknown.AtMostOne, Unavailable: width},
		{Pods: wellknown.AtLeastOne, Surge: width},
		{Pods: wellknown.BestEffort, Unavailable: width},
		{Pods: wellknown.BestEffort, Surge: width, Unavailable: apis.Budget{Value: 1}},
		{Pods: wellknown.AtMostOne, Unavailable: width},
		{Pods: wellknown.AtLeastOne, Surge: width},
		{Pods: pick([]wellknown.PodPolicy{wellknown.BestEffort, wellknown.AtMostOne, wellknown.AtLeastOne}, b), OnDelete: true},
		{Pods: wellknown.AtMostOne, Surge: width, Invalid: true},
	}, a)
	p.MinReady = pick([]time.Duration{0, 0, 3 * time.Second}, b/3)
	p.SkipDownNodes = b/9%2 == 1
	if p.PrePull = b/54%2 == 1; p.PrePull {
		p.PrePullWidth = pick([]apis.Budget{{}, {Value: 1}, {Value: 50, Percent: true}}, b/108)
	}
	p.ProgressDeadline = 10 * time.Minute
	return p
}

func permitFor(a, b int) *release.Permit {
	phase := pick([]release.Phase{release.Canary, release.Canary, release.Canary, release.Full, release.Aborted, release.Preview, release.Switched, release.Waiting}, a)
	if b%7 == 6 {
		return nil
	}
	share := pick([]intstr.IntOrString{intstr.FromInt32(1), intstr.FromInt32(2), intstr.FromString("50%")}, b)
	permit := &release.Permit{Phase: phase, Share: share, SpreadBy: "zone"}
	if phase == release.Canary && b/3%3 == 0 {
		permit.Matching = inZoneOne
	}
	return permit
}

// genre is a kind of history.
type genre struct {
	name  string
	moves []move
	// begin starts a release, and end lets it finish and checks that it has.
	begin, end func(*sim, history)
}

var (
	anyPermit      = genre{"any permit", slices.Concat(mishaps, pullMishaps, choiceMishaps, configMishaps, poolMishaps, faults, pullFaults, choiceFaults, configFaults, poolFaults, plannerMoves), beginUnstaged, endUnstaged}
	stagedRelease  = genre{"staged release", slices.Concat(mishaps, pullMishaps, choiceMishaps, configMishaps, poolMishaps, faults, pullFaults, choiceFaults, configFaults, poolFaults, stagedMoves, operatorMoves, rollbackMoves), beginStaged, endStaged}
	healthyRelease = genre{"good release", slices.Concat(mishaps, pullMishaps, choiceMishaps, configMishaps, poolMishaps, stagedMoves), beginGood, endGood}
	genres         = []*genre{&anyPermit, &stagedRelease, &stagedRelease, &anyPermit, &healthyRelease}
)

func (g *genre) GoString() string { return g.name }

// moveAt picks a move by its weight.
func (g *genre) moveAt(n int) *move {
	total := 0
	for _, m := range g.moves {
		total += m.weight
	}
	for i := 0; ; i++ {
		if n%total < g.moves[i].weight {
			return &g.moves[i]
		}
		n = n%total - g.moves[i].weight
	}
}

// event is a move with its arguments.
type event struct {
	move *move
	a, b int
}

func (e event) GoString() string { return fmt.Sprintf("%s(%d,%d)", e.move.name, e.a, e.b) }

// history is all that is random in one run.
type history struct {
	Genre                            *genre
	Nodes                            []int
	Policy, Detail, Strategy, Choice int
	First, Second                    image
	Events                           []event
}

// rapid favours small numbers, which would starve the rarer moves.
var even = rapid.Map(rapid.Uint32(), func(n uint32) int { return int(n * 2654435761 >> 12) })

var randomHistory = rapid.Custom(func(t *rapid.T) history {
	h := history{
		Genre:    pick(genres, even.Draw(t, "genre")),
		Nodes:    rapid.SliceOfN(even, 2, 7).Draw(t, "nodes"),
		Policy:   even.Draw(t, "policy"),
		Detail:   even.Draw(t, "detail"),
		Strategy: even.Draw(t, "strategy"),
		Choice:   even.Draw(t, "choice"),
		First:    pick([]image{v1, v3, v3, port1, draining, configured}, even.Draw(t, "first")),
		Second:   pick(images, even.Draw(t, "second")),
	}
	events := rapid.SliceOfN(rapid.Map(rapid.Uint64(), func(n uint64) event {
		n *= 0x9e3779b97f4a7c15
		return event{h.Genre.moveAt(int(n >> 44)), int(n>>24) % 360, int(n>>4) % 360}
	}), 0, 20)
	// A long list that can still shrink to nothing.
	for range 24 {
		h.Events = append(h.Events, events.Draw(t, "events")...)
	}
	return h
})

// play runs a history, then ends all faults and expects the release to finish.
func play(t failer, h history, broken sabotage) {
	var nodes []simNode
	for i, trait := range h.Nodes {
		nodes = append(nodes, nodeFor(i, trait))
	}
	policy := policyFor(h.Policy, h.Detail)
	choose(&policy, h.Choice)
	s := newSim(t, settings{generation: 1, target: h.First, policy: policy}, nodes...)
	s.sabotage, s.queueLength = broken, pick([]int{1, 2, 64}, h.Detail/18)
	s.setLongLine(pick([]int{1, 1, 2, maxInFlight}, h.Choice/512))
	s.pullTakes = pick([]time.Duration{0, 4 * time.Second}, h.Strategy/16)
	s.safeguards = safeguardsFor(h.Strategy / 32)
	h.Genre.begin(s, h)
	for _, e := range h.Events {
		e.move.play(s, e.a, e.b)
		s.checkAlways()
	}
	h.Genre.end(s, h)
}

func beginUnstaged(s *sim, h history) {
	s.pass(10 * time.Second)
	if h.Strategy%3 == 1 {
		s.addPeer()
	}
	s.release(h.Second)
}

func beginStaged(s *sim, h history) {
	if h.Strategy/4%4 == 3 {
		// One apply opts in and changes the template.
		s.unpark()
	}
	s.pass(10 * time.Second)
	s.stage(pick(strategies, h.Strategy))
	s.release(h.Second)
	s.park()
}

// heal ends every fault, and applies a template that can be rolled out.
func (s *sim) heal(h history) {
	if s.stripsLabels = false; len(s.processes) > 1 && slices.ContainsFunc(s.pods.sorted(), func(p simPod) bool { return p.Hash == "" }) {
		// Only the controller that made such a pod knows what it is, so two never agree.
		s.restart(0, answered)
		s.restart(1, answered)
	}
	s.park()
	s.failRevisionWrites(false)
	s.configMaps.heal()
	s.registryDownUntil = s.now
	s.edit(func(s *settings) {
		if s.policy.OnDelete || s.policy.Invalid {
			s.policy = policyFor(h.Policy%7, h.Detail)
		}
		s.policy.Paused = false
	})
	// Which pods have lost their labels or their revision does not matter to a new template.
	s.release(final)
	s.edit(func(s *settings) { s.permit = nil })
	for _, name := range s.nodeNames() {
		s.harm(name)
		s.editNode(name, func(n *simNode) {
			*n = simNode{name: n.name, zone: n.zone, pool: pick(harmlessPools, len(n.pool)), tainted: n.tainted, scarce: n.scarce, full: n.full && s.rollout == nil && !s.settings().policy.Unavailable.IsZero()}
		})
	}
	if !slices.ContainsFunc(s.nodeNames(), func(name string) bool { return !s.nodes[name].tainted }) {
		s.putNode(nodeFor(9, 0))
	}
	s.freeAllNodes()
	s.round()
	s.collectGarbage()
}

func endUnstaged(s *sim, h history) {
	s.heal(h)
	s.pass(time.Hour)
	s.checkConverged()
	s.checkPoolsConverge()
}

func endStaged(s *sim, h history) {
	if s.rollout != nil && s.rollout.Spec.BlueGreen != nil && policyFor(h.Policy%7, h.Detail).Pods != s.settings().policy.Pods ||
		s.settings().policy.CannotPreview() != "" {
		s.stage(strategies[0])
	}
	s.heal(h)
	for range 4 {
		s.pass(time.Minute)
		s.ask(v1alpha1.ActionPromoteFull)
	}
	s.pass(time.Hour)
	s.checkConverged()
	s.checkPoolsConverge()
}

// beginGood starts a release that works, on a fleet that may have a sick node and
// old pods that take longer to stop than the deadline allows.
func beginGood(s *sim, h history) {
	policy := policyFor(h.Policy%7, h.Detail)
	policy.ProgressDeadline = 2 * time.Minute
	// Without node-share, so that every node has to end with the release.
	choose(&policy, h.Choice%64)
	sick := h.Strategy/2%2 == 1
	if sick && !policy.Surges() {
		// The sick node is unavailable, and so takes up one of the slots.
		policy.Unavailable = apis.Budget{Value: 2}
	}
	s.edit(func(s *settings) { s.policy = policy })
	for _, name := range s.nodeNames() {
		s.editNode(name, func(n *simNode) { n.full = false })
	}
	if s.stage(strategies[h.Strategy%2]); policy.CannotPreview() != "" {
		s.stage(strategies[0])
	}
	s.pass(time.Minute)
	s.editNode("n0", func(n *simNode) { n.sick = sick })
	s.pass(2 * time.Second)
	s.release(final)
	s.exchange()
	s.releaseIsGood = true
}

func endGood(s *sim, _ history) {
	s.pass(10 * time.Minute)
	s.freeAllNodes()
	if s.pass(2 * time.Hour); !s.releaseIsGood {
		return
	}
	for _, name := range s.nodeNames() {
		if !s.nodes[name].sick && s.pods.count(name, func(p simPod) bool { return p.serving() && p.image == final }) != 1 {
			s.violate("good release: node %s does not serve it", name)
		}
	}
	if phase := s.status().Phase; phase != v1alpha1.PhaseComplete {
		s.violate("good release: it is %s", phase)
	}
}

func TestSimulatedHistoriesKeepEveryPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) { play(t, randomHistory.Draw(t, "history"), sabotage{}) })
}

func (s *sim) story() string {
	var b strings.Builder
	for _, was := range s.settingsLog[max(len(s.settingsLog)-5, 0):] {
		fmt.Fprintf(&b, "settings: #%d generation %d, target %s, unparked %t, %v, %v\n", was.uid, was.generation, was.target, was.unparked, was.policy, was.permit)
	}
	for _, object := range s.settings().revisions {
		fmt.Fprintf(&b, "revision %d %s %v\n", object.Revision, object.Name, object.Annotations)
	}
	status := s.status()
	fmt.Fprintf(&b, "release of %s: %s, %s: %s; the Service is pinned to %q\n", status.Revision, status.Stage, status.Phase, status.Message, s.pinned)
	if p := s.processes[0]; p.acts() {
		fmt.Fprintf(&b, "permit %+v\n", p.spec.Permit)
		for _, n := range p.fleet.Nodes(s.now) {
			fmt.Fprintf(&b, "node %s is %s: %s %v, surge=%t unavailable=%t\n", n.Name, n.State, n.Reason, n.Trouble, n.HoldsSurge, n.HoldsUnavailable)
		}
	}
	for _, a := range s.sent[max(len(s.sent)-6, 0):] {
		fmt.Fprintf(&b, "sent %s %s %s (%s) %s\n", a.Verb, a.Pod, imageOf(a.Revision), a.Purpose, a.Mark)
	}
	for _, p := range s.pods.sorted() {
		fmt.Fprintf(&b, "pod %s %s overrides=%s mark=%s bound=%t ready=%t terminating=%t dead=%t\n", p.Name, string(p.image)+"/"+p.Hash, p.Overrides, p.Mark, p.Bound, p.Ready, p.Terminating, p.Dead)
	}
	for _, p := range s.sortedPullers() {
		fmt.Fprintf(&b, "puller on %s for %s: state %d\n", p.Node, p.Hash, p.State)
	}
	fmt.Fprintf(&b, "%d controllers; nodes: %+v\n", len(s.processes), s.nodes)
	return b.String()
}

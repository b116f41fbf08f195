package plan

import (
	"flag"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/util/intstr"
	"pgregory.net/rapid"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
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

// move is one thing that can happen. Its arguments pick among what there is.
type move struct {
	name   string
	weight int
	play   func(s *sim, a, b int)
}

func pick[T any](from []T, i int) T { return from[i%len(from)] }

func onProcess(play func(s *sim, p *process, b int)) func(*sim, int, int) {
	return func(s *sim, a, b int) { play(s, pick(s.processes, a), b) }
}

func onRequest(play func(s *sim, p *process, r *request, b int)) func(*sim, int, int) {
	return func(s *sim, a, b int) {
		if p := pick(s.processes, a); len(p.requests) > 0 {
			play(s, p, pick(p.requests, a/2), b)
		}
	}
}

func onPod(play func(s *sim, p simPod)) func(*sim, int, int) {
	return func(s *sim, a, _ int) {
		if len(s.pods) > 0 {
			play(s, pick(s.pods.sorted(), a))
		}
	}
}

func onNode(play func(s *sim, name string)) func(*sim, int, int) {
	return func(s *sim, a, _ int) {
		if len(s.nodes) > 0 {
			name := pick(s.nodeNames(), a)
			s.harm(name)
			play(s, name)
		}
	}
}

var moves = []move{
	{"nothing", 1, func(*sim, int, int) {}},
	{"think", 14, onProcess(func(s *sim, p *process, _ int) { s.think(p) })},
	{"round", 10, func(s *sim, _, _ int) { s.round() }},
	{"pass time well", 3, func(s *sim, a, _ int) { s.pass(time.Duration(1+a%8) * time.Second) }},
	{"pass time", 6, func(s *sim, a, _ int) {
		s.now = s.now.Add(pick([]time.Duration{300 * time.Millisecond, time.Second, 2 * time.Second, 6 * time.Second, 61 * time.Second}, a))
	}},
	{"show pods", 8, onProcess(func(s *sim, p *process, b int) { s.showPods(p, pick([]int{1, 3, everything}, b)) })},
	{"show nodes", 3, onProcess(func(s *sim, p *process, b int) { s.showNodes(p, pick([]int{1, everything}, b)) })},
	{"show settings", 5, func(s *sim, a, _ int) { s.showSettings(a % len(s.processes)) }},
	{"relist", 1, onProcess(func(s *sim, p *process, _ int) { s.relist(p) })},
	{"execute", 8, onRequest(func(s *sim, p *process, r *request, b int) { s.execute(p, r, fate(b)%fateCount) })},
	{"reply", 8, onRequest(func(s *sim, p *process, r *request, _ int) { s.reply(p, r) })},
	{"answer all unseen", 8, onProcess(func(s *sim, p *process, _ int) {
		for len(p.requests) > 0 {
			s.reply(p, p.requests[0])
		}
		s.think(p)
	})},
	{"run pod", 6, onPod(func(s *sim, p simPod) { s.run(p) })},
	{"run all pods", 4, func(s *sim, _, _ int) {
		for _, p := range s.pods.sorted() {
			s.run(p)
		}
	}},
	{"edit template", 4, func(s *sim, a, _ int) { s.edit(func(s *settings) { s.target = pick(images, a) }) }},
	{"edit policy", 1, func(s *sim, a, b int) { s.edit(func(s *settings) { s.policy = policyFor(a, b) }) }},
	{"pause or resume", 1, func(s *sim, a, _ int) { s.edit(func(s *settings) { s.policy.Paused = a%3 == 0 }) }},
	{"edit permit", 2, func(s *sim, a, b int) { s.edit(func(s *settings) { s.permit = permitFor(a, b) }) }},
	{"evict pod", 2, onPod(func(s *sim, p simPod) { s.harm(p.Node); s.meddle(p.Node, nil); s.deletePod(p) })},
	{"fail pod", 1, onPod(func(s *sim, p simPod) {
		if s.harm(p.Node); p.Bound {
			s.failPod(p)
		}
	})},
	{"crash pod", 2, onPod(func(s *sim, p simPod) {
		if s.harm(p.Node); p.Ready {
			s.crashPod(p)
		}
	})},
	{"add node", 1, func(s *sim, a, b int) {
		if n := nodeFor(a%9, b); s.nodes[n.name].name == "" {
			s.putNode(n)
		}
	}},
	{"remove node", 1, onNode(func(s *sim, name string) { s.meddle(name, nil); s.removeNode(name) })},
	{"node down or up", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.down = !n.down }) })},
	{"taint node", 1, onNode(func(s *sim, name string) {
		s.meddle(name, nil)
		s.editNode(name, func(n *simNode) { n.tainted = !n.tainted })
	})},
	{"restart", 2, func(s *sim, a, b int) { s.restart(a%len(s.processes), fate(b)%fateCount) }},
	{"start or stop a second controller", 1, func(s *sim, _, b int) {
		if len(s.processes) == 1 {
			s.addPeer()
			return
		}
		s.abandon(s.processes[1], fate(b)%fateCount)
		s.lastPeer, s.processes = s.seen(s.processes[1]), s.processes[:1]
	}},
	{"delete and create the DaemonSet", 1, func(s *sim, a, _ int) {
		if a%4 == 0 {
			s.edit(func(s *settings) { s.incarnation++; s.stable = "" })
			s.collectGarbage()
		}
	}},
}

func (s *sim) addPeer() {
	s.processes = append(s.processes, s.boot(newBooks(), Past{}))
	s.peers = true
}

func (s *sim) collectGarbage() {
	for _, p := range s.pods.sorted() {
		if p.incarnation != s.settings().incarnation {
			s.harm(p.Node)
			s.meddle(p.Node, nil)
			s.deletePod(p)
		}
	}
}

func nodeFor(i, trait int) simNode {
	return simNode{name: fmt.Sprint("n", i), zone: fmt.Sprint("z", i%3), full: trait%5 == 4}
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
	p.ProgressDeadline = 10 * time.Minute
	return p
}

func permitFor(a, b int) *release.Permit {
	phase := pick([]release.Phase{release.Canary, release.Canary, release.Canary, release.Full, release.Aborted, release.Preview, release.Switched, release.Waiting}, a)
	if b%7 == 6 {
		return nil
	}
	share := pick([]intstr.IntOrString{intstr.FromInt32(1), intstr.FromInt32(2), intstr.FromString("50%")}, b)
	return &release.Permit{Phase: phase, Share: share, SpreadBy: "zone"}
}

// turn is a move with its arguments.
type turn struct{ move, a, b int }

func (t turn) GoString() string { return fmt.Sprintf("%s(%d,%d)", moves[t.move].name, t.a, t.b) }

// history is all that is random in one run.
type history struct {
	Nodes          []int
	Policy, Detail int
	Peer           bool
	First, Second  image
	Turns          []turn
}

var randomHistory = rapid.Custom(func(t *rapid.T) history {
	var weighted []int
	for i, m := range moves {
		for range m.weight {
			weighted = append(weighted, i)
		}
	}
	// rapid favours small numbers, which would starve the rarer moves.
	even := rapid.Map(rapid.Uint32(), func(n uint32) int { return int(n * 2654435761 >> 12) })
	turns := rapid.Custom(func(t *rapid.T) turn {
		return turn{pick(weighted, even.Draw(t, "move")), even.Draw(t, "a") % 360, even.Draw(t, "b") % 360}
	})
	return history{
		Nodes:  rapid.SliceOfN(even, 2, 7).Draw(t, "nodes"),
		Policy: even.Draw(t, "policy"),
		Detail: even.Draw(t, "detail"),
		Peer:   even.Draw(t, "peer")%3 == 1,
		First:  pick([]image{v1, v1, port1}, even.Draw(t, "first")),
		Second: pick(images, even.Draw(t, "second")),
		Turns:  slicesOf(t, turns),
	}
})

// slicesOf draws a long list that can still shrink to nothing.
func slicesOf(t *rapid.T, turns *rapid.Generator[turn]) []turn {
	var all []turn
	for range 24 {
		all = append(all, rapid.SliceOfN(turns, 0, 20).Draw(t, "turns")...)
	}
	return all
}

// play runs a history, then ends all faults and expects the update to finish.
func play(h history, broken sabotage) *sim {
	var nodes []simNode
	for i, trait := range h.Nodes {
		nodes = append(nodes, nodeFor(i, trait))
	}
	s := newSim(settings{generation: 1, target: h.First, policy: policyFor(h.Policy, h.Detail)}, nodes...)
	s.sabotage = broken
	s.pass(10 * time.Second)
	if h.Peer {
		s.addPeer()
	}
	s.edit(func(s *settings) { s.target = h.Second })
	for _, t := range h.Turns {
		moves[t.move].play(s, t.a, t.b)
		if s.checkAlways(); s.violation != nil {
			return s
		}
	}

	s.edit(func(s *settings) {
		if s.target != v1 && s.target != v2 && (!s.target.hasPort() || s.policy.Unavailable.IsZero()) {
			s.target = v3
		}
		if s.policy.OnDelete || s.policy.Invalid {
			s.policy = policyFor(h.Policy%7, h.Detail)
			s.target = v3
		}
		s.policy.Paused = false
	})
	s.edit(func(s *settings) { s.permit = nil })
	for _, name := range s.nodeNames() {
		s.editNode(name, func(n *simNode) { n.down, n.full = false, n.full && !s.settings().policy.Unavailable.IsZero() })
	}
	s.round()
	s.collectGarbage()
	s.pass(time.Hour)
	s.checkConverged()
	return s
}

func TestSimulatedHistoriesKeepEveryPromise(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		if s := play(randomHistory.Draw(t, "history"), sabotage{}); s.violation != nil {
			t.Fatal(s.violation)
		}
	})
}

func (s *sim) story() string {
	var b strings.Builder
	for _, was := range s.settingsLog[max(len(s.settingsLog)-5, 0):] {
		fmt.Fprintf(&b, "settings: #%d generation %d, target %s, stable %s, %v, %v\n", was.incarnation, was.generation, was.target, was.stable, was.policy, was.permit)
	}
	for _, a := range s.sent[max(len(s.sent)-14, 0):] {
		fmt.Fprintf(&b, "sent %s %s (%s) %s\n", a.Verb, a.Pod, a.Purpose, a.Mark)
	}
	for _, p := range s.pods.sorted() {
		fmt.Fprintf(&b, "pod %s %s mark=%s bound=%t ready=%t terminating=%t dead=%t\n", p.Name, p.Hash, p.Mark, p.Bound, p.Ready, p.Terminating, p.Dead)
	}
	fmt.Fprintf(&b, "%d controllers; nodes (down, tainted, full): %v\n", len(s.processes), s.nodes)
	return b.String()
}

func TestSimulationCatchesABrokenEngine(t *testing.T) {
	for name, tc := range map[string]struct {
		sabotage sabotage
		want     string
	}{
		"names that are no lock": {
			sabotage{onAction: func(a *Action, n uint64) {
				if a.Verb == Create {
					a.Pod += fmt.Sprint("-", n)
				}
			}},
			"AtMostOne:",
		},
		"slots that are forgotten": {
			sabotage{beforeNext: func(f *Fleet) { f.ledger.surge.Used, f.ledger.unavailable.Used = 0, 0 }},
			"budget:",
		},
		"deletes without their precondition": {
			sabotage{onAction: func(a *Action, _ uint64) { a.ResourceVersion = "" }},
			"AtLeastOne:",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 5000 {
				if s := play(randomHistory.Example(seed), tc.sabotage); s.violation != nil && strings.HasPrefix(s.violation.Error(), tc.want) {
					t.Logf("caught by history %d", seed)
					return
				}
			}
			t.Errorf("no history broke the promise %q", tc.want)
		})
	}
}

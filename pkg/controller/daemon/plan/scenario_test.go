package plan

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

var (
	one         = apis.Budget{Value: 1}
	surge       = apis.Policy{Pods: wellknown.BestEffort, Surge: one}
	deleteFirst = apis.Policy{Pods: wellknown.BestEffort, Unavailable: one}
	both        = apis.Policy{Pods: wellknown.BestEffort, Surge: one, Unavailable: one}
	atMostOne   = apis.Policy{Pods: wellknown.AtMostOne, Unavailable: one}
	atLeastOne  = apis.Policy{Pods: wellknown.AtLeastOne, Surge: one}
)

// rolledOut is a cluster of four nodes that run an image, which is stable.
func rolledOut(t *testing.T, policy apis.Policy, running image) *sim {
	policy.ProgressDeadline = 10 * time.Minute
	s := newSim(t, settings{generation: 1, target: running, policy: policy}, nodeFor(0, 0), nodeFor(1, 0), nodeFor(2, 0), nodeFor(3, 0))
	s.pass(time.Minute)
	s.sent = nil
	return s
}

func (s *sim) grant(p release.Permit) { s.edit(func(s *settings) { s.permit = &p }) }

func (s *sim) podOn(node string) simPod {
	pods := s.pods.sorted()
	return pods[slices.IndexFunc(pods, func(p simPod) bool { return p.Node == node })]
}

func (s *sim) evict(node string) { s.removeByHand(s.podOn(node)) }

func (s *sim) down(node string) { s.editNode(node, func(n *simNode) { n.down = true }) }
func (s *sim) fill(node string) { s.editNode(node, func(n *simNode) { n.full = true }) }

// picture is each node's serving images, its state and its cause. What is said of a node
// that is only overdue has tests of its own.
func (s *sim) picture() []string {
	var out []string
	for _, n := range s.processes[0].fleet.Nodes(s.now) {
		var serving []string
		for _, p := range s.pods.sorted() {
			if p.Node == n.Name && p.serving() {
				serving = append(serving, string(p.image))
			}
		}
		slices.Sort(serving)
		line := fmt.Sprint(serving, " ", n.standing())
		if n.Trouble.isFault() {
			line += " " + string(n.Trouble.Cause)
		}
		out = append(out, line)
	}
	return out
}

func canary(nodes int32) release.Permit {
	return release.Permit{Phase: release.Canary, Share: intstr.FromInt32(nodes)}
}

func TestUpdatesEndWhereTheyShould(t *testing.T) {
	const (
		old, updated = "[v1] Outdated", "[v2] Updated"
		stalled      = wellknown.ReasonProgressDeadlineExceeded
	)
	for name, tc := range map[string]struct {
		policy  apis.Policy
		running image
		script  func(*sim)
		want    []string
		reason  wellknown.ConditionReason
		stable  image
	}{
		"a surge finishes": {
			surge, v1, func(s *sim) { s.release(v2) },
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a release that never starts takes no pod under a surge": {
			surge, v1, func(s *sim) { s.release(broken) },
			[]string{"[v1] Surging", old, old, old}, stalled, v1,
		},
		"a release that never starts takes one pod without": {
			deleteFirst, v1, func(s *sim) { s.release(broken) },
			[]string{"[] Starting", old, old, old}, stalled, v1,
		},
		"a release that dies after it was Ready stops, also across a restart": {
			surge, v1, func(s *sim) { s.release(flaky); s.pass(time.Minute); s.restart(0, answered) },
			[]string{"[] Blocked CrashLoop", old, old, old}, stalled, v1,
		},
		"under AtLeastOne such a release takes no pod": {
			atLeastOne, v1, func(s *sim) { s.release(flaky) },
			[]string{"[v1] Blocked CrashLoop", old, old, old}, stalled, v1,
		},
		"a fix gets through when every node is broken": {
			atMostOne, broken, func(s *sim) { s.release(v2) },
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a full node is named and holds up no other": {
			surge, v1, func(s *sim) { s.fill("n0"); s.release(v2) },
			[]string{"[v1] Blocked InsufficientResources", updated, updated, updated}, stalled, v1,
		},
		"a full node falls back": {
			both, v1, func(s *sim) { s.fill("n0"); s.release(v2) },
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a node with one device falls back": {
			both, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.full, n.scarce = true, CauseDeviceUnavailable })
				s.release(v2)
			},
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a node whose device is of no use keeps its pod": {
			both, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.cramped, n.scarce = true, CauseDeviceUnavailable })
				s.release(v2)
			},
			[]string{"[v1] Blocked DeviceUnavailable", updated, updated, updated}, stalled, v1,
		},
		"a node with aligned CPUs for one pod falls back": {
			both, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.full, n.scarce = true, CauseTopologyRefused })
				s.release(v2)
			},
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a node whose aligned CPUs are of no use keeps its pod": {
			both, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.cramped, n.scarce = true, CauseTopologyRefused })
				s.release(v2)
			},
			[]string{"[v1] Blocked TopologyRefused", updated, updated, updated}, stalled, v1,
		},
		"a node that the kubelet refuses is measured again": {
			both, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.full, n.cramped, n.scarce = true, true, CauseTopologyRefused })
				s.release(v2)
				s.pass(time.Minute)
				s.editNode("n0", func(n *simNode) { n.cramped = false })
			},
			[]string{updated, updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a port conflict blocks a surge": {
			atLeastOne, port1, func(s *sim) { s.release(port2) },
			slices.Repeat([]string{"[port1] Blocked PodConflict"}, 4), stalled, port1,
		},
		"a port conflict falls back": {
			both, port1, func(s *sim) { s.release(port2) },
			slices.Repeat([]string{"[port2] Updated"}, 4), wellknown.ReasonComplete, port2,
		},
		"a fallback that fails keeps its slot": {
			both, v1, func(s *sim) {
				for _, n := range s.nodeNames() {
					s.fill(n)
				}
				s.release(flaky)
			},
			[]string{"[] Blocked CrashLoop", old, old, old}, stalled, v1,
		},
		"a node that was only measured for a fallback gives its slot back when another fails": {
			apis.Policy{Pods: wellknown.BestEffort, Surge: apis.Budget{Value: 4}, Unavailable: one}, port1, func(s *sim) {
				s.release(port2)
				for s.count(Measure) < 2 {
					s.round()
				}
				s.crashPod(s.podOn("n0"))
				s.down("n0")
			},
			[]string{"[] Blocked CrashLoop", "[port1] Outdated", "[port1] Outdated", "[port1] Outdated"}, stalled, port1,
		},
		"a down node uses up the budget and is named": {
			deleteFirst, v1, func(s *sim) { s.down("n3"); s.release(v2) },
			[]string{old, old, old, "[] Down NodeDown"}, stalled, v1,
		},
		"a down node is skipped on request, also in mid-update": {
			deleteFirst, v1, func(s *sim) {
				s.down("n3")
				// A restart has only timestamps, in whole seconds, to tell which came first.
				s.pass(time.Second)
				s.release(v2)
				s.pass(time.Minute)
				s.edit(func(s *settings) { s.policy.SkipDownNodes = true })
				s.restart(0, answered)
			},
			[]string{updated, updated, updated, "[] Down"}, wellknown.ReasonComplete, v2,
		},
		"a node that went down in the second of the release is skipped too": {
			deleteFirst, v1, func(s *sim) {
				s.down("n3")
				s.exchange()
				s.release(v2)
				s.exchange()
				s.pass(time.Minute)
				s.edit(func(s *settings) { s.policy.SkipDownNodes = true })
			},
			[]string{updated, updated, updated, "[] Down"}, wellknown.ReasonComplete, v2,
		},
		"a node that goes down after its turn is never skipped": {
			apis.Policy{Pods: wellknown.BestEffort, Unavailable: one, SkipDownNodes: true, MinReady: time.Minute}, v1, func(s *sim) {
				s.pass(time.Minute)
				s.release(v2)
				s.pass(10 * time.Second)
				s.editNode("n0", func(n *simNode) { n.down, n.tainted = true, true })
				s.restart(0, answered)
			},
			[]string{"[] Down NodeDown", old, old, old}, stalled, v1,
		},
		"a canary that goes down between its two pods is not skipped after a restart": {
			apis.Policy{Pods: wellknown.BestEffort, Unavailable: one, SkipDownNodes: true}, v1, func(s *sim) {
				s.release(v2)
				s.grant(canary(1))
				s.exchange()
				s.restart(0, answered)
				s.down(s.sent[0].Node)
			},
			[]string{"[] Down NodeDown", old, old, old}, stalled, v1,
		},
		"a canary that a restart finds without a pod keeps its slot when it goes down": {
			apis.Policy{Pods: wellknown.AtMostOne, Unavailable: one, SkipDownNodes: true}, v1, func(s *sim) {
				s.release(v2)
				s.grant(canary(2))
				s.round()
				s.restart(0, answered)
				s.think(s.processes[0])
				s.down(s.sent[0].Node)
			},
			[]string{"[] Down NodeDown", old, old, old}, stalled, v1,
		},
		"a node that is tainted before its new pod is bound frees its slot": {
			deleteFirst, v1, func(s *sim) {
				s.release(v2)
				s.round()
				s.exchange()
				s.editNode("n0", func(n *simNode) { n.tainted = true })
			},
			[]string{"[] Misscheduled", updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"a release that takes a node down is followed there by its fix": {
			apis.Policy{Pods: wellknown.BestEffort, Unavailable: one, SkipDownNodes: true}, v1, func(s *sim) {
				s.release(broken)
				s.pass(time.Minute)
				s.down("n0")
				s.release(v2)
				s.pass(time.Minute)
				if p := s.podOn("n0"); !p.Terminating {
					s.violate("pod %s of the bad release is left alone", p.Name)
				}
			},
			[]string{"[] Down", updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"AtLeastOne leaves a cut-off node its pod, and names it": {
			atLeastOne, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.down, n.tainted = true, true })
				s.release(v2)
				s.pass(time.Hour)
				if p := s.podOn("n0"); p.Terminating {
					s.violate("pod %s was deleted", p.Name)
				}
			},
			[]string{"[] Down NodeDown", updated, updated, updated}, wellknown.ReasonComplete, v2,
		},
		"AtLeastOne sits out a failing probe of a pod that is in the way": {
			atLeastOne, port1, func(s *sim) {
				s.release(port2)
				s.failProbe(s.podOn("n0"))
				s.exchange()
			},
			slices.Repeat([]string{"[port1] Blocked PodConflict"}, 4), stalled, port1,
		},
		"a release that dies while the old pods stop is not stable": {
			apis.Policy{Pods: wellknown.BestEffort, Surge: apis.Budget{Value: 4}}, v1, func(s *sim) {
				s.release(flaky)
				for range 4 {
					s.exchange()
				}
				for range 2 {
					for _, p := range s.pods.sorted() {
						s.run(p)
					}
				}
				s.exchange()
				s.exchange()
			},
			slices.Repeat([]string{"[] Blocked CrashLoop"}, 4), stalled, v1,
		},
		"an update is not complete while no node runs it": {
			surge, v1, func(s *sim) {
				for _, n := range s.nodeNames() {
					s.down(n)
				}
				s.release(v2)
			},
			slices.Repeat([]string{"[] Down NodeDown"}, 4), stalled, v1,
		},
		"a pause finishes the node under way and gives an emptied one the stable revision": {
			atMostOne, v1, func(s *sim) {
				s.release(v2)
				s.exchange()
				s.edit(func(s *settings) { s.policy.Paused = true })
				s.evict("n2")
			},
			[]string{updated, old, old, old}, wellknown.ReasonPaused, v1,
		},
		"OnDelete updates only an emptied node": {
			apis.Policy{Pods: wellknown.AtLeastOne, OnDelete: true}, v1, func(s *sim) { s.release(v2); s.evict("n2") },
			[]string{old, old, updated, old}, wellknown.ReasonOnDelete, v1,
		},
		"invalid settings hold the update": {
			surge, v1, func(s *sim) { s.edit(func(s *settings) { s.target, s.policy.Invalid = v2, true }); s.evict("n1") },
			[]string{old, old, old, old}, wellknown.ReasonInvalidSettings, v1,
		},
		"AtMostOne in mid-surge keeps the serving pod": {
			surge, v1, func(s *sim) {
				s.release(broken)
				s.pass(time.Minute)
				s.edit(func(s *settings) {
					s.policy.Pods, s.policy.Surge, s.policy.Unavailable, s.policy.Paused = wellknown.AtMostOne, apis.Budget{}, one, true
				})
			},
			[]string{old, old, old, old}, wellknown.ReasonPaused, v1,
		},
		"a node that breaks after the update does not stall it": {
			surge, v1, func(s *sim) { s.down("n0"); s.putNode(simNode{name: "n4", down: true}); s.restart(0, answered) },
			[]string{"[] Down NodeDown", "[v1] Updated", "[v1] Updated", "[v1] Updated", "[] Down NodeDown"}, wellknown.ReasonComplete, v1,
		},
		"canaries are spread, and stay across a restart": {
			surge, v1, func(s *sim) {
				s.editNode("n1", func(n *simNode) { n.zone = "z0" })
				s.release(v2)
				s.grant(release.Permit{Phase: release.Canary, Share: intstr.FromString("50%"), SpreadBy: "zone"})
				s.pass(time.Minute)
				s.restart(0, answered)
				s.evict("n1")
				s.evict("n2")
			},
			[]string{updated, old, updated, old}, wellknown.ReasonHeld, v1,
		},
		"a canary is a preferred, healthy node": {
			deleteFirst, v1, func(s *sim) {
				s.release(v2)
				s.grant(release.Permit{Phase: release.Canary, Share: intstr.FromInt32(1), Prefer: labels.SelectorFromSet(labels.Set{"zone": "z2"})})
			},
			[]string{old, old, updated, old}, wellknown.ReasonHeld, v1,
		},
		"a canary whose pod is deleted stays the canary": {
			surge, v1, func(s *sim) {
				s.editNode("n0", func(n *simNode) { n.tainted = true })
				s.release(v2)
				s.grant(canary(1))
				s.pass(time.Minute)
				s.editNode("n0", func(n *simNode) { n.tainted = false })
				s.evict("n1")
			},
			[]string{old, updated, old, old}, wellknown.ReasonHeld, v1,
		},
		"a canary that leaves is replaced": {
			surge, v1, func(s *sim) { s.release(v2); s.grant(canary(1)); s.pass(time.Minute); s.removeNode("n0") },
			[]string{updated, old, old}, wellknown.ReasonHeld, v1,
		},
		"a canary on every node is not yet stable": {
			surge, v1, func(s *sim) { s.release(v2); s.grant(canary(4)) },
			[]string{updated, updated, updated, updated}, wellknown.ReasonHeld, v1,
		},
		"a new template takes one of the old canaries and returns the rest": {
			surge, v1, func(s *sim) {
				s.release(v3)
				s.grant(canary(3))
				s.pass(time.Minute)
				s.release(v2)
				s.grant(canary(1))
			},
			[]string{updated, old, old, old}, wellknown.ReasonHeld, v1,
		},
		"an abort returns to stable": {
			atMostOne, v1, func(s *sim) {
				s.release(v2)
				s.grant(canary(2))
				s.pass(time.Minute)
				s.grant(release.Permit{Phase: release.Aborted})
			},
			[]string{old, old, old, old}, wellknown.ReasonAborted, v1,
		},
		"a preview doubles every node, an emptied one too": {
			deleteFirst, v1, func(s *sim) {
				s.release(v2)
				s.grant(release.Permit{Phase: release.Preview})
				s.putNode(nodeFor(4, 0))
			},
			slices.Repeat([]string{"[v1 v2] Surging"}, 5), wellknown.ReasonHeld, v1,
		},
		"a stale permit removes neither pod of a preview": {
			deleteFirst, v1, func(s *sim) {
				s.release(v2)
				s.grant(release.Permit{Phase: release.Preview})
				s.pass(time.Minute)
				s.grant(release.Permit{Phase: release.Waiting})
			},
			slices.Repeat([]string{"[v1 v2] Surging"}, 4), wellknown.ReasonHeld, v1,
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := rolledOut(t, tc.policy, tc.running)
			tc.script(s)
			s.pass(20 * time.Minute)
			if diff := cmp.Diff(tc.want, s.picture()); diff != "" {
				t.Errorf("nodes (-want +got):\n%s", diff)
			}
			if got := s.processes[0].fleet.Summary(s.now).Reason; got != tc.reason {
				t.Errorf("the reason is %s, want %s", got, tc.reason)
			}
			if got := imageOf(s.settings().history().Stable); got != tc.stable {
				t.Errorf("the stable revision is %q, want %q", got, tc.stable)
			}
		})
	}
}

func (s *sim) count(verb Verb) int {
	return len(slices.DeleteFunc(slices.Clone(s.sent), func(a Action) bool { return a.Verb != verb }))
}

func TestRaisingMinReadySecondsFreesNoPod(t *testing.T) {
	s := rolledOut(t, deleteFirst, v1)
	s.edit(func(s *settings) { s.target, s.policy.MinReady = v2, time.Hour })
	s.pass(30 * time.Minute)
	if got := s.count(Delete); got != 1 {
		t.Errorf("%d pods were deleted, want 1", got)
	}
}

func TestAtMostOneGivesAnOldPodWithoutAGracePeriodOne(t *testing.T) {
	s := rolledOut(t, deleteFirst, abrupt)
	s.edit(func(s *settings) { s.target, s.policy.Pods = v2, wellknown.AtMostOne })
	s.exchange()
	if diff := cmp.Diff(new(int64(30)), s.sent[0].GraceSeconds); diff != "" {
		t.Errorf("the delete's grace period (-want +got):\n%s", diff)
	}
}

func TestOldPodStaysUntilItsSuccessorHasBeenReadyForTwoSeconds(t *testing.T) {
	s := rolledOut(t, atLeastOne, v1)
	s.release(v2)
	for s.pods.count("n0", simPod.serving) < 2 {
		s.round()
	}
	s.pass(1900 * time.Millisecond)
	early := s.count(Delete)
	s.pass(300 * time.Millisecond)
	if diff := cmp.Diff([]int{0, 1, 1}, []int{early, s.count(Confirm), s.count(Delete)}); diff != "" {
		t.Errorf("early deletes, confirmations and deletes (-want +got):\n%s", diff)
	}
}

func TestTwoControllersThatDisagreeLeaveOnePod(t *testing.T) {
	s := rolledOut(t, atLeastOne, v1)
	s.addPeer()
	s.release(v2)
	for s.pods.count("n0", simPod.serving) < 2 {
		s.round()
	}
	s.exchange()
	s.release(v1)
	s.showSettings(1)
	s.now = s.now.Add(handOverDelay)
	// Both confirm before either deletes.
	for range 2 {
		for _, p := range s.processes {
			s.think(p)
		}
		for _, p := range s.processes {
			s.reply(p, p.requests[0])
		}
	}
	if deletes, serving := s.count(Delete), s.pods.count("n0", simPod.serving); deletes != 2 || serving == 0 {
		t.Errorf("%d deletes were sent and %d pods serve, want 2 and at least 1", deletes, serving)
	}
}

func TestDeadPodsAreReplacedEverMoreSlowly(t *testing.T) {
	s := rolledOut(t, deleteFirst, v1)
	var waits []time.Duration
	for range 13 {
		died := s.podOn("n0")
		s.failPod(died)
		start := s.now
		for s.exchange(); s.pods[died.Name].UID == died.UID; s.exchange() {
			s.now = s.processes[0].wake
		}
		waits = append(waits, s.now.Sub(start)/time.Second)
		s.pass(time.Second)
	}
	if diff := cmp.Diff([]time.Duration{0, 1, 2, 4, 8, 16, 32, 64, 128, 256, 512, 900, 900}, waits); diff != "" {
		t.Errorf("seconds until the delete (-want +got):\n%s", diff)
	}
}

func manyNodes(count int) []simNode {
	nodes := make([]simNode, count)
	for i := range nodes {
		nodes[i] = simNode{name: fmt.Sprintf("node-%04d", i)}
	}
	return nodes
}

func TestCreatesStartSlowlyAndStopAtAFailingRound(t *testing.T) {
	s := newSim(t, settings{generation: 1, target: v1, policy: surge}, manyNodes(100)...)
	p := s.processes[0]
	var rounds []int
	for _, f := range []fate{answered, answered, answered, turnedAway, turnedAway} {
		s.think(p)
		rounds = append(rounds, len(p.requests))
		for len(p.requests) > 0 {
			s.execute(p, p.requests[0], f)
			s.reply(p, p.requests[0])
		}
	}
	s.now = p.wake
	s.think(p)
	if diff := cmp.Diff([]int{1, 2, 4, 8, 0, 1}, append(rounds, len(p.requests))); diff != "" {
		t.Errorf("creates in each round (-want +got):\n%s", diff)
	}
}

func TestASlowCreateHoldsUpNoOtherNode(t *testing.T) {
	s := newSim(t, settings{generation: 1, target: v1, policy: surge}, manyNodes(2)...)
	p := s.processes[0]
	s.think(p)
	s.now = p.wake
	s.think(p)
	if got := len(p.requests); got != 2 {
		t.Errorf("%d creates are in flight, want 2", got)
	}
}

func TestACreateWithAnUnknownOutcomeIsRetriedUnderItsName(t *testing.T) {
	for _, lost := range []fate{requestLost, replyLost} {
		s := newSim(t, settings{generation: 1, target: v1, policy: surge}, manyNodes(1)...)
		p := s.processes[0]
		s.think(p)
		s.execute(p, p.requests[0], lost)
		s.reply(p, p.requests[0])
		s.now = s.now.Add(time.Second)
		s.think(p)
		s.pass(time.Minute)
		if len(s.pods) != 1 || s.sent[1].Verb != Create || s.sent[1].Pod != s.sent[0].Pod {
			t.Errorf("fate %d: %d pods after %+v", lost, len(s.pods), s.sent)
		}
	}
}

func TestACanaryWhoseNodeRegistersAgainIsNotReplaced(t *testing.T) {
	s := rolledOut(t, deleteFirst, v1)
	s.release(v2)
	s.grant(canary(1))
	s.pass(time.Minute)
	picked := s.nodes[s.sent[0].Node]
	s.removeNode(picked.name)
	s.exchange()
	s.putNode(picked)
	s.pass(time.Minute)
	if got := s.count(Delete); got != 1 {
		t.Errorf("%d pods were deleted, want 1", got)
	}
}

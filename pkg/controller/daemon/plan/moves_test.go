package plan

import (
	"slices"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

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

// mishaps happen in every history. None of them may fail a good release.
var mishaps = []move{
	{"nothing", 1, func(*sim, int, int) {}},
	{"think", 14, onProcess(func(s *sim, p *process, _ int) { s.think(p) })},
	{"round", 10, func(s *sim, _, _ int) { s.round() }},
	{"pass time well", 3, func(s *sim, a, _ int) { s.pass(time.Duration(1+a%8) * time.Second) }},
	{"show pods", 8, onProcess(func(s *sim, p *process, b int) { s.showPods(p, pick([]int{1, 3, everything}, b)) })},
	{"show nodes", 3, onProcess(func(s *sim, p *process, b int) { s.showNodes(p, pick([]int{1, everything}, b)) })},
	{"show settings", 5, func(s *sim, a, _ int) { s.showSettings(a % len(s.processes)) }},
	{"relist", 1, onProcess(func(s *sim, p *process, _ int) { s.relist(p) })},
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
	{"restart", 2, func(s *sim, a, b int) { s.restart(a%len(s.processes), fate(b)%fateCount) }},
	{"store a mark", 5, onProcess(func(s *sim, p *process, _ int) { s.storeMark(p) })},
	{"lose a request", 2, onRequest(func(s *sim, p *process, r *request, b int) { s.execute(p, r, fate(b)%refused) })},
	{"refuse a write", 1, onRequest(func(s *sim, p *process, r *request, _ int) {
		if r.Verb == Create || r.Verb == Delete {
			s.execute(p, r, refused)
			s.reply(p, r)
			s.think(p)
		}
	})},
	{"all probes fail for a moment", 2, func(s *sim, a, _ int) { s.blip(time.Duration(1+a%4) * time.Second) }},
}

// stagedMoves happen where there may be a DaemonRollout.
var stagedMoves = []move{
	{"report", 8, func(s *sim, _, _ int) { s.think(s.processes[0]); s.sendReport() }},
	{"sync the DaemonRollout", 8, func(s *sim, a, _ int) { s.syncRollout(failingWrite(max(a%8-4, 0)) % failingWriteCount) }},
	{"show the permit", 6, onProcess(func(s *sim, p *process, _ int) { s.showPermit(p) })},
}

// operatorMoves are what people and their tools do to a release.
var operatorMoves = []move{
	{"request", 8, func(s *sim, a, _ int) {
		s.ask(pick([]v1alpha1.Action{
			v1alpha1.ActionPromote, v1alpha1.ActionPromote, v1alpha1.ActionPromote, v1alpha1.ActionPromoteFull,
			v1alpha1.ActionAbort, v1alpha1.ActionAbort, v1alpha1.ActionRetry,
		}, a))
	}},
	{"let the release run", 6, func(s *sim, a, _ int) { s.pass(time.Duration(2+a%12) * time.Second) }},
	{"delete or replace the DaemonRollout", 2, func(s *sim, a, b int) {
		switch {
		case a%3 == 0:
			s.putRollout(nil)
		case a%3 == 1 && s.rollout != nil:
			s.putStatus(v1alpha1.DaemonRolloutStatus{})
		default:
			s.stage(pick(strategies, b))
		}
	}},
	{"change the strategy", 1, func(s *sim, a, _ int) {
		// The API server refuses that while a node has two pods for good.
		if stage := s.status().Stage; s.rollout != nil && stage != v1alpha1.StagePreview && stage != v1alpha1.StagePromoted {
			s.editStrategy(pick(strategies, a))
		}
	}},
	{"lose or regain the claim", 3, func(s *sim, a, _ int) {
		if a%4 == 0 {
			s.unpark()
		} else {
			s.park()
		}
	}},
	{"a spell under the stock controller", 1, func(s *sim, a, b int) {
		s.unpark()
		s.release(pick(images, a))
		s.pass(2 * time.Second)
		s.release(pick(images, b))
		s.park()
	}},
}

// plannerMoves put any permit in the place of a DaemonRollout's, and add a second controller.
var plannerMoves = []move{
	{"edit permit", 2, func(s *sim, a, b int) { s.edit(func(s *settings) { s.permit = permitFor(a, b) }) }},
	{"start or stop a second controller", 1, func(s *sim, _, b int) {
		if len(s.processes) == 1 {
			s.addPeer()
			return
		}
		s.abandon(s.processes[1], fate(b)%fateCount)
		s.lastPeer, s.processes = s.seen(s.processes[1]), s.processes[:1]
	}},
}

// faults happen in every history but those of a good release.
var faults = []move{
	{"pass time", 6, func(s *sim, a, _ int) {
		s.now = s.now.Add(pick([]time.Duration{300 * time.Millisecond, time.Second, 2 * time.Second, 6 * time.Second, 61 * time.Second}, a))
	}},
	{"execute", 8, onRequest(func(s *sim, p *process, r *request, b int) { s.execute(p, r, fate(b)%fateCount) })},
	{"edit template", 4, func(s *sim, a, _ int) { s.edit(func(s *settings) { s.target = pick(images, a) }) }},
	{"edit policy", 1, func(s *sim, a, b int) { s.edit(func(s *settings) { s.policy = policyFor(a, b) }) }},
	{"pause or resume", 1, func(s *sim, a, _ int) { s.edit(func(s *settings) { s.policy.Paused = a%3 == 0 }) }},
	{"evict pod", 2, onPod(func(s *sim, p simPod) { s.removeByHand(p) })},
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
	{"a node joins under a full quota", 1, func(s *sim, a, b int) { s.joinOverQuota(nodeFor(a%9, b)) }},
	{"remove node", 1, onNode(func(s *sim, name string) { s.meddle(name, nil); s.removeNode(name) })},
	{"node down or up", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.down = !n.down }) })},
	{"taint node", 1, onNode(func(s *sim, name string) {
		s.meddle(name, nil)
		s.editNode(name, func(n *simNode) { n.tainted = !n.tainted })
	})},
	{"recreate the DaemonSet with its orphans", 1, func(s *sim, _, _ int) {
		if s.recreate(true); s.revisionWritesFail && !s.abortWasMarked {
			// The only record of the abort names a DaemonSet that is gone.
			s.aborted = ""
		}
	}},
	{"delete revisions", 1, func(s *sim, a, _ int) { s.deleteRevisions(a) }},
	{"relabel pod", 1, onPod(func(s *sim, p simPod) {
		if !p.Terminating {
			s.harm(p.Node)
			s.meddle(p.Node, nil)
			s.removePod(p)
		}
	})},
	{"all nodes go down or return", 1, func(s *sim, a, _ int) {
		for _, name := range s.nodeNames() {
			s.harm(name)
			s.editNode(name, func(n *simNode) { n.down = a%3 == 0 })
		}
	}},
	{"node shuts down", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.down, n.shuttingDown = true, true }) })},
	{"mounts fail or work", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.cannotMount = !n.cannotMount }) })},
	{"node sickens or heals", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.sick = !n.sick }) })},
	{"node fills or empties", 1, onNode(func(s *sim, name string) { s.editNode(name, func(n *simNode) { n.cramped = !n.cramped }) })},
	{"a webhook on revisions goes down or returns", 1, func(s *sim, a, _ int) { s.failRevisionWrites(a%3 == 0) }},
	{"admission strips labels", 1, func(s *sim, a, _ int) { s.stripsLabels = a%4 == 0 }},
	{"delete and create the DaemonSet", 1, func(s *sim, a, _ int) {
		if a%4 == 0 {
			s.recreate(false)
			s.retried()
			s.collectGarbage()
		}
	}},
}

func (s *sim) addPeer() {
	s.processes = append(s.processes, s.boot(newBooks(), Past{}))
	s.peers, s.hadPeers = true, true
}

func (s *sim) collectGarbage() {
	for _, p := range s.pods.sorted() {
		if p.incarnation != s.settings().incarnation {
			s.removeByHand(p)
		}
	}
}

func (s *sim) release(i image) { s.edit(func(s *settings) { s.target = i }) }

func (s *sim) failRevisionWrites(fail bool) {
	if s.revisionWritesFail != fail && s.mayLoseRevision() {
		s.revisionWritesFail = fail
		// The controllers try again, as they would after a delay.
		s.edit(func(*settings) {})
	}
}

func (s *sim) blip(d time.Duration) {
	s.probesFailUntil = s.now.Add(d)
	for _, p := range s.pods.sorted() {
		if p.Ready {
			s.harm(p.Node)
			s.failProbe(p)
		}
	}
}

// mayLoseRevision is false once generations may have repeated: see recreate.
func (s *sim) mayLoseRevision() bool {
	s.lostRevision = s.lostRevision || s.settings().uid == 0
	return s.lostRevision
}

// deleteRevisions deletes all, or one of them.
func (s *sim) deleteRevisions(which int) {
	if !s.mayLoseRevision() {
		return
	}
	s.edit(func(s *settings) {
		if s.revisions = slices.Clone(s.revisions); which%2 == 0 || len(s.revisions) == 0 {
			s.revisions = nil
			return
		}
		victim := pick(s.revisions, which/2)
		s.revisions = slices.DeleteFunc(s.revisions, func(o *appsv1.ControllerRevision) bool { return o == victim })
	})
	s.lostRevisions()
}

package plan

import (
	"maps"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file keeps the referee's own account of what each controller has been shown.

// books is what the referee knows of one controller. It outlives restarts.
type books struct {
	settings settings
	stage    release.Phase
	stable   release.Hash
	fellBack bool
	// served holds the pods that it has seen Ready since it saw the template.
	served map[types.UID]bool
	// servedBefore is the image that the whole fleet served then, if there was one.
	servedBefore image
	// failedOn holds the nodes where it has seen a pod fail since they last returned.
	failedOn, down map[string]bool
	// taken holds the nodes whose serving pod it has set out to replace.
	taken map[string]*taking
	// confirmed is when its last Confirm for a node was served.
	confirmed map[string]int
	// surveyed is true for a node whose last Survey was served with AtMostOne in force.
	surveyed map[string]bool
	// failed has each node's last failed Survey or refused write, by its planner's record of the node.
	failed map[*node]failedRequest
	// overQuota holds a node's last request if a quota refused it, by the same record.
	overQuota map[*node]*request
	// sawQuotaRefuse is true from the first such refusal on.
	sawQuotaRefuse bool
	// widestShare is the most nodes that it was ever allowed to give the target.
	widestShare int
	// foundDrained is what its last Inspect of a node has found.
	foundDrained map[string]bool
	// inspected is when it was given that answer.
	inspected map[string]time.Time
	// widestPull is the most pullers that it was ever allowed.
	widestPull int
	// midTurn holds the nodes that were on their way to the target before that share.
	midTurn map[string]bool
}

type failedRequest struct {
	*request
	at time.Time
}

type taking struct {
	by     *request
	turn   wellknown.Turn
	toward release.Hash
	// planner decided it. A restart brings another.
	planner *Fleet
	// recovered is true once the node has had exactly one live pod, and that serving
	// or at least shown to the controller as serving.
	recovered bool
	// byEarlierTemplate is true if the node counts only until it serves again.
	byEarlierTemplate bool
}

// emptiedBy is true while an update by p's planner, under the same settings, has left the node unserved.
func (t *taking) emptiedBy(p *process, under int) bool {
	return t != nil && t.planner == p.fleet && !t.recovered && t.by.Verb == Delete && t.by.Purpose == ToUpdate && t.by.under == under
}

// endsOn is true for a state of the node in which it counts no longer, whether a watch or a list shows it.
func (t *taking) endsOn(n simNode) bool {
	return n.tainted || n.down && t != nil && t.byEarlierTemplate
}

func newBooks() *books {
	return &books{foundDrained: map[string]bool{}, inspected: map[string]time.Time{}, served: map[types.UID]bool{}, failedOn: map[string]bool{}, down: map[string]bool{}, taken: map[string]*taking{}, confirmed: map[string]int{}, surveyed: map[string]bool{}, failed: map[*node]failedRequest{}, overQuota: map[*node]*request{}}
}

func (b *books) refund(r *request) {
	if t := b.taken[r.Node]; t != nil && t.by == r {
		delete(b.taken, r.Node)
	}
}

func (b *books) sawPod(p simPod) {
	// A pod that crashes is Ready for a moment each time.
	if p.Ready && p.Restarts == 0 {
		b.served[p.UID] = true
	}
	if t := b.taken[p.Node]; t != nil && t.byEarlierTemplate && p.serving() {
		delete(b.taken, p.Node)
	}
	if p.Dead {
		b.failedOn[p.Node] = true
	}
}

// isDear is true for a pod that serves, or has stopped serving during the update.
func (b *books) isDear(p simPod) bool { return p.serving() || p.live() && b.served[p.UID] }

// restarting lists what a restart may lose. docs/guarantees.md names each.
func (s *sim) restarting(p *process) {
	for name, n := range s.nodes {
		// Nothing says when a node without any pod went down, or that it had a turn.
		if s.pods.count(name, anyPod) == 0 && (n.down || p.spec.Policy.Surges()) {
			delete(p.books.taken, name)
		}
		if t := p.books.taken[name]; t != nil && s.pods[t.by.Pod].Name == "" && s.pods.count(name, anyPod) > 0 && s.pods.count(name, simPod.live) == 0 {
			// All that is left there are the pods of earlier updates.
			delete(p.books.taken, name)
		}
		if n.sick && s.pods.count(name, anyPod) == 0 {
			s.releaseIsGood = false
		}
		// A pod without its labels is an old one to the next process.
		if s.pods.count(name, func(q simPod) bool { return q.Hash == "" }) > 0 {
			delete(p.books.taken, name)
		}
	}
	if h := s.settings().history(); h.Target == nil || !h.Target.Applied.Marked {
		// The release began a moment ago, and has not been marked yet.
		clear(p.books.served)
		p.books.servedBefore = ""
		if h.Target == nil {
			// Nothing says any more since when a stopping pod counts as taken.
			maps.DeleteFunc(p.books.taken, func(node string, _ *taking) bool { return s.pods.count(node, simPod.live) == 0 })
		}
	} else {
		for _, pod := range s.pods {
			// A late watch has shown it Ready for longer than it was.
			if !pod.Ready && pod.UnreadySince < max(h.Target.Applied.At.Unix(), h.Target.Abort.At.Unix()) {
				delete(p.books.served, pod.UID)
			}
			// Its timestamps are those of a pod that has never served, and its node was broken before.
			if !pod.Ready && pod.NodeWasBroken != 0 && pod.UnreadySince <= pod.Created+int64(blipPatience/time.Second) {
				delete(p.books.served, pod.UID)
			}
		}
	}
}

func (s *sim) sawSettings(p *process) {
	b, now, was := p.books, s.seen(p), p.books.settings
	stage, stable := release.Full, p.fleet.Progress(s.now).Stable
	if p.spec.Permit != nil {
		stage = p.spec.Permit.Phase
	}
	// A template counts from when it has its revision.
	recorded := b.fellBack != p.fallsBack()
	b.fellBack = p.fallsBack()
	anew := was.generation != now.generation || was.uid != now.uid || recorded
	if anew || stable != b.stable && b.stable != "" {
		b.widestShare, b.midTurn = 0, map[string]bool{}
		for name, n := range p.fleet.nodes {
			b.midTurn[name] = n.movingToGoal
		}
		s.peers = len(s.processes) > 1 || s.lastPeer.generation == now.generation && s.lastPeer.uid == now.uid
	}
	if anew || stage == release.Aborted && b.stage != stage {
		clear(b.served)
		for _, pod := range p.pods {
			if pod.Ready {
				b.sawPod(pod)
			}
		}
	}
	if recorded || was.target != now.target || was.generation != now.generation && was.uid == now.uid || was.incarnation != now.incarnation {
		s.noteRelease(p)
	}
	s.carryOverTaken(p, anew, stage, stable)
	b.settings, b.stage, b.stable = now, stage, stable
	s.noteShare(p)
}

// carryOverTaken says which nodes go on counting under the settings that a process
// has just seen.
func (s *sim) carryOverTaken(p *process, anew bool, stage release.Phase, stable release.Hash) {
	b, now, was := p.books, s.seen(p), p.books.settings
	// The way back from an abort, and a preview, have budgets of their own.
	ownBudget := func(stage release.Phase) bool { return stage != release.Canary && stage != release.Full }
	if anew {
		maps.DeleteFunc(b.taken, func(node string, t *taking) bool {
			t.byEarlierTemplate = true
			return t.by.outcome == nil || !s.staysTaken(p, node, stable)
		})
	}
	if was.uid != now.uid || was.policy != now.policy || was.permit != now.permit || stage != b.stage && (ownBudget(stage) || ownBudget(b.stage)) ||
		p.spec.Permit != nil && stable != b.stable || now.policy.Paused || p.spec.TakingOver {
		clear(b.taken)
	}
	if stage != b.stage {
		// A node on its way back to stable is on its way to the target now.
		maps.DeleteFunc(b.taken, func(_ string, t *taking) bool { return t.toward != p.spec.History.Target.Hash })
	}
}

// staysTaken is true for a node that the last template has left without a serving
// pod. It counts against the next one's budget.
func (s *sim) staysTaken(p *process, node string, stable release.Hash) bool {
	broken := func(q simPod) bool {
		return q.live() && !q.Ready && q.Mark != "" && q.Hash != "" && q.Hash != string(stable)
	}
	n := p.nodes[node]
	return !n.down && p.selects(n) && p.pods.count(node, broken) == 1 && p.pods.count(node, anyPod) == 1 && s.pods.count(node, broken) == 1 && s.pods.count(node, anyPod) == 1
}

// selects is true for a node that both the template and the stable revision select.
func (p *process) selects(n simNode) bool {
	stable := p.history.Of(string(p.books.stable), "")
	return imageOf(p.history.Target).selects(n) && imageOf(stable).selects(n)
}

func (p *process) takesAsEligible(a Action) bool {
	node, known := p.nodes[a.Node]
	return known && !node.tainted && p.selects(node) && p.inShare(a.Node)
}

func (s *sim) noteShare(p *process) {
	p.books.widestPull = max(p.books.widestPull, widthOf(p.spec.Policy, p.eligible()))
	switch b, permit := p.books, p.spec.Permit; {
	case !p.acts():
	case permit == nil || b.stable == "" || b.stable == p.spec.History.Target.Hash:
		b.widestShare = everything
	case permit.Phase == release.Canary && permit.Matching != nil:
		// checkNodeIsChosen judges which nodes such a step takes.
		b.widestShare = max(b.widestShare, len(p.nodes))
	case permit.Phase == release.Canary:
		b.widestShare = max(b.widestShare, apis.BudgetFrom(permit.Share).Of(p.eligible()))
	case permit.Phase != release.Waiting && permit.Phase != release.Aborted:
		b.widestShare = everything
	}
}

func (s *sim) sawNode(p *process, c change[simNode]) {
	if was := p.books.down[c.object.name]; was && !c.deleted && !c.object.down {
		delete(p.books.failedOn, c.object.name)
	}
	p.books.down[c.object.name] = c.object.down && !c.deleted
	if c.deleted || p.books.taken[c.object.name].endsOn(c.object) {
		delete(p.books.taken, c.object.name)
	}
	s.noteShare(p)
}

func (p *process) eligible() int {
	n := 0
	for _, node := range p.nodes {
		if !node.tainted {
			n++
		}
	}
	return n
}

package plan

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// This file checks the budgets, the canary's share and the pod policies. The checks
// are stated on the world and on what a controller was shown.

type referee struct {
	clock int
	// harmed is when a node's pod was last hurt by other than an AtLeastOne controller.
	harmed map[string]int
	// peers is true once two controllers have run on the current template.
	peers bool
	// lastPeer is what the last second controller had seen when it stopped.
	lastPeer settings

	// aborted is the template whose abort has to hold, as of templateEdits abortedAt.
	aborted        image
	abortedAt      int
	abortSeen      *v1alpha1.Abort
	abortWasMarked bool
	// releaseIsGood is true in histories where nothing that happens may fail the release.
	releaseIsGood bool
}

func newReferee() referee { return referee{harmed: map[string]int{}} }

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
	// widestShare is the most nodes that it was ever allowed to give the target.
	widestShare int
	// midTurn holds the nodes that were on their way to the target before that share.
	midTurn map[string]bool
}

type taking struct {
	by     *request
	turn   wellknown.Turn
	toward release.Hash
	// recovered is true once the node has had exactly one live pod, and that serving
	// or at least shown to the controller as serving.
	recovered bool
	// byEarlierTemplate is true if the node counts only until it serves again.
	byEarlierTemplate bool
}

func newBooks() *books {
	return &books{served: map[types.UID]bool{}, failedOn: map[string]bool{}, down: map[string]bool{}, taken: map[string]*taking{}, confirmed: map[string]int{}, surveyed: map[string]bool{}}
}

func (b *books) refund(r *request) {
	if t := b.taken[r.Node]; t != nil && t.by == r {
		delete(b.taken, r.Node)
	}
}

func (s *sim) violate(format string, args ...any) {
	s.t.Fatalf("%s\n%s", fmt.Sprintf(format, args...), s.story())
}

// harm notes that a node's pod has stopped serving through no controller's doing.
func (s *sim) harm(node string) {
	s.clock++
	s.harmed[node] = s.clock
}

// meddle notes that someone other than a controller has deleted or created a
// node's pod, or changed the node. That controller no longer answers for it.
func (s *sim) meddle(node string, but *process) {
	for _, p := range s.processes {
		if p != but {
			delete(p.books.taken, node)
		}
	}
}

func (s *sim) removeByHand(p simPod) {
	s.harm(p.Node)
	s.meddle(p.Node, nil)
	s.deletePod(p)
}

// createdByHand notes a pod that no policy of Baton's has had a say in.
func (s *sim) createdByHand(node string) {
	s.meddle(node, nil)
	for _, p := range s.processes {
		p.books.surveyed[node] = false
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
	} else {
		for _, pod := range s.pods {
			// A late watch has shown it Ready for longer than it was.
			if !pod.Ready && pod.UnreadySince < max(h.Target.Applied.At.Unix(), h.Target.Abort.At.Unix()) {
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
	b.settings, b.stage, b.stable = now, stage, stable
	s.noteShare(p)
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
	return known && !node.tainted && p.selects(node)
}

func (s *sim) noteShare(p *process) {
	switch b, permit := p.books, p.spec.Permit; {
	case !p.acts():
	case permit == nil || b.stable == "" || b.stable == p.spec.History.Target.Hash:
		b.widestShare = everything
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
	if c.deleted || c.object.tainted {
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

// inForce reports whether a policy is set, and every controller has seen that.
func (s *sim) inForce(policy wellknown.PodPolicy) bool {
	since := len(s.settingsLog)
	for since > 0 && s.settingsLog[since-1].policy.Pods == policy {
		since--
	}
	return !slices.ContainsFunc(s.processes, func(p *process) bool {
		return p.settingAt < since || slices.ContainsFunc(p.requests, func(r *request) bool { return r.under < since && r.outcome == nil })
	})
}

// checkEffect holds a request that has just been carried out to the pod policies.
func (s *sim) checkEffect(p *process, r *request, before simPod) {
	policy := s.settingsLog[r.under].policy
	switch r.Verb {
	case Survey:
		p.books.surveyed[r.Node] = s.inForce(wellknown.AtMostOne) || !s.peers
	case Confirm:
		s.clock++
		p.books.confirmed[r.Node] = s.clock
	case Create:
		s.meddle(r.Node, p)
		trusted, surveyed := p.books.surveyed[r.Node]
		if s.inForce(wellknown.AtMostOne) && (trusted || !surveyed) && s.pods.count(r.Node, anyPod) > 1 {
			s.violate("AtMostOne: creating %s gave node %s a second pod", r.Pod, r.Node)
		}
	case Delete:
		s.meddle(r.Node, p)
		t := p.books.taken[r.Node]
		if t != nil && r.relieved {
			t.recovered = true
		}
		// The node has not had its turn after all if the new pod never ran, or if it
		// had stopped serving before the delete arrived.
		stopped := s.nodes[r.Node].down || t != nil && t.by == r && !before.Ready
		if r.Purpose == ToWithdraw || r.Purpose == ToDeduplicate && t != nil && t.by.Pod == r.Pod || policy.SkipDownNodes && stopped {
			delete(p.books.taken, r.Node)
		}
		if policy.Pods != wellknown.AtLeastOne || !r.onEligibleNode {
			s.harm(r.Node)
			return
		}
		confirmed := p.books.confirmed[r.Node]
		delete(p.books.confirmed, r.Node)
		if before.serving() && s.pods.count(r.Node, simPod.serving) == 0 && (confirmed == 0 || s.harmed[r.Node] < confirmed) {
			s.violate("AtLeastOne: deleting %s uncovered node %s", r.Pod, r.Node)
		}
	default:
	}
}

// checkSent holds a request to all that must never happen, as it is sent.
func (s *sim) checkSent(p *process, r *request) {
	if room := s.roomIn(p); r.Urgent && r.Verb != Delete && room.Urgent <= 0 || !r.Urgent && room.Patient <= 0 {
		s.violate("queue: %s of %s is decided while %d requests wait", r.Verb, r.Pod, s.queueLength)
	}
	switch {
	case r.Verb == Create && r.Purpose != ToSettle:
		if imageOf(r.Revision) == s.seen(p).target {
			s.checkShare(p, r)
		}
		s.checkVersion(p, r)
		s.checkAbortHolds(p, r)
	case r.Verb == Delete:
		if r.Purpose == ToWithdraw && p.pods[r.Pod].Dead {
			// The new pod never ran, and the old one is still there.
			delete(p.books.taken, r.Node)
		}
		s.checkPinnedPodStays(p, r)
		s.checkHeldNodeKeepsItsPod(p, r)
		if node := p.nodes[r.Node]; p.spec.Policy.Pods == wellknown.AtLeastOne && node.tainted && p.selects(node) &&
			p.pods[r.Pod].serving() && p.pods.count(r.Node, simPod.live) == 1 {
			s.violate("AtLeastOne: %s is taken from a tainted node", r.Pod)
		}
	}
	s.checkBudget(p, r)
}

func (s *sim) checkBudget(p *process, r *request) {
	seen := s.seen(p)
	dear := p.books.isDear
	if p.books.stage == release.Preview || p.pods.count(r.Node, dear) != 1 || !r.onEligibleNode {
		return
	}
	var turn wellknown.Turn
	switch {
	case r.Verb == Create && !s.deleting(r.Node, p) && p.pods.count(r.Node, func(q simPod) bool { return !q.Terminating }) == 1:
		turn = wellknown.TurnSurge
		if strings.HasPrefix(r.Mark, string(wellknown.TurnDeleteFirst)) {
			turn = wellknown.TurnDeleteFirst
		}
	case r.Verb == Delete && dear(p.pods[r.Pod]) && p.pods.count(r.Node, simPod.live) == 1 && (r.Purpose != ToFallBack || r.ResourceVersion != ""):
		if turn = wellknown.TurnDeleteFirst; r.Purpose == ToFallBack {
			// Without a fallback budget, a pod that is in the way and stays unready takes a surge slot.
			turn = wellknown.TurnSurge
		}
	default:
		return
	}
	if r.Purpose == ToSettle {
		return
	}

	out, doubled := 0, 0
	for node, t := range p.books.taken {
		if node != r.Node && s.isOut(p, node, t) {
			// A fallback whose new pod serves may still be doubled, but is not unavailable.
			back := t.turn == wellknown.TurnDeleteFirst && t.by.Verb == Create && s.pods[t.by.Pod].serving()
			if t.turn == turn && !back {
				out++
			}
			if s.own(node, seen.incarnation, simPod.live) > 1 && !t.recovered {
				doubled++
			}
		}
	}
	nodes := max(p.eligible(), 1)
	budget := seen.policy.Surge
	if turn == wellknown.TurnDeleteFirst {
		budget = seen.policy.Unavailable
	}
	if out >= budget.Of(nodes) {
		s.violate("budget: %s of %s takes a %s slot while %d of %d are in use", r.Verb, r.Pod, turn, out, budget.Of(nodes))
	}
	if r.Verb == Create && doubled >= seen.policy.Surge.Of(nodes) {
		s.violate("budget: creating %s doubles a node while %d are doubled", r.Pod, doubled)
	}
	p.books.taken[r.Node] = &taking{by: r, turn: turn, toward: p.fleet.nodes[r.Node].turnFor}
}

// deleting reports whether the pod that a controller sees serving is on its way out.
func (s *sim) deleting(node string, p *process) bool {
	return p.pods.count(node, func(q simPod) bool {
		truth, exists := s.pods[q.Name]
		return p.books.isDear(q) && (!exists || truth.UID != q.UID || truth.Terminating)
	}) > 0
}

// own counts a node's pods of one incarnation. What a deleted DaemonSet has left
// behind is the garbage collector's business.
func (s *sim) own(node string, incarnation int, is func(simPod) bool) int {
	return s.pods.count(node, func(q simPod) bool { return q.incarnation == incarnation && is(q) })
}

func (s *sim) whole(node string, incarnation int) bool {
	return s.own(node, incarnation, simPod.live) == 1 && s.own(node, incarnation, simPod.serving) == 1
}

// isOut reports whether a taken node must still count against its budget. Once it
// has recovered it counts again only if the controller has been shown it fail.
func (s *sim) isOut(p *process, node string, t *taking) bool {
	switch {
	case t.by.outcome == nil:
		return true
	case t.recovered:
		return s.pods.count(node, simPod.serving) == 0 && p.pods.count(node, simPod.serving) == 0
	}
	return !s.whole(node, s.seen(p).incarnation)
}

func (s *sim) checkShare(p *process, r *request) {
	isTarget := func(q simPod) bool {
		return q.image == s.seen(p).target && p.history.Of(q.Hash, q.Generation) != nil && q.incarnation == s.seen(p).incarnation
	}
	if s.peers || p.pods.count(r.Node, func(q simPod) bool { return q.image == s.seen(p).target }) > 0 || p.books.midTurn[r.Node] {
		return
	}
	// A canary that was broken before the release says nothing, and gets company.
	wasBroken := func(node string) bool { return p.fleet.nodes[node].wasBroken }
	took := 0
	for name := range p.nodes {
		creating := slices.ContainsFunc(p.requests, func(q *request) bool {
			return q.Node == name && q.Verb == Create && q.outcome == nil && q.Revision.Hash == r.Revision.Hash
		})
		if name != r.Node && (creating || s.pods.count(name, isTarget) > 0) && wasBroken(name) == wasBroken(r.Node) {
			took++
		}
	}
	if took >= p.books.widestShare {
		s.violate("canary: %s makes %d nodes with the target, and the share is %d", r.Pod, took+1, p.books.widestShare)
	}
}

// checkAlways runs after every step. It holds each Fleet's running totals to a
// recount, which fails if an event or a timer has left an assessment stale.
func (s *sim) checkAlways() {
	for _, p := range s.processes {
		for node, t := range p.books.taken {
			if t.by.outcome == nil || !s.whole(node, s.seen(p).incarnation) {
				continue
			}
			t.recovered = true
			// The new pod is gone and the old one serves.
			if t.by.Verb == Create && s.pods.count(node, func(q simPod) bool { return q.live() && q.image == imageOf(t.by.Revision) }) == 0 {
				delete(p.books.taken, node)
			}
		}
		if !p.acts() {
			continue
		}
		f := p.fleet
		f.refresh(s.now)
		if s.checkReasons(f); s.sabotage.beforeNext != nil {
			continue
		}
		var recount totals
		var slots ledger
		for _, n := range f.nodes {
			v := f.look(n, s.now)
			a := v.describe()
			recount.add(&a, 1)
			slots.add(a.slots, 1)
		}
		if slots.resize(f.intent.Policy, recount.of(isDesired)); slots != f.ledger {
			s.violate("the ledger is %v, and a recount %v", f.ledger, slots)
		}
		if recount != f.totals {
			s.violate("totals differ from a recount (-recount +running):\n%s", cmp.Diff(recount, f.totals, cmp.AllowUnexported(totals{})))
		}
	}
}

// checkConverged expects every eligible node to have one serving pod of the
// target, and every controller to say so.
func (s *sim) checkConverged() {
	settings := s.settings()
	var want Summary
	for _, name := range s.nodeNames() {
		pods, updated := s.pods.count(name, anyPod), s.pods.count(name, func(p simPod) bool { return p.image == settings.target })
		if s.nodes[name].tainted {
			want.Misscheduled += min(pods, 1)
			if pods > updated && settings.policy.Pods != wellknown.AtLeastOne {
				s.violate("converged, but tainted node %s keeps an outdated pod", name)
			}
			continue
		}
		if pods != 1 || updated != 1 || !s.whole(name, settings.incarnation) {
			s.violate("not converged: node %s has %d pods, %d of them updated", name, pods, updated)
		}
		want.Desired++
	}
	if s.rollout != nil && (s.status().Phase != v1alpha1.PhaseComplete || s.pinned != "") {
		s.violate("converged, but the release is %s and the Service pinned to %q", s.status().Phase, s.pinned)
	}
	want.Scheduled, want.Ready, want.Available, want.Updated = want.Desired, want.Desired, want.Desired, want.Desired
	for _, p := range s.processes {
		is := p.fleet.Summary(s.now)
		got := Summary{Desired: is.Desired, Scheduled: is.Scheduled, Misscheduled: is.Misscheduled, Ready: is.Ready,
			Available: is.Available, Updated: is.Updated, Uncovered: is.Uncovered, Crowded: is.Crowded, Outdated: is.Outdated}
		if diff := cmp.Diff(want, got); diff != "" {
			s.violate("counts differ from the world's (-want +got):\n%s", diff)
		}
		if is.Reason != wellknown.ReasonComplete || !is.Idle {
			s.violate("converged, but the reason is %s and idle is %t", is.Reason, is.Idle)
		}
	}
}

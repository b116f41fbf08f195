package plan

import (
	"fmt"
	"slices"
	"strings"

	"github.com/google/go-cmp/cmp"

	"github.com/baton-k8s/baton/internal/release"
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
	// hadPeers is true once two have run at all.
	hadPeers bool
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
	case Inspect:
		p.books.foundDrained[r.Node] = s.nodes[r.Node].drained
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
		// So too if the labels went back, and the pod that served all along is the one to stay.
		labelsWentBack := r.Purpose == ToRefit && t != nil && t.by.Verb == Create &&
			s.pods.count(r.Node, func(q simPod) bool { return q.live() && q.Name != r.Pod && p.books.isDear(q) }) > 0
		if r.Purpose == ToWithdraw || (r.Purpose == ToDeduplicate || labelsWentBack) && t != nil && t.by.Pod == r.Pod || policy.SkipDownNodes && stopped {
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
	if old := p.pods[r.Pod]; r.Verb == Delete && (r.Purpose == ToRefit || r.Purpose == ToFallBack) && old.image == s.seen(p).target && !old.suits(p.nodes[r.Node]) {
		// The node has the target already, even if that was more than the present share.
		p.books.midTurn[r.Node] = true
	}
	if room := s.roomIn(p); r.Urgent && r.Verb != Delete && !r.joinsSurvey && room.Urgent <= 0 && (!r.EndsGap || room.Urgent+room.ForGaps <= 0) || !r.Urgent && room.Patient <= 0 {
		s.violate("queue: %s of %s is decided while %d requests wait", r.Verb, r.Pod, s.queueLength)
	}
	if last, failed := p.books.failed[r.subject]; failed && last.Verb == r.Verb && last.Purpose == r.Purpose && last.under == r.under && s.now.Sub(last.at) < retrySchedule.first {
		s.violate("back-off: %s on node %s is sent again %v after a failure", r.Verb, r.Node, s.now.Sub(last.at))
	}
	switch {
	case r.Verb == Create && r.Purpose != ToSettle:
		if imageOf(r.Revision) == s.seen(p).target {
			s.checkShare(p, r)
		}
		s.checkVersion(p, r)
		s.checkAbortHolds(p, r)
	case r.Verb == Pull:
		s.checkPull(p, r)
	case r.Verb == Delete:
		if r.Purpose == ToWithdraw && p.pods[r.Pod].Dead {
			// The new pod never ran, and the old one is still there.
			delete(p.books.taken, r.Node)
		}
		if s.removesCrashingStablePod(p, r) {
			delete(p.books.taken, r.Node)
		}
		s.checkPinnedPodStays(p, r)
		s.checkHaltedNodeStays(p, r)
		s.checkHeldNodeKeepsItsPod(p, r)
		if node := p.nodes[r.Node]; p.spec.Policy.Pods == wellknown.AtLeastOne && node.tainted && p.selects(node) && p.inShare(r.Node) &&
			p.pods[r.Pod].serving() && p.pods.count(r.Node, simPod.live) == 1 {
			s.violate("AtLeastOne: %s is taken from a tainted node", r.Pod)
		}
	}
	s.checkGapGoesFirst(p, r)
	s.checkOwedQuotaStays(p, r)
	s.checkEmptyNodeGetsQuotaFirst(p, r)
	s.checkConfigIsThere(p, r)
	s.checkInspection(p, r)
	s.checkOverrides(p, r)
	s.checkBudget(p, r)
}

func (s *sim) checkGapGoesFirst(p *process, r *request) {
	inGap := p.books.taken[r.Node].emptiedBy(p, r.under) && p.pods.count(r.Node, anyPod) == 0
	if inGap && r.Purpose == ToServe && !r.EndsGap {
		s.violate("queue: %s of %s waits with new nodes, though the update has emptied node %s", r.Verb, r.Pod, r.Node)
	}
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
		// The mark of a turn under an earlier policy is handed on, but the slot is a surge's.
		handedOn := seen.policy.Unavailable.IsZero() && p.pods.count(r.Node, func(q simPod) bool { return q.Mark == r.Mark && q.live() && !q.Ready }) == 1
		if strings.HasPrefix(r.Mark, string(wellknown.TurnDeleteFirst)) && !handedOn {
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
	// A pod that is tried again serves no more, and its node has had its turn.
	if r.Purpose == ToSettle || r.Purpose == ToTryAgain && !p.pods[r.Pod].Ready {
		return
	}
	s.checkImagesAreThere(p, r)
	s.checkNodeIsChosen(p, r)

	out, doubled := s.slotsInUse(p, r, turn)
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
	if !s.removesCrashingStablePod(p, r) {
		p.books.taken[r.Node] = &taking{by: r, planner: p.fleet, turn: turn, toward: p.fleet.nodes[r.Node].turnFor}
	}
}

// removesCrashingStablePod is true for the refit of a node's only pod, which crashes on the stable
// revision. Under a surge, such a node holds no slot once the release reaches it.
func (s *sim) removesCrashingStablePod(p *process, r *request) bool {
	seen, old := s.seen(p), p.pods[r.Pod]
	return r.Verb == Delete && seen.policy.Surges() && old.Trouble.dooms() && old.image != seen.target &&
		old.image == imageOf(p.history.Stable) && !old.suits(p.nodes[r.Node]) && old.live() && p.pods.count(r.Node, simPod.live) == 1
}

// slotsInUse counts the nodes, other than the request's, that are out for this kind of turn, and those with two pods.
func (s *sim) slotsInUse(p *process, r *request, turn wellknown.Turn) (out, doubled int) {
	var outNodes, doubledNodes []string
	for node, t := range p.books.taken {
		if node == r.Node || !p.inShare(node) || !s.isOut(p, node, t) || t.recovered && p.competesAsUnready(node, r) {
			continue
		}
		// A fallback whose new pod serves may still be doubled, but is not unavailable.
		back := t.turn == wellknown.TurnDeleteFirst && t.by.Verb == Create && s.pods[t.by.Pod].serving()
		if t.turn == turn && !back {
			outNodes = append(outNodes, node)
		}
		if s.own(node, s.seen(p).incarnation, simPod.live) > 1 && !t.recovered {
			doubledNodes = append(doubledNodes, node)
		}
	}
	return len(outNodes) - s.toleratedAmong(p, outNodes), len(doubledNodes) - s.toleratedAmong(p, doubledNodes)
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
	var canaries []string
	for name := range p.nodes {
		creating := slices.ContainsFunc(p.requests, func(q *request) bool {
			return q.Node == name && q.Verb == Create && q.outcome == nil && q.Revision.Hash == r.Revision.Hash
		})
		if name != r.Node && (creating || s.pods.count(name, isTarget) > 0) && wasBroken(name) == wasBroken(r.Node) {
			canaries = append(canaries, name)
		}
	}
	if took := len(canaries) - s.toleratedAmong(p, canaries); took >= p.books.widestShare {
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
		var failed failures
		for _, n := range f.nodes {
			v := f.look(n, s.now)
			a := v.describe()
			a.queue, a.reason = n.assessment.queue, n.assessment.reason
			v.nameIfOverdue(&a, f.clock.stall)
			recount.add(&a, 1)
			slots.add(a.slots, 1)
			failed.add(&a, 1)
		}
		if failed != f.failures {
			s.violate("the failed nodes are %v, and a recount %v", f.failures, failed)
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
		if pods == 0 && settings.policy.SharesNodes {
			continue
		}
		if pods != 1 || updated != 1 || !s.whole(name, settings.incarnation) {
			s.violate("not converged: node %s has %d pods, %d of them updated", name, pods, updated)
		}
		want.Desired++
	}
	s.checkShareOfNodes(want.Desired)
	if len(s.pullers) > 0 {
		s.violate("pre-pull: converged, but %d pullers are left", len(s.pullers))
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

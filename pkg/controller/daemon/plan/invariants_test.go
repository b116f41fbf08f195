package plan

import (
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// This file checks the invariants of docs/guarantees.md, but for the budget, which
// is in promises_test.go. What must never happen is checked as each request is
// sent, and what must come about whenever all controllers are at rest.

// servedByAll returns the image that a process has seen every live node serve, and
// no other, if there is one.
func (p *process) servedByAll() image {
	var served image
	for _, pod := range p.pods {
		switch n, exists := p.nodes[pod.Node]; {
		case !exists || n.down || !pod.live():
		case !pod.Ready || pod.Restarts > 0 || pod.Hash == "" || served != "" && pod.image != served:
			return ""
		default:
			served = pod.image
		}
	}
	return served
}

func (p *process) hasUnseenWrites() bool {
	for _, n := range p.fleet.nodes {
		if n.busy() || slices.ContainsFunc(n.pods, (*pod).unseen) {
			return true
		}
	}
	return false
}

// noteRelease is called when a process first sees a template.
func (s *sim) noteRelease(p *process) {
	served := p.servedByAll()
	if p.hasUnseenWrites() || p.podAt < len(s.podLog) {
		// Its own writes may have changed that.
		served = ""
	}
	if status := s.status(); status.Stage == v1alpha1.StagePromoted && s.pinned == release.Hash(status.Revision) && p.permitAt == s.rolloutVersion {
		served = imageOf(p.history.Of(status.Revision, ""))
	}
	isAborted := func(o *appsv1.ControllerRevision) bool {
		return string(o.Data.Raw) == string(patches[served]) && !revision.AbortOn(o).IsZero()
	}
	p.books.servedBefore = ""
	if object := s.seen(p).revisionOf(served); object != nil && !slices.ContainsFunc(s.seen(p).revisions, isAborted) && !s.peers && !p.fallsBack() && !s.seen(p).history().Target.Applied.Marked {
		p.books.servedBefore = served
	}
}

// checkVersion is "No surprise version".
func (s *sim) checkVersion(p *process, r *request) {
	seen, created, served := s.seen(p), imageOf(r.Revision), p.books.servedBefore
	if created == seen.target || served == "" || served == seen.target || created == served || s.peers {
		return
	}
	object := seen.revisionOf(served)
	// Once its revision is deleted, only the pods tell what the fleet served.
	if object == nil && p.servedByAll() == served || object != nil && r.Revision.Number < object.Revision {
		s.violate("version: %s is of %s, but the template is %s and the fleet served %s", r.Pod, created, seen.target, served)
	}
}

// checkHeldNodeKeepsItsPod holds a changed selector to the release's steps.
func (s *sim) checkHeldNodeKeepsItsPod(p *process, r *request) {
	pod, node, permit := p.pods[r.Pod], p.nodes[r.Node], p.spec.Permit
	held := p.spec.Policy.Paused || permit != nil && (permit.Phase == release.Waiting || permit.Phase == release.Canary)
	if held && r.Purpose == ToEvict && p.inShare(r.Node) && pod.live() && node.name != "" && pod.image.selects(node) && pod.image != s.seen(p).target &&
		p.books.stable != p.history.Target.Hash && !p.fleet.Progress(s.now).FirstInstall {
		s.violate("budget: a held release evicts %s", r.Pod)
	}
}

// checkPinnedPodStays is the half of "Endpoints" about deletes.
func (s *sim) checkPinnedPodStays(p *process, r *request) {
	selected := func(q simPod) bool { return q.live() && q.Bound && s.pinned != "" && q.Hash == string(s.pinned) }
	pod, exists := s.pods[r.Pod]
	// A controller cannot know of what someone else has just done to the objects.
	informed := p.permitAt >= s.specifiedAt && (p.settingAt == len(s.settingsLog)-1 || s.seen(p).uid == s.settings().uid && !s.settings().unparked)
	if exists && pod.UID == r.UID && selected(pod) && r.onEligibleNode && informed && selected(p.pods[r.Pod]) && p.pods.count(r.Node, selected) == 1 {
		s.violate("endpoints: %s is deleted while the Service is pinned to %s", r.Pod, s.pinned)
	}
}

// checkEndpoints is the half of "Endpoints" about where the Service points.
func (s *sim) checkEndpoints() {
	pods := slices.Collect(maps.Values(s.pods))
	has := func(is func(simPod) bool) bool { return slices.ContainsFunc(pods, is) }
	p := s.processes[0]
	// A retry that cannot lift its mark holds up the writes that follow.
	if p.acts() && s.isBackingOff(p) || p.hasUnseenWrites() || s.revisionWritesFail && s.status().Request != nil {
		return
	}
	if s.pinned != "" && !has(func(p simPod) bool { return p.live() && p.Hash == string(s.pinned) }) {
		s.violate("endpoints: the Service is pinned to %s, which no pod has", s.pinned)
	}
	if s.status().Stage != v1alpha1.StagePreview || !p.acts() || p.fallsBack() || s.status().Phase == v1alpha1.PhaseInvalid {
		return
	}
	blue := p.history.Stable
	isBlue := func(q simPod) bool {
		return q.serving() && q.incarnation == s.seen(p).incarnation && q.Hash != "" && blue != nil && p.history.Of(q.Hash, q.Generation) == blue
	}
	for _, name := range s.nodeNames() {
		if s.pods.count(name, simPod.serving) > 0 && s.pods.count(name, isBlue) == 0 {
			return
		}
	}
	if has(func(q simPod) bool {
		return isBlue(q) && q.Hash != string(s.pinned)
	}) {
		s.violate("endpoints: in a preview of a fleet that serves %s, the Service is pinned to %q", blue.Hash, s.pinned)
	}
}

func (s *sim) isBackingOff(p *process) bool {
	return slices.ContainsFunc(p.fleet.Nodes(s.now), func(n NodeStatus) bool { return n.Reason == reasonRequestBackoff })
}

// sawRecords follows the two places where an abort is stored.
func (s *sim) sawRecords() {
	settings, status := s.settings(), s.status()
	if s.aborted != settings.target || s.abortedAt != s.templateEdits {
		s.aborted = ""
	}
	object := settings.revisionOf(settings.target)
	marked := object != nil && !revision.AbortOn(object).IsZero() && settings.isRecorded()
	inStatus := status.Abort != nil && object != nil && object.Name == "agent-"+status.Revision &&
		status.TemplateGeneration == settings.generation && status.DaemonSetUID == settings.daemonSet().UID
	switch {
	case s.aborted == "" && inStatus && status.Request == nil && s.abortSeen != status.Abort:
		s.aborted, s.abortedAt, s.abortSeen, s.abortWasMarked = settings.target, s.templateEdits, status.Abort, false
	case status.Abort == nil && !marked && !s.abortWasMarked:
		// The mark could not be written, and the status has been lost.
		s.aborted = ""
	}
	s.abortWasMarked = s.abortWasMarked || marked || s.sabotage.losesAbortMark
}

func (s *sim) retried() { s.aborted = "" }

// checkAbortHolds is "An abort holds", for a process that has caught up.
func (s *sim) checkAbortHolds(p *process, r *request) {
	s.sawRecords()
	informed := p.settingAt == len(s.settingsLog)-1 && p.permitAt == s.rolloutVersion
	if s.aborted == imageOf(r.Revision) && informed && p.history.Stable != nil && p.history.Stable != p.history.Target && p.fleet.Progress(s.now).Stable != "" {
		// A node that was between its two pods at the abort is no exception.
		s.violate("abort: %s is of %s, which is aborted", r.Pod, s.aborted)
	}
}

// checkDecision holds a decision of the steps to "A good release finishes".
func (s *sim) checkDecision(before, after v1alpha1.DaemonRolloutStatus) {
	if before.Request != nil && before.Request.Action == v1alpha1.ActionRetry && after.Abort == nil {
		s.retried()
	}
	s.checkRollback(before, after)
	if s.releaseIsGood && after.Abort != nil {
		s.violate("good release: aborted for %s: %s", after.Abort.Reason, after.Abort.Message)
	}
}

// checkServed is "Empty nodes are served".
func (s *sim) checkServed(p *process, status NodeStatus) {
	node := s.nodes[status.Name]
	if node.tainted || !p.selects(node) || !p.inShare(node.name) || s.pods.count(node.name, func(q simPod) bool { return q.live() || q.Terminating }) > 0 {
		return
	}
	if status.Reason != reasonRequestBackoff && status.Reason != reasonWatchIsBehind && (status.Reason != reasonFailureBackoff || !p.books.failedOn[node.name]) {
		s.violate("empty nodes: %s has no pod, and waits for %q", node.name, status.Reason)
	}
}

// checkReasons is "Never silent".
func (s *sim) checkReasons(f *Fleet) {
	for _, n := range f.nodes {
		status := f.statusOf(n)
		if status.State != NotWanted && status.State != Updated && status.Reason == "" && status.Trouble == nil {
			s.violate("silent: node %s is %s without a reason", n.name, status.State)
		}
		if status.State == Blocked && status.Trouble.Cause.WayOut() == "" {
			s.violate("silent: node %s is blocked by %s, with no way out", n.name, status.Trouble.Cause)
		}
	}
}

// checkAtRest runs whenever no controller has anything to do but wait.
func (s *sim) checkAtRest() {
	s.checkEndpoints()
	for _, p := range s.processes {
		if !p.acts() {
			continue
		}
		s.checkNoPullerIsLeft(p)
		s.checkStallIsExplained(p)
		s.checkInspectionsArePutOffForOthers(p)
		for _, n := range p.fleet.nodes {
			// After a failed create, the others pause for a moment. One that ends a gap does so only for another such.
			a, pauses := n.assessment, func(pace *slowStart) bool { return pace.opensAt(s.now).After(s.now) }
			paused := p.fleet.reasonOf(n) == reasonQueued &&
				(a.queue == emptyNodes && pauses(&p.fleet.endingGaps) || !a.endsGap && pauses(p.fleet.slowStartOf(a.queue, false)))
			givesWay := p.fleet.reasonOf(n) == reasonQuotaIsOwed && p.books.sawQuotaRefuse
			if _, exists := s.nodes[n.name]; exists && !paused && !givesWay {
				s.checkServed(p, p.fleet.statusOf(n))
			}
		}
	}
}

// lostRevisions lets go of what rests on a mark that has just been deleted, and that
// no running controller has seen.
func (s *sim) lostRevisions() {
	if s.settings().revisionOf(s.aborted) == nil {
		s.abortWasMarked = false
		s.sawRecords()
	}
}

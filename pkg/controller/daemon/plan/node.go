package plan

import (
	"slices"
	"time"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// write is how far a write to a pod has come that the watch does not show yet.
type write uint8

const (
	noWrite write = iota
	createSent
	createUnknown
	createAccepted
	deleteSent
	deleteUnknown
	deleteAccepted
)

// pod is a Pod on record, or the placeholder for one whose create is under way.
type pod struct {
	Pod
	// revision is nil when the pod's revision is gone.
	revision *revision.Revision
	// since is when this process saw the pod's readiness or placement change, or had
	// its create accepted. It does not depend on another machine's clock.
	since time.Time
	write write
	// relabelled is true when the pod left the selector's watch without being deleted.
	relabelled bool
	// stale is true on a placeholder that the Spec it was created for no longer backs.
	stale bool
	// wasReady is true once this process has seen the pod Ready.
	wasReady bool
	// seenFromStart is true for a pod that this process has created.
	seenFromStart bool
	// brokenBefore is true for a pod that has not served since the template was
	// applied, and wasCrashing if it was in a crash loop then.
	brokenBefore, wasCrashing bool
	// misfit is true when the pod's revision would now give the node another pod.
	misfit bool
	// createdWith is the overrides that this process gave a pod, if the pod has lost their record.
	createdWith overrides.Applied
	// explained is a vague Symptom in the words of the pod's events, or nil.
	explained *Trouble
	// createdAs is the hash that this process gave a pod, if the pod has lost it.
	createdAs release.Hash
}

// unseen is true for a placeholder.
func (p *pod) unseen() bool { return p.write >= createSent && p.write <= createAccepted }

// leaving is true from the moment a delete is sent.
func (p *pod) leaving() bool { return p.Terminating || p.write >= deleteSent }

// stopping is true for a pod that is being deleted and still has its room.
func (p *pod) stopping() bool { return p.leaving() && !p.Dead }

// occupies is true until a delete is known to be accepted.
func (p *pod) occupies() bool { return !p.Dead && !p.Terminating && p.write != deleteAccepted }

func (p *pod) live() bool { return !p.Dead && !p.leaving() }

func (p *pod) serves() bool { return p.live() && p.Ready }

// takenSince reports whether the pod was removed at t or later, and had served until
// then or at least during the update. One that had ended before has no grace period.
func (p *pod) takenSince(t int64) bool {
	// ServedUntil is a guess if the pod turned unready in the second of its deletion.
	served := p.ServedUntil != 0 && (!p.brokenBefore || p.Ready || p.UnreadySince > p.ServedUntil)
	return served && p.ServedUntil >= t || p.Terminating && (!p.Dead || p.Due > p.DeletedAt) && p.Bound && !p.brokenBefore && p.DeletedAt >= t
}

// node is the record of one node. All that it remembers beyond the watched
// objects either spaces out retries or bridges two requests.
type node struct {
	name string
	// info is nil when the node does not exist.
	info *eligibility.Node
	pods []*pod

	// turn says how the node's serving pod was or is being replaced by one of
	// revision turnFor. Pods carry it across a restart, and it outlives them here.
	turn    wellknown.Turn
	turnFor release.Hash
	// movingToGoal is true from the start of the node's update until its new pod
	// is created, so that a pause or a canary's share does not cut it in half.
	movingToGoal bool
	// refitting is true from the start of a misfit's replacement until that has come good.
	refitting bool
	// wasBroken carries view.wasBroken from one pod to the next.
	wasBroken bool
	milestone milestone
	// failedOnce is true once the node has failed in this update.
	failedOnce bool
	dirty      bool
	// foundBlocked is set by NoteBlocked.
	foundBlocked bool
	// justReturned is true until the next assessment has set returnedAt.
	justReturned bool
	// returnedAt is when this process saw the node turn Ready again, in Unix milliseconds.
	returnedAt int64
	// stuckSince is since when the node has been on its way to failing, in Unix seconds, or 0.
	stuckSince int64
	// work is nil for a node at rest.
	work *work
	// pull is nil for a node that has nothing to do with pre-pull.
	pull       *pull
	gapStart   gapStart
	membership membership

	assessment assessment
	// These are the node's places in the Fleet's queues, plus one.
	queued, pullQueued, timed, unfinished, sharing, spread int32
}

// work is what only a node with a request under way or with trouble needs.
type work struct {
	// sent is the step in flight.
	sent step
	// rulesChanged is true when the Spec has changed since that step was sent.
	rulesChanged bool
	// answer is what the last request found out, if it was a fresh read.
	answer answer
	drain  drain

	// The backoffs follow a failed request, a failed pod, and a pod that found no place.
	requestBackoff, failureBackoff, placementBackoff backoff
	// rejection is why the last request failed, and obstacle why the last surge did.
	rejection, obstacle *Trouble
	// overQuota is true if the last rejection was a full quota's. It outlasts a new template, as the quota does.
	overQuota bool
	// noRoom is why the new pod would have no place even without the old one, or nil.
	noRoom *Trouble
}

// forgetFailedRequests ends the retries.
func (w *work) forgetFailedRequests() {
	w.requestBackoff, w.rejection, w.overQuota = backoff{}, nil, false
}

// answer is the result of a fresh read. It is good for the one write that follows.
type answer struct {
	finding finding
	// relieves and at are the mark and the time of a successorServes.
	relieves string
	at       time.Time
}

type finding uint8

const (
	// nodeIsEmpty answers a Survey.
	nodeIsEmpty finding = iota + 1
	// fitsWithoutOldPod and nothingIsLeaving answer a Measure.
	fitsWithoutOldPod
	nothingIsLeaving
	// successorServes answers a Confirm.
	successorServes
)

// noWork stands in, read-only, for the work of a node at rest.
var noWork work

func (n *node) readWork() *work {
	if n.work == nil {
		return &noWork
	}
	return n.work
}

func (n *node) editWork() *work {
	if n.work == nil {
		n.work = &work{}
	}
	return n.work
}

// freeWork lets go of the work once it says nothing any more.
func (n *node) freeWork(now time.Time) {
	if w := n.work; w != nil {
		if now.Sub(w.failureBackoff.until) > failureMemory {
			w.failureBackoff = backoff{}
		}
		if *w == noWork {
			n.work = nil
		}
	}
}

func (n *node) found(f finding) bool { return n.readWork().answer.finding == f }

func (n *node) forgetFinding(f finding) {
	if n.found(f) {
		n.work.answer = answer{}
	}
}

func (n *node) busy() bool { return n.readWork().sent.verb != noVerb }

func (n *node) up() bool { return n.info != nil && n.info.Ready }

// returned is when the node came back from an outage, or long ago.
func (n *node) returned() time.Time { return time.UnixMilli(n.returnedAt) }

func (n *node) pod(name string) *pod {
	for _, p := range n.pods {
		if p.Name == name {
			return p
		}
	}
	return nil
}

func (n *node) drop(p *pod) {
	n.pods = slices.DeleteFunc(n.pods, func(q *pod) bool { return q == p })
}

// startOver forgets what belonged to an earlier update, so that a fix does not
// sit out the backoff of what it fixes.
func (n *node) startOver() {
	n.refitting = false
	n.turn, n.movingToGoal, n.milestone = "", false, 0
	n.failedOnce, n.stuckSince = false, 0
	if n.work != nil {
		n.work = &work{sent: n.work.sent, overQuota: n.work.overQuota}
	}
}

// distrustAnswers drops the fresh reads that were made for other rules.
func (n *node) distrustAnswers() {
	if w := n.work; w != nil {
		w.answer, w.rulesChanged = answer{}, n.busy()
	}
	for _, p := range n.pods {
		p.stale = p.unseen()
	}
}

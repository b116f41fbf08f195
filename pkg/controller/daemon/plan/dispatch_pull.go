package plan

import (
	"time"

	"github.com/baton-k8s/baton/internal/puller"
)

// pulls is what the pulls of all nodes have in common. When a field that gates read
// changes, the nodes that it concerns are assessed again.
type pulls struct {
	// nodes holds those that have a record.
	nodes map[*node]struct{}
	// waiting holds the nodes that wait for a place in the width, candidates those that
	// also wait to be picked as canaries, and chores all other requests for pullers.
	waiting, candidates, chores queue
	// inDoubt is true while it has yet to show that the images can be had. A node where
	// no puller can run then waits for the word of the others.
	inDoubt bool
	// underWay is true while some node is ahead, or waits for a place in the width.
	underWay bool
	// resumeAt is until when there must be no puller.
	resumeAt time.Time
}

func newPulls() pulls {
	p := pulls{nodes: map[*node]struct{}{}}
	for _, q := range []*queue{&p.waiting, &p.candidates, &p.chores} {
		*q = newQueue()
		q.place = func(n *node) *int32 { return &n.pullQueued }
	}
	return p
}

func (p *pulls) queueOf(a *assessment) *queue {
	switch {
	case a.pullStep != firstPull:
		return &p.chores
	case a.candidate:
		return &p.candidates
	}
	return &p.waiting
}

func (f *Fleet) touchPulls() {
	for n := range f.pulls.nodes {
		f.touch(n)
	}
}

// reconsiderImages reports whether inDoubt has changed.
func (f *Fleet) reconsiderImages() bool {
	t := &f.totals
	// The node that was to tell may have left, and the next has yet to take its place.
	answerIsComing := t.of(isPulling) > 0 || f.count(isAhead) < f.ledger.pull.Limit && f.queueToPullFrom() != nil
	inDoubt := f.count(pullFails) > 0 || answerIsComing && t.of(isPulled)+t.of(runsTarget) == 0
	if inDoubt == f.pulls.inDoubt {
		return false
	}
	f.pulls.inDoubt = inDoubt
	f.touchPulls()
	return true
}

// reconsiderTaintedNodes reports whether underWay has changed.
func (f *Fleet) reconsiderTaintedNodes() bool {
	underWay := f.count(isAhead)+f.pulls.waiting.Len() > 0
	if underWay == f.pulls.underWay {
		return false
	}
	f.pulls.underWay = underWay
	if f.totals.of(isMisscheduled) > 0 {
		for _, n := range f.nodes {
			if n.assessment.facts.has(isMisscheduled) {
				f.touch(n)
			}
		}
	}
	return true
}

// makeWayForPod removes all pullers for a moment, since they may hold the quota that
// a node's own pod has been refused.
func (f *Fleet) makeWayForPod(now time.Time) {
	if len(f.pulls.nodes) > 0 {
		f.pulls.resumeAt = now.Add(quotaYield)
		f.touchPulls()
	}
}

// canaryPullIsWanted counts a node as a canary from its pull on.
func (f *Fleet) canaryPullIsWanted() bool {
	return f.intent.pickingCanaries() && f.canaries()+f.count(isAhead) < f.share()
}

// sendPulls comes late in a round: no request for a node's own pod waits behind these.
func (r *round) sendPulls() {
	for r.room.Patient > 0 && r.inFlight < maxInFlight {
		n := r.nextToPull()
		if n == nil {
			return
		}
		r.room.Patient--
		r.inFlight++
		r.actions = append(r.actions, r.recordPullAsSent(n))
		r.refresh(r.now)
	}
}

func (r *round) nextToPull() *node {
	p := &r.pulls
	switch {
	case p.chores.Len() > 0:
		return p.chores.head()
	case p.waiting.Len()+p.candidates.Len() == 0 || !r.slots().hasRoom(pullBudget):
		return nil
	case r.now.Before(p.resumeAt):
		r.wake = earliest(r.wake, p.resumeAt)
		return nil
	}
	switch r.queueToPullFrom() {
	case &p.candidates:
		return r.spread.best(&p.candidates)
	case &p.waiting:
		return p.waiting.head()
	}
	return nil
}

// queueToPullFrom has the node that gets the next place in the width. It is nil if
// the step or the order lets none have it.
func (f *Fleet) queueToPullFrom() *queue {
	switch p := &f.pulls; {
	case p.candidates.Len() > 0 && f.canaryPullIsWanted() && !f.earlierGroupIsOpen(p.candidates.head()):
		return &p.candidates
	case p.waiting.Len() > 0 && !f.earlierGroupIsOpen(p.waiting.head()):
		return &p.waiting
	}
	return nil
}

func (r *round) recordPullAsSent(n *node) Action {
	if n.assessment.pullStep == removePuller {
		r.touch(n)
		n.pull.sent = RemovePuller
		return Action{Verb: RemovePuller, Purpose: ToClearPuller, Node: n.name, Pod: n.pull.puller.Name, UID: n.pull.puller.UID}
	}
	target, v := r.intent.History.Target, r.look(n, r.now)
	record := r.pullOf(n, target.Hash)
	record.sent, record.picked = Pull, true
	return Action{
		Verb: Pull, Purpose: ToFetchImages, Node: n.name, Pod: puller.Name(r.intent.Name, n.name),
		Revision: target, Overrides: v.overridesFor(n, target), Running: v.runningPod().revision,
	}
}

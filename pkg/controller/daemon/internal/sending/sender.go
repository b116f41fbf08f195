// Package sending carries out the actions of a plan.Fleet, and tells it how they went.
package sending

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/client-go/kubernetes"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// confirmedTimeout keeps the client's own retries from sending a delete long
// after the fresh read that allowed it.
const confirmedTimeout = 3 * time.Second

// Fleet is what a Sender asks of a plan.Fleet.
type Fleet interface {
	NextWithin(now time.Time, room plan.Room) ([]plan.Action, time.Time)
	Done(a plan.Action, o plan.Outcome, now time.Time)
}

// Config is what a Sender needs.
type Config struct {
	// Only Client reads pods and nodes whole. Batched is Lean with answers that may come a little late.
	Client, Lean, Batched kubernetes.Interface
	Throttle              *throttle.Throttle
	Selector              labels.Selector
	Fleet                 Fleet
	Inbox                 *inbox.Inbox
	// Created is told of each node that has been given a pod.
	Created func(node string, at time.Time)
	// AwaitScheduler is watches.Scheduling's Await.
	AwaitScheduler func(pod string) (dealtWith <-chan struct{}, forget func())
	Events         *events.Recorder
	Clock          clock.PassiveClock
}

// Sender is the sending job for one DaemonSet.
type Sender struct {
	config Config
	// line holds the actions that wait for the rate limit, or are under way.
	line *throttle.Line
	// refill asks for a pass when the line has room again.
	refill func()
	// builders are for the revisions of history.
	history  *revision.History
	builders map[variant]*daemonpod.Builder
	// surveys are those that a shared read has not answered. They wait for room in the line.
	surveys    map[throttle.Priority][]openSurvey
	allowances events.Allowances
}

// variant is what a node's pod is built from.
type variant struct {
	revision  *revision.Revision
	overrides overrides.Applied
}

// NewSender returns a Sender, which has to be closed.
func NewSender(config Config) *Sender {
	return &Sender{config: config, line: config.Throttle.NewLine(), refill: config.Inbox.Wake, surveys: map[throttle.Priority][]openSurvey{}}
}

// Close drops the actions that wait, and returns once none is in flight. Close the
// inbox first, which cancels them.
func (s *Sender) Close() { s.line.Close() }

// Send asks the Fleet for as many actions as can go out soon, so that a pause or a
// fix reaches all others. It returns when the Fleet may want more. The history is
// the one that the Fleet was configured with.
func (s *Sender) Send(ds *appsv1.DaemonSet, history *revision.History, now time.Time) time.Time {
	if history != s.history {
		s.history, s.builders = history, map[variant]*daemonpod.Builder{}
	}
	for {
		startedSurveys := s.startOpenSurveys()
		room := s.room()
		actions, due := s.config.Fleet.NextWithin(now, room)
		var surveys []plan.Action
		for _, a := range actions {
			if a.Verb == plan.Survey {
				surveys = append(surveys, a)
			} else {
				s.start(s.writerFor(ds), a)
			}
		}
		if len(surveys) > 0 {
			s.startSurveys(s.writerFor(ds), surveys)
		}
		// Actions that start at once leave their room to more.
		if !startedSurveys && !fillsAny(actions, room) {
			return due
		}
	}
}

func fillsAny(actions []plan.Action, room plan.Room) bool {
	urgent := 0
	for i := range actions {
		if actions[i].Urgent {
			urgent++
		}
	}
	fills := func(taken, room int) bool { return room > 0 && taken >= room }
	return fills(urgent, room.Urgent) || fills(urgent, room.ForGaps) || fills(len(actions)-urgent, room.Patient)
}

func (s *Sender) writerFor(ds *appsv1.DaemonSet) writer {
	c := &s.config
	return writer{client: c.Client, lean: c.Lean, ds: ds, history: s.history, selector: c.Selector, clock: c.Clock}
}

func (s *Sender) start(w writer, a plan.Action) {
	c := &s.config
	if a.Revision != nil && a.Verb != plan.Survey {
		w.builder = s.builder(w.ds, variant{a.Revision, a.Overrides})
	}
	if a.Urgent && a.Verb == plan.Delete {
		// Its fresh read would go stale in the line.
		c.Inbox.Go(func(ctx context.Context) { s.carryOut(ctx, confirmedTimeout, w, a) })
		return
	}
	s.line.Go(c.Inbox.Context(), priorityOf(a), func(ctx context.Context) {
		if answerCanWait(a, c.Throttle.Load()) {
			w.lean = c.Batched
		}
		if keepsSchedulersPace(w.ds, a) {
			s.createAtSchedulersPace(ctx, w, a)
		} else {
			s.carryOut(ctx, apierror.RequestTimeout, w, a)
		}
	})
}

func (s *Sender) builder(ds *appsv1.DaemonSet, v variant) *daemonpod.Builder {
	b := s.builders[v]
	if b == nil {
		b = daemonpod.NewBuilderWith(ds, v.revision, v.overrides)
		s.builders[v] = b
	}
	return b
}

// carryOut runs in the background, and posts the outcome.
func (s *Sender) carryOut(lifetime context.Context, timeout time.Duration, w writer, a plan.Action) (succeeded bool) {
	ctx, cancel := context.WithTimeout(lifetime, timeout)
	defer cancel()
	outcome, err := w.do(ctx, a)
	if lifetime.Err() != nil {
		return false
	}
	if err != nil {
		outcome = failure(a.Verb, err)
	}
	if logger := klog.FromContext(ctx).V(4); logger.Enabled() {
		logger.Info("Sent a request", "verb", a.Verb, "node", a.Node, "pod", a.Pod, "because", a.Purpose, "err", err)
	}
	switch outcome.Result {
	case plan.Succeeded:
		announceSuccess(s.config.Events, &s.allowances, w.ds, a)
	case plan.Rejected, plan.Unknown:
		metrics.CountWriteError(metrics.Operation(a.Verb.String()), err)
		announceFailure(s.config.Events, w.ds, a, outcome, err)
	case plan.Gone, plan.Raced:
		// Someone else was quicker, and the watch will show what they did.
	}
	s.config.Inbox.Post(func(now time.Time) {
		if a.Verb == plan.Create && err == nil {
			s.config.Created(a.Node, now)
		}
		s.config.Fleet.Done(a, outcome, now)
		if a.Verb == plan.Survey && err != nil {
			s.failOpenSurveys(outcome, now)
		}
	})
	return err == nil
}

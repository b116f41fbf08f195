package sending

import (
	"errors"
	"slices"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/fake"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// scene is a Sender, and a Fleet that wants a list of actions done.
type scene struct {
	*jobtest.Bench
	sender    *Sender
	client    *fake.Clientset
	history   *revision.History
	daemonSet *appsv1.DaemonSet
	wanted    []plan.Action
	results   map[string]plan.Result
	served    []string
	// scheduler closes its channel when it deals with all pods. It has done so unless a test replaces it.
	scheduler chan struct{}
	// queued keeps paced creates from being sent until it is closed. It is, unless a test replaces it.
	queued chan struct{}
}

func (s *scene) NextWithin(_ time.Time, room plan.Room) (actions []plan.Action, _ time.Time) {
	s.wanted = slices.DeleteFunc(s.wanted, func(a plan.Action) bool {
		free := &room.Patient
		switch {
		case a.Urgent && a.Verb == plan.Delete:
			free = new(1)
		case a.EndsGap && room.Urgent == 0:
			free = &room.ForGaps
		case a.Urgent:
			free = &room.Urgent
		}
		if *free == 0 {
			return false
		}
		*free--
		actions = append(actions, a)
		return true
	})
	return actions, time.Time{}
}

func (s *scene) Done(a plan.Action, o plan.Outcome, _ time.Time) { s.results[a.Pod] = o.Result }

func run(t *testing.T, limiter func() flowcontrol.RateLimiter, test func(*scene)) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		s := &scene{Bench: b, daemonSet: jobtest.DaemonSet(), client: fake.NewSimpleClientset(), results: map[string]plan.Result{}}
		s.history = &revision.History{Target: &revision.Revision{Hash: "v1", Template: jobtest.Template(b, jobtest.DaemonSet())}}
		s.scheduler = make(chan struct{})
		close(s.scheduler)
		s.queued = s.scheduler
		limit := throttle.New(limiter())
		defer limit.Close()
		s.sender = NewSender(Config{
			Client: s.client, Lean: s.client, Batched: s.client, Throttle: limit, Fleet: s, Inbox: b.Inbox, Events: b.Events, Clock: b.Clock,
			Created:        func(node string, _ time.Time) { s.served = append(s.served, node) },
			AwaitScheduler: func(string) (<-chan struct{}, func()) { <-s.queued; return s.scheduler, func() {} },
		})
		defer s.sender.Close()
		test(s)
	})
}

func (s *scene) create(name string) plan.Action {
	return plan.Action{Verb: plan.Create, Node: name, Pod: name, Revision: s.history.Target, Urgent: true}
}

func (s *scene) send(actions ...plan.Action) {
	s.wanted = append(s.wanted, actions...)
	s.sender.Send(s.daemonSet, s.history, s.Clock.Now())
	s.Settle()
}

func TestEveryOutcomeReachesTheFleetAndOnlyNewsIsAnnounced(t *testing.T) {
	run(t, throttle.Unlimited, func(s *scene) {
		s.send(s.create("a"))
		s.send(plan.Action{Verb: plan.Delete, Pod: "missing"})
		s.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, nil, apierrors.NewForbidden(corev1.Resource("pods"), "b", errors.New("quota"))
		})
		s.send(s.create("b"))
		s.Expect("results", map[string]plan.Result{"a": plan.Succeeded, "missing": plan.Gone, "b": plan.Rejected}, s.results)
		s.Expect("served", []string{"a"}, s.served)
		s.ExpectEvents("SuccessfulCreate", "FailedCreate")
	})
}

func onePerSecond() flowcontrol.RateLimiter { return flowcontrol.NewTokenBucketRateLimiter(1, 1) }

func TestAConfirmedDeleteDoesNotWaitInTheLine(t *testing.T) {
	run(t, onePerSecond, func(s *scene) {
		s.send(s.create("a"), s.create("b"), plan.Action{Verb: plan.Delete, Pod: "old", Urgent: true})
		s.Expect("results", map[string]plan.Result{"a": plan.Succeeded, "old": plan.Gone}, s.results)
	})
}

func TestTheFleetIsAskedForTheBurstAndHalfASecondMore(t *testing.T) {
	tenPerSecond := func() flowcontrol.RateLimiter { return flowcontrol.NewTokenBucketRateLimiter(10, 20) }
	run(t, tenPerSecond, func(s *scene) {
		for i := range 100 {
			s.wanted = append(s.wanted, s.create(strconv.Itoa(i)))
		}
		// The line asks for another pass whenever it has room again. No time passes meanwhile.
		for range 10 {
			s.send()
		}
		s.Expect("sent and undecided", []int{20, 75}, []int{len(s.results), len(s.wanted)})
	})
}

func TestOnlyAFloodOfCreatesThatNoBudgetLimitsKeepsPaceWithTheScheduler(t *testing.T) {
	const pods, window, flood, slowAfter = 40, 6, 16, 250 * time.Millisecond
	refuse := func(s *scene, _ *plan.Action) {
		s.client.PrependReactor("create", "pods", func(clienttesting.Action) (bool, runtime.Object, error) { return true, nil, errors.New("no") })
	}
	only := func(count int) func(*scene, *plan.Action) {
		return func(s *scene, _ *plan.Action) { s.wanted = s.wanted[max(0, len(s.wanted)-count+1):] }
	}
	const trickle = window + flood - 1
	for name, tc := range map[string]struct {
		change func(*scene, *plan.Action)
		// want is how many are answered at once, when those are slow, and when the scheduler has caught up.
		want []int
	}{
		"empty nodes":         {func(*scene, *plan.Action) {}, []int{window, 2 * window, pods}},
		"too few for a flood": {only(trickle), []int{trickle, trickle, trickle}},
		"the smallest flood":  {only(trickle + 1), []int{window, trickle + 1, trickle + 1}},
		"nodes in their turn": {func(_ *scene, a *plan.Action) { a.EndsGap = true }, []int{pods, pods, pods}},
		"another scheduler":   {func(s *scene, _ *plan.Action) { s.daemonSet.Spec.Template.Spec.SchedulerName = "other" }, []int{pods, pods, pods}},
		"a preview":           {func(_ *scene, a *plan.Action) { a.Urgent = false }, []int{pods, pods, pods}},
		"failed creates":      {refuse, []int{pods, pods, pods}},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, throttle.Unlimited, func(s *scene) {
				s.scheduler, s.queued = make(chan struct{}), make(chan struct{})
				for i := range pods {
					a := s.create(strconv.Itoa(i))
					tc.change(s, &a)
					s.wanted = append(s.wanted, a)
				}
				s.send()
				var got []int
				for _, next := range []func(){func() { close(s.queued) }, func() { time.Sleep(slowAfter) }, func() { close(s.scheduler) }} {
					next()
					s.send()
					got = append(got, len(s.results))
				}
				s.Expect("answers", tc.want, got)
			})
		})
	}
}

func TestALineFullOfNewNodesHasRoomToEndAGap(t *testing.T) {
	run(t, throttle.Unlimited, func(s *scene) {
		s.scheduler = make(chan struct{})
		defer close(s.scheduler)
		for i := range 200 {
			s.wanted = append(s.wanted, s.create(strconv.Itoa(i)))
		}
		s.send()
		emptied := s.create("emptied")
		emptied.EndsGap = true
		s.send(emptied)
		s.Expect("the last node served", "emptied", s.served[len(s.served)-1])
	})
}

func TestOnlyAnswersThatFewWaitForAreBatched(t *testing.T) {
	for _, tc := range []struct {
		action plan.Action
		want   []throttle.Load
	}{
		{plan.Action{Verb: plan.Create}, []throttle.Load{throttle.Busy, throttle.Backlogged}},
		{plan.Action{Verb: plan.Delete}, []throttle.Load{throttle.Backlogged}},
		{plan.Action{Verb: plan.Pull}, []throttle.Load{throttle.Busy, throttle.Backlogged}},
		{plan.Action{Verb: plan.RemovePuller}, []throttle.Load{throttle.Busy, throttle.Backlogged}},
		{plan.Action{Verb: plan.Inspect}, []throttle.Load{throttle.Backlogged}},
		{plan.Action{Verb: plan.Create, Urgent: true}, nil},
		{plan.Action{Verb: plan.Delete, Urgent: true}, nil},
		{plan.Action{Verb: plan.Confirm}, nil},
		{plan.Action{Verb: plan.Lookup}, nil},
	} {
		for _, load := range []throttle.Load{throttle.Light, throttle.Busy, throttle.Backlogged} {
			if got, want := answerCanWait(tc.action, load), slices.Contains(tc.want, load); got != want {
				t.Errorf("%v, urgent: %t, at load %d: %t, want %t", tc.action.Verb, tc.action.Urgent, load, got, want)
			}
		}
	}
}

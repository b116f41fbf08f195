package authority

import (
	"context"
	"errors"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
)

// scene is a Checker, and all that it talks to.
type scene struct {
	*jobtest.Bench
	checker *Checker
	ds      watches.DaemonSet
	answer  claim.Answer
	err     error
	calls   int
}

func (s *scene) Hold(context.Context, *appsv1.DaemonSet, []*appsv1.ControllerRevision, []*appsv1.DaemonSet) (claim.Answer, error) {
	s.calls++
	return s.answer, s.err
}

func (*scene) Retire(context.Context, *appsv1.DaemonSet, *appsv1.ControllerRevision) (time.Duration, error) {
	return 0, errors.New("there is no claim to retire")
}

func (*scene) RevisionsIn(string) []*appsv1.ControllerRevision { return nil }
func (*scene) UnmanagedIn(string) []*appsv1.DaemonSet          { return nil }

func run(t *testing.T, manage apis.ManageMode, test func(*scene)) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		s := &scene{Bench: b, ds: watches.DaemonSet{DaemonSet: jobtest.DaemonSet()}, answer: claim.Answer{Recheck: time.Minute}}
		s.checker = NewChecker(Config{Manage: manage, Claims: s, Objects: s, Inbox: b.Inbox, Bound: context.WithCancel, Events: b.Events, Clock: b.Clock})
		test(s)
	})
}

// check makes passes until one starts nothing that ends.
func (s *scene) check() Decision {
	for {
		if decision := s.checker.Check(s.ds); !s.Settle() {
			return decision
		}
	}
}

func TestTheClaimIsCheckedAgainOnlyAfterAChangeOrAWhile(t *testing.T) {
	run(t, apis.ManageAnnotated, func(s *scene) {
		s.check()
		s.Expect("decision", Decision{Level: Full, Until: s.In(time.Minute)}, s.check())
		s.Expect("calls at rest", 1, s.calls)
		s.ds.Surroundings++
		s.check()
		s.Clock.Step(time.Minute)
		s.check()
		s.Expect("calls", 3, s.calls)
	})
}

func TestARefusalAndItsEndAreAnnouncedOnce(t *testing.T) {
	run(t, apis.ManageAnnotated, func(s *scene) {
		for _, refusal := range []string{"no", "no", "", ""} {
			s.answer.Refusal = refusal
			s.check()
			s.Clock.Step(time.Minute)
		}
		s.ExpectEvents("ClaimRefused", "Claimed")
	})
}

func TestTheLatestPodOfTheStockControllerCounts(t *testing.T) {
	run(t, apis.ManageAll, func(s *scene) {
		s.checker.StockCreatedPod(s.In(0))
		s.checker.StockCreatedPod(s.In(-time.Hour))
		s.Expect("level", None, s.check().Level)
		s.Clock.Step(stockQuiet)
		s.Expect("level", Full, s.check().Level)
		s.ExpectEvents("StockControllerActive")
	})
}

func TestFailedDryRunsAreRetriedLessOftenAndStopOnlyADaemonSetWithoutAClaim(t *testing.T) {
	run(t, apis.ManageAnnotated, func(s *scene) {
		s.check()
		s.err = errors.New("the webhook is down")
		s.Clock.Step(time.Minute)
		for _, delay := range []time.Duration{firstRetry, 2 * firstRetry} {
			s.Expect("decision", Decision{Level: Full, Until: s.In(delay)}, s.check())
			s.Clock.Step(delay)
		}
		// The watch shows no claim.
		s.ds.Surroundings++
		s.Expect("level before the answer", None, s.checker.Check(s.ds).Level)
		s.Settle()
		s.Expect("level after it", None, s.check().Level)
		s.ExpectEvents("Claimed", "ClaimRefused")
	})
}

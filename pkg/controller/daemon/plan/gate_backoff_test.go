package plan

import (
	"strings"
	"testing"
	"time"

	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// canaryOfFour has begun a release whose step is one node of four, with a short deadline.
func canaryOfFour(t *testing.T, policy apis.Policy) (*Fleet, time.Time) {
	t.Helper()
	s := rolledOut(t, policy, v1)
	s.edit(func(s *settings) { s.policy.ProgressDeadline = 10 * time.Second })
	s.release(v2)
	s.grant(canary(1))
	s.showSettings(0)
	return s.processes[0].fleet, s.now
}

func TestARefusedCanaryIsRetriedSeldomAndStaysBlocked(t *testing.T) {
	t.Run("its delete", func(t *testing.T) { refuseEveryCanary(t, deleteFirst) })
	t.Run("its create", func(t *testing.T) { refuseEveryCanary(t, surge) })
}

func refuseEveryCanary(t *testing.T, policy apis.Policy) {
	f, began := canaryOfFour(t, policy)
	// Each node has eight short delays, and then one request for each of the longest.
	const lasts, most = 5 * time.Minute, 4 * (9 + 10)
	requests, stalled := 0, false
	for now := began; now.Sub(began) < lasts; now = now.Add(100 * time.Millisecond) {
		for actions, _ := f.Next(now); len(actions) > 0; actions, _ = f.Next(now) {
			if requests += len(actions); requests > most {
				t.Fatalf("over %d requests in %v", most, now.Sub(began))
			}
			if stalled && f.clock.reason != wellknown.ReasonProgressDeadlineExceeded {
				t.Fatalf("a retry after %v ends the stall: %s", now.Sub(began), f.clock.reason)
			}
			for _, a := range actions {
				f.Done(a, forbidden, now)
			}
		}
		stalled = f.clock.reason == wellknown.ReasonProgressDeadlineExceeded
		if len(f.Troubles(now)) == 0 {
			t.Fatalf("no node is blocked after %v", now.Sub(began))
		}
	}
	if !stalled || requests < most/2 {
		t.Errorf("after %v and %d requests the update is %s, want it stalled and still tried", lasts, requests, f.clock.reason)
	}
}

func TestARefusalIsForgottenWhenAnotherNodeIsTheCanary(t *testing.T) {
	f, now := canaryOfFour(t, deleteFirst)
	for _, answer := range []Outcome{forbidden, {}} {
		actions, _ := f.Next(now)
		if len(actions) != 1 {
			t.Fatalf("the Fleet sends %v, want one delete", actions)
		}
		f.Done(actions[0], answer, now)
	}
	if f.Next(now); len(f.Troubles(now)) != 1 || !strings.HasPrefix(f.Troubles(now)[0].Trouble.Detail, "cannot delete") {
		t.Fatalf("the blocked nodes are %v, want the one whose delete was refused", f.Troubles(now))
	}
	now = now.Add(refusalSchedule.first + canaryRefusalMemory)
	if f.Next(now); len(f.Troubles(now)) != 0 {
		t.Errorf("%v are still blocked", f.Troubles(now))
	}
}

func TestARefusedRequestIsNoProgress(t *testing.T) {
	for name, policy := range map[string]apis.Policy{"a delete": deleteFirst, "a create": surge} {
		t.Run(name, func(t *testing.T) {
			s := rolledOut(t, policy, v1)
			s.release(v2)
			s.showSettings(0)
			f, began := s.processes[0].fleet, s.now
			deadline := f.intent.Policy.ProgressDeadline
			// One node at a time is tried for the first time.
			for _, now := range []time.Time{began, began.Add(deadline / 2), began.Add(deadline - time.Second)} {
				actions, _ := f.Next(now)
				if len(actions) != 1 {
					t.Fatalf("the Fleet sends %v, want one request", actions)
				}
				f.Done(actions[0], forbidden, now)
				f.NextWithin(now, Room{})
			}
			if f.NextWithin(began.Add(deadline), Room{}); f.clock.reason != wellknown.ReasonProgressDeadlineExceeded {
				t.Errorf("at its deadline the update is %s", f.clock.reason)
			}
		})
	}
}

// checkIsNoProgress keeps a change that has touched no pod from counting as one that stopped or was created.
func (s *sim) checkIsNoProgress(p *process, what string, change func()) {
	if !p.acts() {
		change()
		return
	}
	p.fleet.refresh(s.now)
	before := make(map[*node]milestone, len(p.fleet.nodes))
	for _, n := range p.fleet.nodes {
		before[n] = n.milestone
	}
	change()
	p.fleet.refresh(s.now)
	for n, was := range before {
		if n.milestone > was && (n.milestone == oldPodStopped || n.milestone == newPodCreated) {
			s.violate("deadline: %s counts as progress", what)
		}
	}
}

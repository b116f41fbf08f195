package plan

import (
	"testing"
	"time"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

func TestAPoolThatIsDrainedAtOnceIsInspectedAsItsTurnComes(t *testing.T) {
	const nodes, longLine = 60, 2
	pulling := func(p *apis.Policy) { p.PrePull, p.PrePullWidth = true, apis.Budget{Value: 2} }
	spread := release.Permit{Phase: release.Canary, Share: canary(3).Share, SpreadBy: "zone"}
	for name, tc := range map[string]struct {
		script func(*sim)
		reason wellknown.ConditionReason
		// The number of inspections is between these.
		least, most int
	}{
		"a good release":  {func(s *sim) { s.release(v2) }, wellknown.ReasonComplete, nodes, nodes},
		"by zone":         {func(s *sim) { s.set(byZone); s.release(v2) }, wellknown.ReasonComplete, nodes, nodes},
		"with pre-pull":   {func(s *sim) { s.set(pulling); s.release(v2) }, wellknown.ReasonComplete, nodes, nodes},
		"a bad release":   {func(s *sim) { s.release(broken) }, wellknown.ReasonProgressDeadlineExceeded, 1, 10},
		"a canary":        {func(s *sim) { s.release(v2); s.grant(canary(3)) }, wellknown.ReasonHeld, 3, 10},
		"a spread canary": {func(s *sim) { s.release(v2); s.grant(spread) }, wellknown.ReasonHeld, nodes, nodes},
		"pulls that hang": {func(s *sim) { s.pullTakes = 2 * time.Hour; s.set(pulling); s.release(v2) }, wellknown.ReasonProgressDeadlineExceeded, 2, 10},
	} {
		t.Run(name, func(t *testing.T) {
			policy := deleteFirst
			policy.MinReady, policy.ProgressDeadline = 2*time.Second, 10*time.Minute
			var all []simNode
			for i := range nodes {
				all = append(all, nodeFor(i, 0))
			}
			s := newSim(t, settings{generation: 1, target: v1, policy: policy}, all...)
			s.pass(time.Minute)
			s.queueLength = 2
			s.setLongLine(longLine)
			s.freeAllNodes()
			s.set(onDrain)
			tc.script(s)
			s.pass(time.Minute)
			if reason := s.processes[0].fleet.Summary(s.now).Reason; reason == wellknown.ReasonWaitingForDrain {
				t.Errorf("the reason is %s, but all nodes are drained", reason)
			}
			s.pass(30 * time.Minute)
			inspections := 0
			for _, a := range s.sent {
				if a.Verb == Inspect {
					inspections++
				}
			}
			if reason := s.processes[0].fleet.Summary(s.now).Reason; reason != tc.reason || inspections < tc.least || inspections > tc.most {
				t.Errorf("%s after %d inspections, want %s after %d to %d", reason, inspections, tc.reason, tc.least, tc.most)
			}
		})
	}
}

func TestNodesThatAreBeingInspectedNeitherWaitForADrainNorMissTheDeadline(t *testing.T) {
	for name, undrainedFor := range map[string]time.Duration{"drained beforehand": 0, "drained a day later": 24 * time.Hour} {
		t.Run(name, func(t *testing.T) {
			policy := deleteFirst
			policy.ProgressDeadline = 10 * time.Minute
			onDrain(&policy)
			s := newSim(t, settings{generation: 1, target: v1, policy: policy}, nodeFor(0, 0), nodeFor(1, 0))
			s.pass(time.Minute)
			s.release(v2)
			s.pass(undrainedFor)
			s.freeAllNodes()
			p := s.processes[0]
			s.showNodes(p, everything)
			s.showSettings(0)
			s.think(p)
			if len(p.requests) == 0 || p.requests[0].Verb != Inspect {
				t.Fatalf("no inspection is under way:\n%s", s.story())
			}
			if reason := p.fleet.Summary(s.now).Reason; reason != wellknown.ReasonUpdating {
				t.Errorf("the reason is %s, want %s", reason, wellknown.ReasonUpdating)
			}
			s.pass(time.Minute)
			s.checkConverged()
		})
	}
}

package plan

import (
	"fmt"
	"strings"
	"testing"

	"github.com/baton-k8s/baton/internal/release"
)

// violation ends a history that is expected to break a promise.
type violation string

type catcher struct{}

func (catcher) Fatalf(format string, args ...any) { panic(violation(fmt.Sprintf(format, args...))) }

func firstViolation(h history, broken sabotage) (found violation) {
	defer func() {
		if r := recover(); r != nil {
			var ok bool
			if found, ok = r.(violation); !ok {
				panic(r)
			}
		}
	}()
	play(catcher{}, h, broken)
	return ""
}

// everyPod changes the record of each pod behind the Fleet's back.
func everyPod(change func(*pod)) func(*Fleet) {
	return func(f *Fleet) {
		for _, n := range f.nodes {
			for _, p := range n.pods {
				change(p)
			}
			f.touch(n)
		}
	}
}

func forgetQuota(f *Fleet) {
	f.quotaHasRefused = false
	for _, n := range f.nodes {
		n.editWork().overQuota = false
		f.touch(n)
	}
}

// historyFor draws a history, with a policy under which the promise can be broken.
func historyFor(promise string, seed int) history {
	h := randomHistory.Example(seed)
	switch promise {
	case "AtLeastOne:":
		h.Policy = 2
	case "quota:":
		h.Policy, h.Detail = 3, 1
	}
	return h
}

func TestSimulationCatchesABrokenEngine(t *testing.T) {
	for name, tc := range map[string]struct {
		sabotage sabotage
		want     string
	}{
		"names that are no lock": {
			sabotage{onAction: func(a *Action, n uint64) {
				if a.Verb == Create {
					a.Pod += fmt.Sprint("-", n)
				}
			}},
			"AtMostOne:",
		},
		"deletes without their precondition": {
			sabotage{onAction: func(a *Action, _ uint64) { a.ResourceVersion = "" }},
			"AtLeastOne:",
		},
		"slots that are forgotten": {
			sabotage{beforeNext: func(f *Fleet) { f.ledger.surge.Used, f.ledger.unavailable.Used = 0, 0 }},
			"budget:",
		},
		"unready pods that all go for free": {
			sabotage{beforeNext: everyPod(func(p *pod) { p.brokenBefore = !p.Ready })},
			"budget:",
		},
		"a fallback that only adds up requests": {
			sabotage{onAction: func(a *Action, _ uint64) { a.Obstacle = "" }},
			"fallback:",
		},
		"a queue without a bound": {
			sabotage{onRoom: func(r *Room) { r.Urgent = everything }},
			"queue:",
		},
		"a full quota that new nodes forget":  {sabotage{beforeNext: forgetQuota}, "quota:"},
		"a full quota that an update forgets": {sabotage{beforeNext: forgetQuota}, "quota for an empty node:"},
		"progress that counts twice": {
			sabotage{beforeNext: func(f *Fleet) {
				for _, n := range f.nodes {
					n.milestone = 0
				}
			}},
			"deadline:",
		},
		"a stable mark that is taken on trust": {
			sabotage{onSpec: func(s *Spec) { s.History.Target.Applied.Marked = true }},
			"version:",
		},
		"a pin that outlasts its pods": {
			sabotage{onProgress: func(p *release.Progress) { p.ActiveIsGone = false }},
			"endpoints: the Service is pinned",
		},
		"old pods that go before the switch": {
			sabotage{onSpec: func(s *Spec) {
				if s.Permit != nil && s.Permit.Phase == release.Preview {
					s.Permit = &release.Permit{Phase: release.Switched}
				}
			}},
			"endpoints: agent-",
		},
		"an abort that is kept in the status alone": {sabotage{losesAbortMark: true}, "abort:"},
		"empty nodes that wait for a pause": {
			sabotage{beforeNext: func(f *Fleet) {
				for _, n := range f.nodes {
					if f.intent.Policy.Paused && len(n.pods) == 0 {
						n.editWork().failureBackoff.until = f.applied.AddDate(0, 0, 1)
						f.touch(n)
					}
				}
			}},
			"empty nodes:",
		},
		"a sick node that counts against the release": {
			sabotage{beforeNext: everyPod(func(p *pod) { p.NodeWasBroken = 0 })},
			"good release:",
		},
		"a width that is forgotten": {sabotage{beforeNext: func(f *Fleet) { f.ledger.pull.Used = 0 }}, "pre-pull: pull-"},
		"pulls that are taken for finished": {
			sabotage{beforeNext: func(f *Fleet) {
				for n := range f.pulls.nodes {
					n.pull.state = Pulled
				}
				f.touchPulls()
			}},
			"pre-pull: delete",
		},
		"an update that does not wait for its configuration": {sabotage{onSpec: func(s *Spec) { s.ConfigHold.Active = false }}, "configuration:"},
		"an undo that any template may take for its own":     {sabotage{onSpec: func(s *Spec) { s.Undone = true }}, "rollback:"},
		"a window that holds every template":                 {sabotage{onProgress: func(p *release.Progress) { p.WindowNeeded = 1 }}, "rollback:"},
		"nodes that are tolerated before they have failed": {
			sabotage{beforeNext: func(f *Fleet) {
				for _, n := range f.nodes {
					n.stuckSince = 1
					f.touch(n)
				}
			}},
			"budget:",
		},
		"held nodes that are forgotten": {sabotage{beforeNext: func(f *Fleet) {
			f.intent.heldNodes = nil
			everyPod(func(*pod) {})(f)
		}}, "choice: "},
		"zones that all go at once": {sabotage{beforeNext: func(f *Fleet) {
			f.intent.Policy.OrderBy = ""
			everyPod(func(*pod) {})(f)
		}}, "choice: "},
		"symptoms that are forgotten": {
			sabotage{beforeNext: everyPod(func(p *pod) { p.Symptom = nil })},
			"silent: the update has stalled",
		},
		"waits without a reason": {
			sabotage{beforeNext: func(f *Fleet) {
				for _, n := range f.nodes {
					n.assessment.reason = ""
				}
			}},
			"silent:",
		},
	} {
		t.Run(name, func(t *testing.T) {
			for seed := range 20000 {
				h := historyFor(tc.want, seed)
				if strings.HasPrefix(string(firstViolation(h, tc.sabotage)), tc.want) {
					t.Logf("caught by history %d", seed)
					return
				}
			}
			t.Errorf("no history broke the promise %q", tc.want)
		})
	}
}

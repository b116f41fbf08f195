package reporting

import (
	"testing"
	"time"

	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

func TestRoutineStatusWritesTakeTurns(t *testing.T) {
	const daemonSets = 5 * routineStatusRate
	shared, began := NewSlots(), time.Unix(1000, 0)
	writers := make([]statusWriter, daemonSets)
	wrote := map[int]time.Duration{}
	// Each asks at every tick, as one with a stream of pod events does.
	for elapsed := time.Duration(0); elapsed < time.Minute; elapsed += time.Second / routineStatusRate {
		for i := range writers {
			if _, done := wrote[i]; !done && writers[i].slot.await(shared, began.Add(elapsed)).IsZero() {
				wrote[i] = elapsed
			}
		}
	}
	for i := range writers {
		want := time.Duration(max(0, i+1-routineStatusRate)) * time.Second / routineStatusRate
		if got, done := wrote[i]; !done || got != want {
			t.Errorf("DaemonSet %d wrote after %v (at all: %t), want %v", i, got, done, want)
		}
	}
}

// Each join asks for a routine write, which the prompt one of the Ready pod overtakes.
func TestNodesThatKeepJoiningDoNotLengthenTheQueue(t *testing.T) {
	run(t, func(first *scene) {
		const daemonSets = 20 * routineStatusRate
		longest := daemonSets * time.Second / routineStatusRate
		all := []*scene{first}
		for len(all) < daemonSets {
			s, config := &scene{Bench: first.Bench, cached: first.cached}, first.reporter.config
			config.Client = s
			s.reporter = NewReporter(config)
			all = append(all, s)
		}
		reportAll := func(nodes, ready int) {
			for _, s := range all {
				due := s.reporter.Report(s.cached, plan.Summary{Desired: nodes, Updated: nodes, Available: ready, Reason: wellknown.ReasonComplete})
				if s.Settle(); due.After(s.In(longest)) {
					s.Fatalf("with %d nodes a write waits for %v, want at most %v", nodes, due.Sub(s.Clock.Now()), longest)
				}
			}
			first.Clock.Step(statusInterval)
		}
		for nodes := 1; nodes <= 30; nodes++ {
			reportAll(nodes, nodes-1)
			reportAll(nodes, nodes)
		}
	})
}

func TestSlotsThatHaveLapsedAllowNoBurst(t *testing.T) {
	shared, now := NewSlots(), time.Unix(1000, 0)
	slots := make([]slot, 5*routineStatusRate)
	for range 2 {
		atOnce := 0
		for i := range slots {
			if slots[i].await(shared, now).IsZero() {
				atOnce++
			}
			slots[i].stopWaiting()
		}
		if now = now.Add(time.Hour); atOnce != routineStatusRate {
			t.Errorf("%d writes may go at once, want %d", atOnce, routineStatusRate)
		}
	}
}

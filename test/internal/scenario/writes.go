package scenario

import (
	"fmt"
	"time"

	"github.com/baton-k8s/baton/test/cluster"
)

// Writes counts the pods that were created and deleted during a recording.
type Writes struct{ Creates, Deletes int }

// WritesOf returns the writes up to now.
func WritesOf(watch *cluster.Recording) Writes {
	figures := watch.Figures()
	return Writes{figures.Creates, figures.Deletes}
}

// WaitWrites waits for exactly these writes, and then for no more to come.
func (s *Scenario) WaitWrites(watch *cluster.Recording, want Writes) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("the writes %+v", want), func() error {
		if got := WritesOf(watch); got.Creates < want.Creates || got.Deletes < want.Deletes {
			return Diff(want, got)
		}
		return nil
	})
	s.Consistently("no other writes", Quiet, func() error { return Diff(want, WritesOf(watch)) })
}

// WaitCreates waits until at least so many pods have been created since the scenario began.
func (s *Scenario) WaitCreates(want int) {
	s.T.Helper()
	s.WaitAtLeast("pods to be created", want, func() int { return s.Watch.Figures().Creates })
}

// StandsStill fails if a pod is created or deleted during act or in the quiet time after it.
func (s *Scenario) StandsStill(act func()) {
	s.T.Helper()
	s.expectNoWritesDuring(func() {
		act()
		// The watch misses nothing, so there is no need to poll.
		time.Sleep(Quiet)
	})
}

func (s *Scenario) expectNoWritesDuring(act func()) {
	s.T.Helper()
	before := WritesOf(s.Watch)
	act()
	if after := WritesOf(s.Watch); after != before {
		s.T.Fatalf("%d pods were created and %d deleted, want none; the nodes are %q",
			after.Creates-before.Creates, after.Deletes-before.Deletes, s.layout())
	}
}

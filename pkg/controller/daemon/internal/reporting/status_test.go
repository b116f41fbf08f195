package reporting

import (
	"testing"
	"time"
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

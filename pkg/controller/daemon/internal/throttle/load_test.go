package throttle

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestLoadHoldsThroughWavesAndEndsWithThem(t *testing.T) {
	const wave, warmUp = 550 * time.Millisecond, 12
	for jobs, want := range map[int]Load{1: Light, 10: Light, 20: Busy, 26: Busy, 45: Heavy} {
		synctest.Test(t, func(t *testing.T) {
			limit := New(Unlimited())
			defer limit.Close()
			line := limit.NewLine()
			for i := range 3 * warmUp {
				for range jobs {
					line.Go(t.Context(), Patient, func(context.Context) {})
				}
				synctest.Wait()
				first := limit.Load()
				time.Sleep(wave)
				if last := limit.Load(); i >= warmUp && (first != want || last != want) {
					t.Fatalf("waves of %d jobs: load %d and then %d in wave %d, want %d", jobs, first, last, i, want)
				}
			}
			time.Sleep(2 * paceMemory)
			if got := limit.Load(); got != Light {
				t.Errorf("after waves of %d jobs: load %d, want %d", jobs, got, Light)
			}
		})
	}
}

package throttle

import (
	"context"
	"testing"
	"testing/synctest"
	"time"

	"k8s.io/client-go/util/flowcontrol"
)

func TestLoadHoldsThroughWavesAndEndsWithThem(t *testing.T) {
	const wave, warmUp = 550 * time.Millisecond, 12
	for jobs, want := range map[int]Load{1: Light, 10: Light, 20: Busy, 26: Busy, 45: Busy} {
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

func TestLoadIsBackloggedOnlyWhileAnUpdatesJobsQueue(t *testing.T) {
	for name, tc := range map[string]struct {
		rateLimit float32
		priority  Priority
		// answer is how long each job takes. A hundred come each second.
		answer time.Duration
		want   Load
	}{
		"nothing queues":                   {500, Patient, 55 * time.Millisecond, Busy},
		"for the rate limit":               {50, Patient, 0, Backlogged},
		"in the API server":                {500, Patient, 85 * time.Millisecond, Backlogged},
		"too few get through for batching": {10, Patient, 0, Light},
		"those of a first install":         {50, Urgent, 85 * time.Millisecond, Busy},
	} {
		synctest.Test(t, func(t *testing.T) {
			limit := New(flowcontrol.NewTokenBucketRateLimiter(tc.rateLimit, 1))
			defer limit.Close()
			line := limit.NewLine()
			for range 300 {
				line.Go(t.Context(), tc.priority, func(context.Context) { time.Sleep(tc.answer) })
				time.Sleep(time.Second / 100)
			}
			if got := limit.Load(); got != tc.want {
				t.Errorf("%s: load %d, want %d", name, got, tc.want)
			}
			line.Close()
			if got, want := limit.Load(), min(tc.want, Busy); got != want {
				t.Errorf("%s: load %d once the queue is gone, want %d", name, got, want)
			}
		})
	}
}

func TestOnlyABacklogGetsTheWholePeriod(t *testing.T) {
	for load, want := range map[Load]time.Duration{Light: 0, Busy: 10 * time.Millisecond, Backlogged: 30 * time.Millisecond} {
		if got, off := load.Period(30*time.Millisecond), load.Period(0); got != want || off != 0 {
			t.Errorf("load %d: %v of 30ms and %v of none, want %v and none", load, got, off, want)
		}
	}
}

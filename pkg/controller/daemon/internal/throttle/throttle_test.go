package throttle

import (
	"context"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/util/flowcontrol"
)

// These tests run on synctest's clock, so a time in them is exact.

// log records the order in which jobs get their requests through.
type log struct {
	mu    sync.Mutex
	names []string
}

func (l *log) request(t *testing.T, limit *Throttle, name string) Job {
	return func(ctx context.Context) {
		if err := limit.Wait(ctx); err != nil {
			t.Errorf("%s: %v", name, err)
		}
		l.mu.Lock()
		defer l.mu.Unlock()
		l.names = append(l.names, name)
	}
}

func (l *log) expect(t *testing.T, after time.Duration, want ...string) {
	t.Helper()
	time.Sleep(after)
	synctest.Wait()
	l.mu.Lock()
	defer l.mu.Unlock()
	if diff := cmp.Diff(want, l.names); diff != "" {
		t.Errorf("requests (-want +got):\n%s", diff)
	}
	l.names = nil
}

func onePerSecond(t *testing.T) *Throttle {
	limit := New(flowcontrol.NewTokenBucketRateLimiter(1, 1))
	t.Cleanup(limit.Close)
	return limit
}

func TestUrgentJobsGoFirstAndLinesTakeTurns(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := onePerSecond(t), &log{}
		a, b := limit.NewLine(), limit.NewLine()
		for _, name := range []string{"a1", "a2", "a3", "a4"} {
			a.Go(t.Context(), Patient, got.request(t, limit, name))
		}
		b.Go(t.Context(), Patient, got.request(t, limit, "b1"))
		got.expect(t, 0, "a1")
		b.Go(t.Context(), Urgent, got.request(t, limit, "urgent"))
		got.expect(t, time.Second, "urgent")
		got.expect(t, 4*time.Second, "a2", "b1", "a3", "a4")
	})
}

func TestOnlyTheFirstRequestOfAJobIsPaidFor(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := onePerSecond(t), &log{}
		limit.NewLine().Go(t.Context(), Urgent, func(ctx context.Context) {
			got.request(t, limit, "first")(ctx)
			got.request(t, limit, "second")(ctx)
		})
		got.expect(t, 0, "first")
		got.expect(t, time.Second, "second")
	})
}

func TestARequestOutsideAJobOvertakesTheBacklog(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := onePerSecond(t), &log{}
		line := limit.NewLine()
		defer line.Close()
		for range 100 {
			line.Go(t.Context(), Urgent, got.request(t, limit, "job"))
		}
		got.expect(t, 0, "job")
		go got.request(t, limit, "status")(t.Context())
		got.expect(t, 2*time.Second, "job", "status")
	})
}

func TestHangingJobsAreBoundedAndStopNoOtherLine(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := New(flowcontrol.NewFakeAlwaysRateLimiter()), &log{}
		defer limit.Close()
		var started atomic.Int32
		answer := make(chan struct{})
		hanging := limit.NewLine()
		hang := func(context.Context) {
			started.Add(1)
			<-answer
		}
		for range 1000 {
			hanging.Go(t.Context(), Patient, hang)
		}
		limit.NewLine().Go(t.Context(), Patient, got.request(t, limit, "other line"))
		got.expect(t, 0, "other line")
		hanging.Go(t.Context(), Urgent, got.request(t, limit, "urgent"))
		got.expect(t, 0, "urgent")
		got.expect(t, time.Minute)
		if n := started.Load(); n != 16 {
			t.Errorf("%d patient jobs hang, want 16", n)
		}
		for range 1000 {
			hanging.Go(t.Context(), Urgent, hang)
		}
		for _, p := range []Priority{Urgent, Patient} {
			limit.NewLine().Go(t.Context(), p, got.request(t, limit, "other line"))
			got.expect(t, 0, "other line")
		}
		got.expect(t, time.Minute)
		if n := started.Load(); n != 64 {
			t.Errorf("%d jobs hang in all, want 64", n)
		}
		close(answer)
		synctest.Wait()
		if n := started.Load(); n != 2000 {
			t.Errorf("%d jobs ran, want all 2000", n)
		}
	})
}

func TestManyLinesDoNotFloodASlowServer(t *testing.T) {
	for _, tc := range []struct {
		p     Priority
		takes time.Duration
		want  int
	}{{Urgent, 100 * time.Millisecond, 8}, {Patient, 100 * time.Millisecond, 16}, {Urgent, 1900 * time.Millisecond, 64}, {Patient, 1900 * time.Millisecond, 32}} {
		p, want := tc.p, tc.want
		synctest.Test(t, func(t *testing.T) {
			limit := New(flowcontrol.NewFakeAlwaysRateLimiter())
			defer limit.Close()
			const lines, each = 200, 10
			var started, ended atomic.Int32
			for range lines {
				line := limit.NewLine()
				for range each {
					line.Go(t.Context(), p, func(context.Context) {
						started.Add(1)
						time.Sleep(tc.takes)
						ended.Add(1)
					})
				}
			}
			most := 0
			for range lines * each * 2 {
				synctest.Wait()
				most = max(most, int(started.Load()-ended.Load()))
				time.Sleep(100 * time.Millisecond)
			}
			if most != want || ended.Load() != lines*each {
				t.Errorf("priority %d: up to %d jobs ran at once and %d in all, want %d and %d", p, most, ended.Load(), want, lines*each)
			}
		})
	}
}

func TestManyHangingLinesOnlyDelayAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := New(flowcontrol.NewFakeAlwaysRateLimiter()), &log{}
		defer limit.Close()
		answer := make(chan struct{})
		defer close(answer)
		for range 20 {
			line := limit.NewLine()
			for range 100 {
				line.Go(t.Context(), Urgent, func(context.Context) { <-answer })
			}
		}
		limit.NewLine().Go(t.Context(), Urgent, got.request(t, limit, "while they start"))
		got.expect(t, hangsAfter, "while they start")
		got.expect(t, hangsAfter+hangsAfter)
		limit.NewLine().Go(t.Context(), Urgent, got.request(t, limit, "once they all hang"))
		got.expect(t, 0, "once they all hang")
	})
}

func TestCloseDropsWaitingJobsAndWaitsForRunningOnes(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := onePerSecond(t), &log{}
		closing, other := limit.NewLine(), limit.NewLine()
		closing.Go(t.Context(), Urgent, func(ctx context.Context) {
			time.Sleep(time.Minute)
			got.request(t, limit, "running")(ctx)
		})
		closing.Go(t.Context(), Urgent, got.request(t, limit, "dropped"))
		other.Go(t.Context(), Patient, got.request(t, limit, "other line"))
		closing.Close()
		got.expect(t, 0, "other line", "running")
		got.expect(t, time.Minute)
	})
}

func TestAFullLineAsksForMoreBeforeItRunsDryEvenIfItsJobsHang(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit := New(flowcontrol.NewTokenBucketRateLimiter(8, 1))
		defer limit.Close()
		line, refill, answer := limit.NewLine(), make(chan struct{}, 1), make(chan struct{})
		defer line.Close()
		defer close(answer)
		room := func() int { return line.Room(Urgent, func() { refill <- struct{}{} }) }
		for room() > 0 {
			line.Go(t.Context(), Urgent, func(context.Context) { <-answer })
		}
		began := time.Now()
		<-refill
		if got, after := room(), time.Since(began); got != 2 || after != 250*time.Millisecond {
			t.Errorf("room for %d after %v, want 2 after 250ms", got, after)
		}
	})
}

func TestManyCallsNeitherCrowdJobsOutNorTimeOutInTheQueue(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := onePerSecond(t), &log{}
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				ctx, cancel := WithTimeout(t.Context(), Deciding, 10*time.Second)
				defer cancel()
				got.request(t, limit, "call")(ctx)
				began := time.Now()
				if <-ctx.Done(); time.Since(began) != 10*time.Second {
					t.Errorf("a call had %v after its first request", time.Since(began))
				}
			})
		}
		got.expect(t, 0, "call")
		limit.NewLine().Go(t.Context(), Urgent, got.request(t, limit, "job"))
		got.expect(t, 2*time.Second, "call", "job")
		calls.Wait()
	})
}

func TestFewCallsRunAtOnceUnlessTheyAreSlow(t *testing.T) {
	for takes, want := range map[time.Duration]int32{100 * time.Millisecond: 30, time.Minute: mostRecentCalls} {
		synctest.Test(t, func(t *testing.T) {
			limit := New(flowcontrol.NewFakeAlwaysRateLimiter())
			var begun atomic.Int32
			var calls sync.WaitGroup
			for range 100 {
				calls.Go(func() {
					ctx, cancel := WithTimeout(t.Context(), Deciding, time.Hour)
					defer cancel()
					if limit.Wait(ctx) == nil {
						begun.Add(1)
					}
					time.Sleep(takes)
				})
			}
			time.Sleep(slowAfter - time.Millisecond)
			early := begun.Load()
			time.Sleep(20 * slowAfter)
			if early != want || begun.Load() != 100 {
				t.Errorf("of calls that take %v, %d began before any was slow and %d in the end, want %d and 100", takes, early, begun.Load(), want)
			}
			calls.Wait()
		})
	}
}

func TestSlowReportsDelayNoOtherCall(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := New(flowcontrol.NewFakeAlwaysRateLimiter()), &log{}
		var calls sync.WaitGroup
		for range 100 {
			calls.Go(func() {
				ctx, cancel := WithTimeout(t.Context(), Reporting, time.Minute)
				defer cancel()
				if limit.Wait(ctx) == nil {
					<-ctx.Done()
				}
			})
		}
		synctest.Wait()
		calls.Go(func() {
			ctx, cancel := WithTimeout(t.Context(), Deciding, time.Minute)
			defer cancel()
			got.request(t, limit, "call")(ctx)
		})
		got.expect(t, 0, "call")
		calls.Wait()
	})
}

func TestAFloodOfLingeringJobsLengthensNoGap(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		limit, got := New(flowcontrol.NewFakeAlwaysRateLimiter()), &log{}
		defer limit.Close()
		scheduled := make(chan struct{})
		var flooded *Line
		for range 50 {
			flooded = limit.NewLine()
			for range 10 {
				flooded.Go(t.Context(), Urgent, func(ctx context.Context) { limit.Linger(ctx, scheduled) })
			}
		}
		for _, line := range []*Line{limit.NewLine(), flooded} {
			line.Go(t.Context(), Patient, got.request(t, limit, "delete"))
			got.expect(t, 0, "delete")
			line.Go(t.Context(), Pressing, got.request(t, limit, "create"))
			got.expect(t, 0, "create")
		}
		close(scheduled)
	})
}

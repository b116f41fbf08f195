package wake

import (
	"testing"
	"time"

	testingclock "k8s.io/utils/clock/testing"
)

func TestAnAlarmRingsAtTheLastTimeThatWasSet(t *testing.T) {
	clock, rings := testingclock.NewFakeClock(time.Unix(1000, 0)), 0
	alarm := NewAlarm(clock, func() { rings++ })
	expectAfter := func(d time.Duration, want int) {
		t.Helper()
		if clock.Step(d); rings != want {
			t.Errorf("%d rings, want %d", rings, want)
		}
	}
	alarm.Set(clock.Now().Add(time.Second))
	alarm.Set(clock.Now().Add(time.Minute))
	alarm.Set(time.Time{})
	expectAfter(59*time.Second, 0)
	expectAfter(time.Second, 1)
	alarm.Set(clock.Now())
	expectAfter(0, 2)
	alarm.Set(clock.Now().Add(time.Second))
	alarm.Stop()
	expectAfter(time.Hour, 2)
}

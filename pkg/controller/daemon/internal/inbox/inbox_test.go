package inbox

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	testingclock "k8s.io/utils/clock/testing"
)

func TestMessagesKeepTheirOrderAndTimeAndWakeTheWorkerOnce(t *testing.T) {
	clock, wakes := testingclock.NewFakeClock(time.Unix(0, 0)), 0
	in := New(t.Context(), clock, func() { wakes++ })
	defer in.Close()
	var got []int64
	for range 3 {
		in.Post(func(at time.Time) { got = append(got, at.Unix()) })
		clock.Step(time.Second)
	}
	if !in.Read() || in.Read() || wakes != 1 {
		t.Errorf("want one read and one wake, and there were %d wakes", wakes)
	}
	if diff := cmp.Diff([]int64{0, 1, 2}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

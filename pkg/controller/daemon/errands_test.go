package daemon

import (
	"context"
	"errors"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/types"
)

func TestAnErrandThatHangsBlocksNobodyAndOneThatFailsBacksOff(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var delays []time.Duration
		e, key := newErrands(func(_ types.NamespacedName, d time.Duration) { delays = append(delays, d) }), types.NamespacedName{Name: "agent"}
		e.start(t.Context(), key, func(ctx context.Context) error { <-ctx.Done(); return ctx.Err() })
		e.start(t.Context(), key, func(context.Context) error { t.Error("two errands ran at once"); return nil })
		if !e.cancel(key) {
			t.Error("there was no errand to cancel")
		}
		for range 2 {
			e.wait()
			e.start(t.Context(), key, func(context.Context) error { return errors.New("refused") })
		}
		e.wait()
		if diff := cmp.Diff([]time.Duration{0, 50 * time.Millisecond, 100 * time.Millisecond}, delays); diff != "" {
			t.Errorf("when the key was queued (-want +got):\n%s", diff)
		}
	})
}

package throttle

import (
	"context"
	"testing"
	"testing/synctest"
	"time"
)

func TestNoTaskWaitsForABusyWorker(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		const tasks = 5
		w, started, release := &workers{idle: make(chan func())}, make(chan struct{}, tasks), make(chan struct{})
		w.run(t.Context(), func() {})
		synctest.Wait()
		for range tasks {
			w.run(t.Context(), func() { started <- struct{}{}; <-release })
		}
		synctest.Wait()
		if len(started) != tasks {
			t.Errorf("%d of %d tasks have started", len(started), tasks)
		}
		close(release)
		w.all.Wait()
	})
}

func TestIdleWorkersEnd(t *testing.T) {
	for name, test := range map[string]struct {
		closed bool
		after  time.Duration
	}{
		"for want of work":  {after: workerPatience},
		"with the lifetime": {closed: true},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				lifetime, end := context.WithCancel(t.Context())
				defer end()
				w, began := &workers{idle: make(chan func())}, time.Now()
				w.run(lifetime, func() {})
				if synctest.Wait(); test.closed {
					end()
				}
				w.all.Wait()
				if got := time.Since(began); got != test.after {
					t.Errorf("the worker ended after %v, want %v", got, test.after)
				}
			})
		})
	}
}

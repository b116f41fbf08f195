package throttle

import (
	"context"
	"sync"
	"time"
)

// workerPatience is longer than a wave of quick pods.
const workerPatience = 2 * time.Second

// workers start every task at once, on a goroutine that an earlier task has left if there
// is one. A request makes a new goroutine copy its stack several times.
type workers struct {
	// idle has no buffer, so a send succeeds only if a worker is waiting.
	idle chan func()
	all  sync.WaitGroup
}

func (w *workers) run(lifetime context.Context, task func()) {
	select {
	case w.idle <- task:
	default:
		w.all.Go(func() { w.work(lifetime, task) })
	}
}

func (w *workers) work(lifetime context.Context, task func()) {
	for {
		task()
		select {
		case task = <-w.idle:
		case <-time.After(workerPatience):
			return
		case <-lifetime.Done():
			return
		}
	}
}

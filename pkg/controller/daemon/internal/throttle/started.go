package throttle

import (
	"context"
	"sync/atomic"
	"time"
)

// floodSize is how many waiting urgent jobs make a flood. Fewer, such as those for nodes that
// join one by one, would gain nothing from lingering but a backlog of their own.
const floodSize = 16

type startedKey struct{}

// startedJob is what a job's context knows of it.
type startedJob struct {
	// spent is true once it has made the request that was paid for.
	spent  atomic.Bool
	slowAt time.Time
}

func (t *Throttle) flooded() bool {
	t.mu.Lock()
	defer t.mu.Unlock()
	waiting := 0
	for turn := t.turns[Urgent].Front(); turn != nil && waiting < floodSize; turn = turn.Next() {
		waiting += len(turn.Value.(*backlog).waiting)
	}
	return waiting >= floodSize
}

// Linger keeps a job of a flood in its place until done is closed, or the job is slow.
// So the work that a request gives others can count as a part of it.
func (t *Throttle) Linger(ctx context.Context, done <-chan struct{}) {
	job, ok := ctx.Value(startedKey{}).(*startedJob)
	if !ok || !t.flooded() {
		return
	}
	select {
	case <-done:
	case <-time.After(time.Until(job.slowAt)):
	case <-ctx.Done():
	}
}

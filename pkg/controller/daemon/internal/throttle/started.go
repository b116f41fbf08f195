package throttle

import (
	"context"
	"sync/atomic"
	"time"
)

type startedKey struct{}

// startedJob is what a job's context knows of it.
type startedJob struct {
	// spent is true once it has made the request that was paid for.
	spent  atomic.Bool
	slowAt time.Time
}

// Linger keeps a job in its place until done is closed, or the job is slow. So the
// work that a request gives others can count as a part of it.
func Linger(ctx context.Context, done <-chan struct{}) {
	job, ok := ctx.Value(startedKey{}).(*startedJob)
	if !ok {
		return
	}
	select {
	case <-done:
	case <-time.After(time.Until(job.slowAt)):
	case <-ctx.Done():
	}
}

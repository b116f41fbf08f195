package throttle

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

type callKey struct{}

// call is work outside the lines, which mostly finds that it needs no request.
type call struct {
	begun atomic.Bool
	// startClock starts the time-out.
	startClock func()
}

// WithTimeout is context.WithTimeout for such work. Calls make their first request
// one at a time, so that hundreds of them cannot book the rate limit ahead of the
// pods, and the time-out runs from then.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{startClock: func() {
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no answer within %v", timeout)) })
		context.AfterFunc(ctx, func() { timer.Stop() })
	}}
	return context.WithValue(ctx, callKey{}, c), func() { cancel(nil) }
}

func (t *Throttle) beginCall(ctx context.Context, c *call) error {
	select {
	case t.callTurn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-t.callTurn }()
	defer c.startClock()
	return t.RateLimiter.Wait(ctx)
}

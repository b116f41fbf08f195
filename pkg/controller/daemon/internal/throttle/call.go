package throttle

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// mostRecentCalls is how many calls may run that began within slowAfter.
const (
	mostRecentCalls = 6
	slowAfter       = 500 * time.Millisecond
)

type callKey struct{}

// call is work outside the lines, which mostly finds that it needs no request.
type call struct {
	begun atomic.Bool
	// lifetime ends with the call, and not with its first request.
	lifetime context.Context
	// startClock starts the time-out.
	startClock func()
}

// WithTimeout is context.WithTimeout for such work. Calls make their first request
// one at a time, so that hundreds of them cannot book the rate limit ahead of the
// pods, and the time-out runs from then.
func WithTimeout(ctx context.Context, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{lifetime: ctx, startClock: func() {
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
	select {
	case t.recentCalls <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	recent, cancel := context.WithTimeout(c.lifetime, slowAfter)
	context.AfterFunc(recent, func() { cancel(); <-t.recentCalls })
	defer c.startClock()
	return t.RateLimiter.Wait(ctx)
}

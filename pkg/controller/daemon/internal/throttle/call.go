package throttle

import (
	"context"
	"fmt"
	"sync/atomic"
	"time"
)

// mostRecentCalls is how many calls of a lane may run that began within slowAfter.
const (
	mostRecentCalls = 6
	slowAfter       = 500 * time.Millisecond
)

// Lane keeps calls from waiting behind those of another kind.
type Lane int

const (
	// Deciding calls are those whose answer a node may wait for.
	Deciding Lane = iota
	// Reporting calls write a status.
	Reporting
	laneCount
)

// callQueue is where the calls of one Lane wait.
type callQueue struct {
	// turn is held by the call whose first request waits for the limit.
	turn chan struct{}
	// recent has an entry for each call that is running, and not slow yet.
	recent chan struct{}
}

type callKey struct{}

// call is work outside the lines, which mostly finds that it needs no request.
type call struct {
	lane  Lane
	begun atomic.Bool
	// lifetime ends with the call, and not with its first request.
	lifetime context.Context
	// startClock starts the time-out.
	startClock func()
}

// WithTimeout is context.WithTimeout for such work. A lane's calls make their first request
// one at a time, so that hundreds of them cannot book the rate limit ahead of the
// pods, and the time-out runs from then.
func WithTimeout(ctx context.Context, lane Lane, timeout time.Duration) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	c := &call{lane: lane, lifetime: ctx, startClock: func() {
		timer := time.AfterFunc(timeout, func() { cancel(fmt.Errorf("no answer within %v", timeout)) })
		context.AfterFunc(ctx, func() { timer.Stop() })
	}}
	return context.WithValue(ctx, callKey{}, c), func() { cancel(nil) }
}

func (t *Throttle) beginCall(ctx context.Context, c *call) error {
	l := &t.lanes[c.lane]
	select {
	case l.turn <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	defer func() { <-l.turn }()
	select {
	case l.recent <- struct{}{}:
	case <-ctx.Done():
		return ctx.Err()
	}
	recent, cancel := context.WithTimeout(c.lifetime, slowAfter)
	context.AfterFunc(recent, func() { cancel(); <-l.recent })
	defer c.startClock()
	return t.RateLimiter.Wait(ctx)
}

package inbox

import (
	"context"
	"errors"
	"fmt"
	"time"
)

// Patience is how long a DaemonSet's empty nodes wait for the answer to a Call.
// After that they are served from what is known.
const Patience = 2 * time.Second

// Bound gives a Call's requests their time limit.
type Bound func(context.Context) (context.Context, context.CancelFunc)

// Within is the Bound of a plain time-out.
func Within(timeout time.Duration) Bound {
	return func(ctx context.Context) (context.Context, context.CancelFunc) {
		return context.WithTimeout(ctx, timeout)
	}
}

// Call makes requests in the background, so that no worker waits for them. It is
// the worker's alone, and does one piece of work at a time.
type Call struct {
	inbox   *Inbox
	bound   Bound
	current *attempt
}

type attempt struct{ cancel context.CancelFunc }

// NewCall returns a Call that is not running.
func (in *Inbox) NewCall(bound Bound) *Call { return &Call{inbox: in, bound: bound} }

// Running is true from Start until done is called.
func (c *Call) Running() bool { return c.current != nil }

// Start runs work in the background, and then done on the worker. Earlier work
// is cancelled, and its done never runs.
func (c *Call) Start(work func(context.Context) error, done func(err error, at time.Time)) {
	if c.current != nil {
		c.current.cancel()
	}
	ctx, cancel := c.bound(c.inbox.lifetime)
	this := &attempt{cancel}
	c.current = this
	c.inbox.background.Go(func() {
		defer cancel()
		err := work(ctx)
		if cause := context.Cause(ctx); err != nil && cause != nil && !errors.Is(err, cause) {
			err = fmt.Errorf("%w (%w)", err, cause)
		}
		if c.inbox.lifetime.Err() != nil {
			return
		}
		c.inbox.Post(func(at time.Time) {
			if c.current == this {
				c.current = nil
				done(err, at)
			}
		})
	})
}

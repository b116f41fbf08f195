// Package inbox keeps the state of a DaemonSet's jobs free of locks. One worker at
// a time touches that state; watches and requests post messages for it to apply.
package inbox

import (
	"context"
	"sync"
	"time"

	"k8s.io/utils/clock"
)

// Message is a change for the worker to apply. It is told when it was posted.
type Message func(at time.Time)

type posted struct {
	apply Message
	at    time.Time
}

// Inbox holds the messages for one DaemonSet, and runs the work that posts them.
type Inbox struct {
	clock  clock.PassiveClock
	notify func()

	lifetime   context.Context
	cancel     context.CancelFunc
	background sync.WaitGroup

	mu     sync.Mutex
	unread []posted
}

// New returns an Inbox that calls notify when it stops being empty.
func New(ctx context.Context, clock clock.PassiveClock, notify func()) *Inbox {
	in := &Inbox{clock: clock, notify: notify}
	in.lifetime, in.cancel = context.WithCancel(ctx)
	return in
}

// Context ends when the Inbox is closed.
func (in *Inbox) Context() context.Context { return in.lifetime }

// Post adds a message. Any goroutine may call it.
func (in *Inbox) Post(m Message) {
	in.mu.Lock()
	in.unread = append(in.unread, posted{m, in.clock.Now()})
	first := len(in.unread) == 1
	in.mu.Unlock()
	if first {
		in.notify()
	}
}

// Wake asks for a pass, without a message.
func (in *Inbox) Wake() { in.notify() }

// Read applies what was posted, in order, and reports whether there was anything.
func (in *Inbox) Read() bool {
	in.mu.Lock()
	unread := in.unread
	in.unread = nil
	in.mu.Unlock()
	for _, m := range unread {
		m.apply(m.at)
	}
	return len(unread) > 0
}

// Go runs work in the background, until the Inbox is closed at the latest.
func (in *Inbox) Go(work func(context.Context)) { in.background.Go(func() { work(in.lifetime) }) }

// Close cancels the background work and waits for it.
func (in *Inbox) Close() {
	in.cancel()
	in.background.Wait()
}

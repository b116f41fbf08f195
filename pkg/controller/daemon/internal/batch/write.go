package batch

import (
	"io"
	"runtime"
	"sync"
)

// gatherer sends, in one write, what the goroutines that can run have to say. It
// waits for no clock.
type gatherer struct {
	sink io.WriteCloser

	mu sync.Mutex
	// room is signalled when pending has been taken, or never will be.
	room sync.Cond
	// spare is the buffer of the last write, for the next but one to use.
	pending, spare []byte
	sending        bool
	err            error
}

func newGatherer(sink io.WriteCloser) *gatherer {
	g := &gatherer{sink: sink}
	g.room.L = &g.mu
	return g
}

// Write returns the error of an earlier write, and blocks while a full batch waits.
func (g *gatherer) Write(p []byte) (int, error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for g.err == nil && len(g.pending) >= batchSize {
		g.room.Wait()
	}
	if g.err != nil {
		return 0, g.err
	}
	g.pending = append(g.pending, p...)
	if !g.sending {
		g.sending = true
		go g.send()
	}
	return len(p), nil
}

func (g *gatherer) send() {
	runtime.Gosched()
	for batch := g.take(); len(batch) > 0; batch = g.take() {
		if _, err := g.sink.Write(batch); err != nil {
			g.fail(err)
			return
		}
	}
}

// take returns the next batch. If that is empty, its caller is no longer the sender.
func (g *gatherer) take() []byte {
	g.mu.Lock()
	defer g.mu.Unlock()
	batch := g.pending
	g.pending, g.spare, g.sending = g.spare[:0], batch, len(batch) > 0
	g.room.Broadcast()
	return batch
}

// fail closes the connection, or those who wrote would wait for an answer in vain.
func (g *gatherer) fail(err error) {
	g.mu.Lock()
	g.err = err
	g.room.Broadcast()
	g.mu.Unlock()
	_ = g.sink.Close() // The write's error is the one to report.
}

package batch

import (
	"io"
	"runtime"
	"sync/atomic"
	"time"
)

// instant is longer than a read takes that finds bytes waiting.
const instant = 500 * time.Microsecond

// pacedReader pauses after a read that has emptied its source, so a backlog is read at full speed.
// The read that ends a quiet spell is the exception. The API server writes an event in
// pieces, and a pause after the first would hold back the event that a wave waits for.
type pacedReader struct {
	source io.Reader
	period Period
	// pauseUntil is zero if the next read follows no pause.
	pauseUntil time.Time

	suspended atomic.Bool
	endPause  chan struct{}
}

func (r *pacedReader) Read(p []byte) (int, error) {
	paused := !r.pauseUntil.IsZero()
	if paused {
		r.pause()
		r.pauseUntil = time.Time{}
	}
	// Let the last batch be decoded, or a long list piles up in HTTP/2's buffers.
	runtime.Gosched()
	began := time.Now()
	n, err := r.source.Read(p)
	if err != nil || n == len(p) {
		return n, err
	}
	// A spell is quiet if nothing comes for a period, of which a pause leaves nothing.
	now, period := time.Now(), r.period()
	if waited := now.Sub(began); waited < period && (!paused || waited < instant) {
		r.pauseUntil = now.Add(period)
	}
	return n, nil
}

func (r *pacedReader) pause() {
	for !r.suspended.Load() && time.Now().Before(r.pauseUntil) {
		select {
		case <-time.After(time.Until(r.pauseUntil)):
		case <-r.endPause:
		}
	}
}

// suspend turns the pauses off, a present one too, or on again. Any goroutine may call it.
func (r *pacedReader) suspend(off bool) {
	r.suspended.Store(off)
	select {
	case r.endPause <- struct{}{}:
	default:
	}
}

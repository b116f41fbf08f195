package batch

import (
	"io"
	"runtime"
	"time"
)

// pause is the least time between two batches, and so the most that one is late by.
const pause = 20 * time.Millisecond

// pacedReader pauses after a read that has emptied its source. What comes after a
// quiet spell is therefore read at once, and a backlog at full speed.
type pacedReader struct {
	source io.Reader
	next   time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	time.Sleep(time.Until(r.next))
	// Let the last batch be decoded, or a long list piles up in HTTP/2's buffers.
	runtime.Gosched()
	n, err := r.source.Read(p)
	if n < len(p) {
		r.next = time.Now().Add(pause)
	}
	return n, err
}

// Package batch reads a connection in batches, because waking up for a watch event
// costs more than handling it does. To its user the connection is one with a little
// more latency. It is for watches, and for answers that may come a little late.
package batch

import (
	"bufio"
	"context"
	"io"
	"net"
	"runtime"
	"time"
)

const (
	// batchSize is how many bytes make a full batch.
	batchSize = 64 << 10
	// dialPatience is client-go's timeout for a dial, and its keep-alive period.
	dialPatience = 30 * time.Second
)

// DialFunc opens a connection, as rest.Config's Dial does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Dial returns a dialer whose connections are read at most once in a period while busy
// says so, unless there is a backlog. With a nil dial it dials as client-go does.
func Dial(dial DialFunc, period time.Duration, busy func() bool) DialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialPatience, KeepAlive: dialPatience}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return conn{inner, bufio.NewReaderSize(&pacedReader{source: inner, period: period, busy: busy}, batchSize)}, nil
	}
}

// conn takes one reader at a time, which TLS and net/http see to.
type conn struct {
	net.Conn
	in *bufio.Reader
}

func (c conn) Read(p []byte) (int, error) { return c.in.Read(p) }

// pacedReader pauses after a read that has emptied its source. What comes after a
// quiet spell is therefore read at once, and a backlog at full speed.
type pacedReader struct {
	source io.Reader
	period time.Duration
	busy   func() bool
	next   time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	time.Sleep(time.Until(r.next))
	// Let the last batch be decoded, or a long list piles up in HTTP/2's buffers.
	runtime.Gosched()
	n, err := r.source.Read(p)
	if n < len(p) && r.busy() {
		r.next = time.Now().Add(r.period)
	}
	return n, err
}

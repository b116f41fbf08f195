// Package batch reads a connection in batches. Waking up for a watch event costs
// several times what handling it does, so a busy connection is left to fill for a
// moment, and one wake-up serves all that has arrived by then.
package batch

import (
	"bufio"
	"context"
	"io"
	"net"
	"time"
)

const (
	// pause is the least time between two batches, and so the most that one is late by.
	pause = 20 * time.Millisecond
	// bufferSize is the most that one read takes from the connection.
	bufferSize = 64 << 10
	// dialPatience is client-go's timeout for a dial, and its keep-alive period.
	dialPatience = 30 * time.Second
)

// DialFunc opens a connection, as rest.Config's Dial does.
type DialFunc func(ctx context.Context, network, address string) (net.Conn, error)

// Dial makes the connections of a dialer read in batches. With nil it dials as client-go does.
func Dial(dial DialFunc) DialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialPatience, KeepAlive: dialPatience}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return conn{inner, bufio.NewReaderSize(&pacedReader{source: inner}, bufferSize)}, nil
	}
}

// conn takes one reader at a time, which TLS and net/http see to.
type conn struct {
	net.Conn
	batch *bufio.Reader
}

func (c conn) Read(p []byte) (int, error) { return c.batch.Read(p) }

// pacedReader pauses after a read that has emptied its source. What comes after a
// quiet spell is therefore read at once, and a backlog at full speed.
type pacedReader struct {
	source io.Reader
	next   time.Time
}

func (r *pacedReader) Read(p []byte) (int, error) {
	time.Sleep(time.Until(r.next))
	n, err := r.source.Read(p)
	if n < len(p) {
		r.next = time.Now().Add(pause)
	}
	return n, err
}

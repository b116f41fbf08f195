// Package batch reads a connection in batches, because waking up for a watch event
// costs more than handling it does. To its user the connection is one with a little
// more latency. It is for watches, and for answers that may come a little late.
package batch

import (
	"bufio"
	"context"
	"net"
	"sync"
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

// Period says how long a connection may pause between two reads at present. It may be zero.
type Period func() time.Duration

// Dial returns a dialer whose connections pause between reads while messages keep coming.
// With a nil dial it dials as client-go does.
func Dial(dial DialFunc, period Period) DialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialPatience, KeepAlive: dialPatience}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return newConn(inner, period), nil
	}
}

// conn's pauses hold up neither Close nor a deadline. Like a TLS connection, it still
// hands out what it had read before those.
type conn struct {
	net.Conn
	pace *pacedReader

	reading sync.Mutex
	in      *bufio.Reader
}

func newConn(inner net.Conn, period Period) *conn {
	pace := &pacedReader{source: inner, period: period, endPause: make(chan struct{}, 1)}
	return &conn{Conn: inner, pace: pace, in: bufio.NewReaderSize(pace, batchSize)}
}

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	return c.in.Read(p)
}

func (c *conn) Close() error {
	defer c.pace.suspend(true)
	return c.Conn.Close()
}

func (c *conn) SetDeadline(t time.Time) error {
	defer c.pace.suspend(!t.IsZero())
	return c.Conn.SetDeadline(t)
}

func (c *conn) SetReadDeadline(t time.Time) error {
	defer c.pace.suspend(!t.IsZero())
	return c.Conn.SetReadDeadline(t)
}

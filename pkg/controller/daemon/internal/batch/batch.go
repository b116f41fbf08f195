// Package batch reads and writes a connection in batches. Waking up for a watch
// event, or entering the kernel for a frame, costs more than handling it does.
package batch

import (
	"bufio"
	"context"
	"net"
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

// Dial batches the connections of a dialer. With nil it dials as client-go does.
// Closing a connection drops what it has not sent yet.
func Dial(dial DialFunc) DialFunc {
	if dial == nil {
		dial = (&net.Dialer{Timeout: dialPatience, KeepAlive: dialPatience}).DialContext
	}
	return func(ctx context.Context, network, address string) (net.Conn, error) {
		inner, err := dial(ctx, network, address)
		if err != nil {
			return nil, err
		}
		return conn{inner, bufio.NewReaderSize(&pacedReader{source: inner}, batchSize), newGatherer(inner)}, nil
	}
}

// conn takes one reader at a time, which TLS and net/http see to.
type conn struct {
	net.Conn
	in  *bufio.Reader
	out *gatherer
}

func (c conn) Read(p []byte) (int, error)  { return c.in.Read(p) }
func (c conn) Write(p []byte) (int, error) { return c.out.Write(p) }

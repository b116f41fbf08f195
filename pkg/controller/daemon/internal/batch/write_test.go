package batch

import (
	"bytes"
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

// pipe returns a connection and its peer. One read of the peer gets at most one write.
func pipe(t *testing.T) (c, peer net.Conn) {
	t.Helper()
	near, peer := net.Pipe()
	c, err := Dial(func(context.Context, string, string) (net.Conn, error) { return near, nil })(t.Context(), "tcp", "")
	if err != nil {
		t.Fatal(err)
	}
	return c, peer
}

func write(t *testing.T, c net.Conn, data []byte) {
	t.Helper()
	if n, err := c.Write(data); n != len(data) || err != nil {
		t.Errorf("wrote %d of %d bytes: %v", n, len(data), err)
	}
}

func TestWritesThatWaitAreSentAsOne(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, peer := pipe(t)
		write(t, c, []byte("a"))
		synctest.Wait()
		reused := make([]byte, 1)
		for _, reused[0] = range []byte("bcd") {
			write(t, c, reused)
		}
		for _, want := range []string{"a", "bcd"} {
			got := make([]byte, 10)
			if n, err := peer.Read(got); string(got[:n]) != want || err != nil {
				t.Errorf("the peer read %q and %v, want %q", got[:n], err, want)
			}
		}
	})
}

func TestEachWritersBytesArriveWholeAndInOrder(t *testing.T) {
	const writers, each = 4, 3 * batchSize
	for seed := range uint64(4) {
		synctest.Test(t, func(t *testing.T) {
			c, peer := pipe(t)
			var sent, got [writers][]byte
			var writing sync.WaitGroup
			for w := range writers {
				random := rand.New(rand.NewPCG(seed, uint64(w)))
				// A byte's remainder tells whose it is.
				for range each {
					sent[w] = append(sent[w], byte(random.IntN(256/writers)*writers+w))
				}
				writing.Go(func() {
					for rest := sent[w]; len(rest) > 0; {
						n := min(len(rest), random.IntN(1<<random.IntN(18)))
						write(t, c, rest[:n])
						rest = rest[n:]
					}
				})
			}
			all := make([]byte, writers*each)
			if _, err := io.ReadFull(peer, all); err != nil {
				t.Fatal(err)
			}
			writing.Wait()
			for _, b := range all {
				got[b%writers] = append(got[b%writers], b)
			}
			for w := range writers {
				if !bytes.Equal(got[w], sent[w]) {
					t.Errorf("seed %d: the bytes of writer %d have changed", seed, w)
				}
			}
		})
	}
}

func TestAPeerThatDoesNotReadHoldsWritersUpUntilTheClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t)
		const piece = 1024
		var accepted atomic.Int64
		var err error
		go func() {
			for err == nil && accepted.Load() < 100*batchSize {
				_, err = c.Write(make([]byte, piece))
				accepted.Add(piece)
			}
		}()
		synctest.Wait()
		if n := accepted.Load(); n > 2*batchSize {
			t.Errorf("%d bytes were accepted, want at most two batches", n)
		}
		if err := c.Close(); err != nil {
			t.Fatal(err)
		}
		synctest.Wait()
		if !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("the writer got %v, want %v", err, io.ErrClosedPipe)
		}
	})
}

func TestAFailedWriteEndsTheWaitForItsAnswer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		c, _ := pipe(t)
		if err := c.SetWriteDeadline(time.Now().Add(time.Second)); err != nil {
			t.Fatal(err)
		}
		write(t, c, []byte("request"))
		if _, err := c.Read(make([]byte, 1)); !errors.Is(err, io.ErrClosedPipe) {
			t.Errorf("the reader got %v, want %v", err, io.ErrClosedPipe)
		}
		if _, err := c.Write([]byte("another")); !errors.Is(err, os.ErrDeadlineExceeded) {
			t.Errorf("the next write got %v, want %v", err, os.ErrDeadlineExceeded)
		}
	})
}

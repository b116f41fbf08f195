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
	"testing"
	"testing/synctest"
	"time"
)

// These tests run on synctest's clock, so a time in them is exact.

const pause = 20 * time.Millisecond

// socket buffers what arrives, as a kernel does, and counts the reads that get some.
type socket struct {
	net.Conn
	changed *sync.Cond
	waiting bytes.Buffer
	err     error
	reads   int
}

func (s *socket) arrive(data []byte, err error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	s.waiting.Write(data)
	s.err = err
	s.changed.Signal()
}

func (s *socket) Read(p []byte) (int, error) {
	s.changed.L.Lock()
	defer s.changed.L.Unlock()
	for s.waiting.Len() == 0 {
		if s.err != nil {
			return 0, s.err
		}
		s.changed.Wait()
	}
	s.reads++
	return s.waiting.Read(p)
}

func always() time.Duration { return pause }

func connect(t *testing.T, period Period) (*socket, net.Conn) {
	t.Helper()
	s := &socket{changed: sync.NewCond(&sync.Mutex{})}
	c, err := Dial(func(context.Context, string, string) (net.Conn, error) { return s, nil }, period)(t.Context(), "tcp", "")
	if err != nil {
		t.Fatal(err)
	}
	return s, c
}

func TestMessagesShareReadsAndAreAtMostAPauseLate(t *testing.T) {
	const messages = 201
	for name, tc := range map[string]struct {
		period, gap, latest time.Duration
		mostReads           int
	}{
		"quiet":                       {period: pause, gap: pause + time.Millisecond, latest: 0, mostReads: messages},
		"busy":                        {period: pause, gap: pause / 10, latest: pause, mostReads: 22},
		"busy, with a shorter period": {period: pause / 2, gap: pause / 10, latest: pause / 2, mostReads: 42},
		"without a period":            {gap: pause / 10, latest: 0, mostReads: messages},
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				s, c := connect(t, func() time.Duration { return tc.period })
				began := time.Now()
				go func() {
					for range messages {
						s.arrive([]byte{0}, nil)
						time.Sleep(tc.gap)
					}
				}()
				for i := range messages {
					if _, err := io.ReadFull(c, make([]byte, 1)); err != nil {
						t.Fatal(err)
					}
					if late := time.Since(began) - time.Duration(i)*tc.gap; late > tc.latest {
						t.Errorf("message %d is %v late, want at most %v", i, late, tc.latest)
					}
				}
				if s.reads > tc.mostReads {
					t.Errorf("%d reads, want at most %d", s.reads, tc.mostReads)
				}
				time.Sleep(tc.gap)
			})
		})
	}
}

func TestAnEventAfterAQuietSpellIsReadWholeAtOnce(t *testing.T) {
	const betweenPieces = pause / 100
	// The first spells end just after the pause that the event before has caused.
	for _, spell := range []time.Duration{pause + time.Millisecond, 3 * pause / 2, 3 * pause, time.Minute} {
		synctest.Test(t, func(t *testing.T) {
			s, c := connect(t, always)
			const events = 10
			whole := make(chan time.Time, events)
			go func() {
				for range events {
					time.Sleep(spell)
					s.arrive([]byte("first"), nil)
					time.Sleep(betweenPieces)
					whole <- time.Now()
					s.arrive([]byte("rest"), nil)
				}
			}()
			for i := range events {
				if _, err := io.ReadFull(c, make([]byte, len("firstrest"))); err != nil {
					t.Fatal(err)
				}
				if late := time.Since(<-whole); late != 0 {
					t.Errorf("after spells of %v, event %d is %v late", spell, i, late)
				}
			}
		})
	}
}

func TestAPauseHoldsUpNeitherCloseNorADeadline(t *testing.T) {
	const soon = pause / 10
	for name, tc := range map[string]struct {
		end   func(net.Conn) error
		after time.Duration
		want  error
	}{
		"Close":           {net.Conn.Close, 0, io.ErrClosedPipe},
		"SetDeadline":     {func(c net.Conn) error { return c.SetDeadline(time.Now().Add(soon)) }, soon, os.ErrDeadlineExceeded},
		"SetReadDeadline": {func(c net.Conn) error { return c.SetReadDeadline(time.Now()) }, 0, os.ErrDeadlineExceeded},
	} {
		synctest.Test(t, func(t *testing.T) {
			near, far := net.Pipe()
			c, failure := newConn(near, always), make(chan error)
			go func() {
				_, err := io.ReadAll(c)
				failure <- err
			}()
			if _, err := far.Write([]byte("starts a pause")); err != nil {
				t.Fatal(err)
			}
			time.Sleep(soon)
			began := time.Now()
			if err := tc.end(c); err != nil {
				t.Fatal(err)
			}
			if err, took := <-failure, time.Since(began); !errors.Is(err, tc.want) || took != tc.after {
				t.Errorf("%s: the read ends with %v after %v, want %v after %v", name, err, took, tc.want, tc.after)
			}
		})
	}
}

func TestABacklogIsReadWithoutAPause(t *testing.T) {
	for _, piece := range []int{1000, batchSize, 3 * batchSize} {
		synctest.Test(t, func(t *testing.T) {
			s, c := connect(t, always)
			const pieces = 500
			s.arrive(make([]byte, pieces*piece), nil)
			began := time.Now()
			for range pieces {
				if _, err := io.ReadFull(c, make([]byte, piece)); err != nil {
					t.Fatal(err)
				}
			}
			if took := time.Since(began); took != 0 {
				t.Errorf("in pieces of %d bytes it took %v, want no time", piece, took)
			}
		})
	}
}

func TestEveryByteComesInOrderAndThenTheError(t *testing.T) {
	broken := errors.New("connection reset")
	for seed := range uint64(20) {
		synctest.Test(t, func(t *testing.T) {
			source := rand.NewChaCha8([32]byte{byte(seed)})
			sent := make([]byte, 10*batchSize)
			if _, err := source.Read(sent); err != nil {
				t.Fatal(err)
			}
			s, c := connect(t, always)
			go func() {
				random := rand.New(source)
				for rest := sent; len(rest) > 0; {
					n := min(len(rest), 1+random.IntN(1<<random.IntN(18)))
					s.arrive(rest[:n], nil)
					rest = rest[n:]
					time.Sleep(time.Duration(random.Int64N(int64(2 * pause))))
				}
				s.arrive(nil, broken)
			}()
			if got, err := io.ReadAll(c); !bytes.Equal(got, sent) || !errors.Is(err, broken) {
				t.Errorf("seed %d: read %d bytes (the same: %t) and %v, want the %d sent and %v", seed, len(got), bytes.Equal(got, sent), err, len(sent), broken)
			}
		})
	}
}

func TestAFailedDialIsReported(t *testing.T) {
	refused := errors.New("connection refused")
	c, err := Dial(func(context.Context, string, string) (net.Conn, error) { return nil, refused }, always)(t.Context(), "tcp", "")
	if c != nil || !errors.Is(err, refused) {
		t.Errorf("got %v and %v, want no connection and %v", c, err, refused)
	}
}

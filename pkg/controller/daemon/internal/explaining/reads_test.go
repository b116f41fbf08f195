package explaining

import (
	"context"
	"math/rand/v2"
	"strconv"
	"sync"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/podevents"
)

const askers = 200

// server has a warning for each asker's pod, dated to the request.
type server struct {
	latency time.Duration
	lists   atomic.Int32
}

func podOf(asker int) types.UID { return types.UID(strconv.Itoa(asker)) }

func (s *server) List(ctx context.Context, _ metav1.ListOptions) (*corev1.EventList, error) {
	s.lists.Add(1)
	list := &corev1.EventList{}
	for i := range askers {
		list.Items = append(list.Items, corev1.Event{Type: corev1.EventTypeWarning, LastTimestamp: metav1.Now(), InvolvedObject: corev1.ObjectReference{UID: podOf(i)}})
	}
	select {
	case <-time.After(s.latency):
		return list, nil
	case <-ctx.Done():
		return nil, ctx.Err()
	}
}

func TestANamespacesDaemonSetsShareFreshReads(t *testing.T) {
	// The askers come over ten seconds, and a read of several pods is two lists.
	for latency, mostLists := range map[time.Duration]int32{time.Millisecond: 2 * 12, 500 * time.Millisecond: 2 * 3} {
		synctest.Test(t, func(t *testing.T) {
			s := &server{latency: latency}
			reads := NewReads(func(string) podevents.Lister { return s })
			var asking sync.WaitGroup
			for i := range askers {
				time.Sleep(50 * time.Millisecond)
				asking.Go(func() {
					asked := time.Now()
					found, err := reads.In("agents")(t.Context(), sets.New(podOf(i)))
					if events := found[podOf(i)]; err != nil || len(events) == 0 || events[len(events)-1].At.Before(asked) {
						t.Errorf("asker %d got %v and %v, want an event from %v or later", i, events, err, asked)
					}
				})
			}
			asking.Wait()
			if got := s.lists.Load(); got > mostLists {
				t.Errorf("%d lists that take %v, want at most %d", got, latency, mostLists)
			}
		})
	}
}

func TestANamespaceDoesNotWaitForAnother(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		reads := NewReads(func(string) podevents.Lister { return &server{latency: time.Second} })
		began := time.Now()
		for _, name := range []string{"a", "b"} {
			if _, err := reads.In(name)(t.Context(), sets.New(podOf(0))); err != nil {
				t.Fatal(err)
			}
		}
		if took := time.Since(began); took != 2*time.Second {
			t.Errorf("two reads of a second took %v", took)
		}
	})
}

func TestAskersThatLeaveStrandNobodyAndNothing(t *testing.T) {
	for seed := range uint64(50) {
		synctest.Test(t, func(t *testing.T) {
			random := rand.New(rand.NewPCG(seed, 0))
			reads := NewReads(func(string) podevents.Lister { return &server{latency: 100 * time.Millisecond} })
			var asking sync.WaitGroup
			for i := range 20 {
				time.Sleep(time.Duration(random.IntN(20)) * 100 * time.Millisecond)
				patience := []time.Duration{0, 100 * time.Millisecond, time.Second, time.Hour}[random.IntN(4)]
				asking.Go(func() {
					ctx, cancel := context.WithTimeout(t.Context(), patience)
					defer cancel()
					asked := time.Now()
					found, err := reads.In("agents")(ctx, sets.New(podOf(i)))
					if len(found[podOf(i)]) == 0 && ctx.Err() == nil || time.Since(asked) > longestRest {
						t.Errorf("seed %d: asker %d got %v and %v after %v of its %v", seed, i, found[podOf(i)], err, time.Since(asked), patience)
					}
				})
			}
			asking.Wait()
			time.Sleep(longestRest)
			reads.mu.Lock()
			defer reads.mu.Unlock()
			if len(reads.active) > 0 {
				t.Errorf("seed %d: the namespace is still kept", seed)
			}
		})
	}
}

func TestAReadIsMadeAgainIfItsMakerLeaves(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		s := &server{latency: time.Second}
		read := NewReads(func(string) podevents.Lister { return s }).In("agents")
		if _, err := read(t.Context(), sets.New(podOf(0))); err != nil {
			t.Fatal(err)
		}
		// The first to wait gets the turn, and leaves during its first list.
		ctx, cancel := context.WithTimeout(t.Context(), restFactor*s.latency+s.latency/2)
		defer cancel()
		go func() { _, _ = read(ctx, sets.New(podOf(1))) }()
		synctest.Wait()
		if found, err := read(t.Context(), sets.New(podOf(2))); err != nil || len(found[podOf(2)]) == 0 {
			t.Errorf("got %v and %v, want the pod's event", found, err)
		}
		if got := s.lists.Load(); got != 3 {
			t.Errorf("%d lists, want 3: the first, the abandoned one and its repeat", got)
		}
	})
}

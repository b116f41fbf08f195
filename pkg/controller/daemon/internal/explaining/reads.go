package explaining

import (
	"context"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/podevents"
)

// After a read a namespace rests restFactor times as long as that took, from shortestPause
// up to longestRest, so that a slow API server is asked less.
const (
	restFactor  = 10
	longestRest = 30 * time.Second
)

// Reads lets the DaemonSets of a namespace share their reads. What makes one DaemonSet's
// pods overdue, such as slow nodes, tends to do so for all. It is safe for concurrent use.
type Reads struct {
	client func(namespace string) podevents.Lister

	mu sync.Mutex
	// active has the namespaces that are being read, or rest, each with the read that
	// has not begun, or nil.
	active map[string]*read
}

type read struct {
	pods sets.Set[types.UID]
	// askers counts those who wait for it. The one who takes from turn makes the requests.
	askers int
	turn   chan struct{}

	done  chan struct{}
	found podevents.Found
	err   error
	// abandoned is true if it failed because the one who made the requests has left.
	abandoned bool
}

// NewReads returns a Reads that lists with a namespace's client.
func NewReads(client func(namespace string) podevents.Lister) *Reads {
	return &Reads{client: client, active: map[string]*read{}}
}

// ReadFunc is podevents.Read for a namespace, from requests that are sent after it was
// called. The answer may have other pods too, and is read-only.
type ReadFunc func(context.Context, sets.Set[types.UID]) (podevents.Found, error)

// In returns the ReadFunc of a namespace.
func (r *Reads) In(name string) ReadFunc {
	return func(ctx context.Context, pods sets.Set[types.UID]) (podevents.Found, error) {
		return r.read(ctx, name, pods)
	}
}

func (r *Reads) read(ctx context.Context, name string, pods sets.Set[types.UID]) (podevents.Found, error) {
	shared := r.join(name, pods)
	select {
	case <-ctx.Done():
		r.leave(name, shared)
		return nil, ctx.Err()
	case <-shared.done:
		if shared.abandoned {
			return r.read(ctx, name, pods)
		}
	case <-shared.turn:
		r.mu.Lock()
		r.active[name] = nil
		r.mu.Unlock()
		began := time.Now()
		shared.found, shared.err = podevents.Read(ctx, r.client(name), shared.pods)
		shared.abandoned = shared.err != nil && ctx.Err() != nil
		time.AfterFunc(min(max(restFactor*time.Since(began), shortestPause), longestRest), func() { r.endRest(name) })
		close(shared.done)
	}
	return shared.found, shared.err
}

func (r *Reads) join(name string, pods sets.Set[types.UID]) *read {
	r.mu.Lock()
	defer r.mu.Unlock()
	next, isActive := r.active[name]
	if next == nil {
		next = &read{pods: sets.New[types.UID](), turn: make(chan struct{}, 1), done: make(chan struct{})}
		r.active[name] = next
	}
	if !isActive {
		next.turn <- struct{}{}
	}
	next.askers++
	next.pods.Insert(pods.UnsortedList()...)
	return next
}

// leave drops a read that has not begun, once nobody waits for it.
func (r *Reads) leave(name string, shared *read) {
	r.mu.Lock()
	defer r.mu.Unlock()
	shared.askers--
	if r.active[name] == shared && shared.askers == 0 {
		r.active[name] = nil
		if len(shared.turn) > 0 {
			delete(r.active, name)
		}
	}
}

func (r *Reads) endRest(name string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if next := r.active[name]; next != nil {
		next.turn <- struct{}{}
	} else {
		delete(r.active, name)
	}
}

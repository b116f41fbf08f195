package daemon

import (
	"context"
	"errors"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
)

// errands are the requests for keys that have no run: hand-backs and sweeps. Each
// key has at most one, in the background.
type errands struct {
	enqueueAfter func(types.NamespacedName, time.Duration)
	backoff      workqueue.TypedRateLimiter[types.NamespacedName]
	background   sync.WaitGroup

	mu      sync.Mutex
	running map[types.NamespacedName]*errand
}

type errand struct {
	cancel context.CancelFunc
	// awaited is true if the key has to be looked at again when the errand ends.
	awaited bool
}

func newErrands(enqueueAfter func(types.NamespacedName, time.Duration)) *errands {
	return &errands{
		enqueueAfter: enqueueAfter,
		backoff:      workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 10*time.Second),
		running:      map[types.NamespacedName]*errand{},
	}
}

// start runs work, unless the key has an errand. The key is queued again when that
// one ends, or when work fails.
func (e *errands) start(lifetime context.Context, key types.NamespacedName, work func(context.Context) error) {
	e.mu.Lock()
	defer e.mu.Unlock()
	if earlier := e.running[key]; earlier != nil {
		earlier.awaited = true
		return
	}
	ctx, cancel := throttle.WithTimeout(lifetime, throttle.Deciding, apierror.RequestTimeout)
	this := &errand{cancel: cancel}
	e.running[key] = this
	e.background.Go(func() {
		defer cancel()
		err := work(ctx)
		e.mu.Lock()
		defer e.mu.Unlock()
		delete(e.running, key)
		if err != nil && !errors.Is(context.Cause(ctx), context.Canceled) {
			apierror.Log(klog.NewContext(ctx, loggerFor(ctx, key)), err)
			e.enqueueAfter(key, e.backoff.When(key))
			return
		}
		if e.backoff.Forget(key); this.awaited {
			e.enqueueAfter(key, 0)
		}
	})
}

// cancel reports whether the key has an errand. If so, it is queued again once that has ended.
func (e *errands) cancel(key types.NamespacedName) bool {
	e.mu.Lock()
	defer e.mu.Unlock()
	running := e.running[key]
	if running != nil {
		running.awaited = true
		running.cancel()
	}
	return running != nil
}

// wait returns once all errands have ended.
func (e *errands) wait() { e.background.Wait() }

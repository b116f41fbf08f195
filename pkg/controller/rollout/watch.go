package rollout

import (
	"context"
	"maps"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/tools/cache"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/rollout/steps"
)

// rolloutCache holds all DaemonRollouts. It has no store while there is no CRD.
type rolloutCache struct{ store cache.Store }

func (r *rolloutCache) get(key types.NamespacedName) *storedRollout {
	if r.store == nil {
		return nil
	}
	// An informer's store has no errors, and returns nil for a missing key.
	obj, _, _ := r.store.GetByKey(key.String())
	rollout, _ := obj.(*storedRollout)
	return rollout
}

// list may be called on nil.
func (r *rolloutCache) list() []*storedRollout {
	if r == nil || r.store == nil {
		return nil
	}
	var all []*storedRollout
	for _, obj := range r.store.List() {
		all = append(all, obj.(*storedRollout))
	}
	return all
}

// watchRollouts keeps c.rollouts filled as the CRD comes and goes. It asks for
// the resource itself, which needs no right to read CRDs.
func (c *Controller) watchRollouts(ctx context.Context) {
	logger := klog.FromContext(ctx)
	wait.UntilWithContext(ctx, func(ctx context.Context) {
		err := c.api.probe(ctx)
		if err == nil {
			logger.Info("Watching DaemonRollouts")
			err = c.watchWhileInstalled(ctx)
		}
		switch {
		case ctx.Err() != nil:
		case apierrors.IsNotFound(err):
			if known := c.rollouts.Load(); known == nil || known.store != nil {
				logger.Info("The DaemonRollout CRD is not installed; releases are not staged until it is")
				c.publish(&rolloutCache{})
			}
		default:
			logger.Error(err, "Could not list DaemonRollouts; updates hold until that works")
		}
	}, pollInterval)
}

// watchWhileInstalled returns why the watch has ended.
func (c *Controller) watchWhileInstalled(ctx context.Context) error {
	ctx, stop := context.WithCancelCause(ctx)
	defer stop(nil)
	informer, err := c.api.newInformer()
	if err != nil {
		return err
	}
	if err := informer.SetWatchErrorHandlerWithContext(func(ctx context.Context, r *cache.Reflector, err error) {
		if apierrors.IsNotFound(err) {
			stop(err)
			return
		}
		cache.DefaultWatchErrorHandler(ctx, r, err)
	}); err != nil {
		return err
	}
	handler := onEvent(func(rollout *storedRollout) { c.changed(keyOf(rollout)) })
	handler.UpdateFunc = func(before, after any) { c.updated(before.(*storedRollout), after.(*storedRollout)) }
	if _, err := informer.AddEventHandler(handler); err != nil {
		return err
	}

	var running sync.WaitGroup
	running.Go(func() { informer.RunWithContext(ctx) })
	if cache.WaitForCacheSync(ctx.Done(), informer.HasSynced) {
		c.publish(&rolloutCache{informer.GetStore()})
	}
	running.Wait()
	return context.Cause(ctx)
}

// updated is in no hurry to decide again after a recount, which is mostly the echo of a write.
func (c *Controller) updated(before, after *storedRollout) {
	key := keyOf(after)
	if before.unreadable != nil || after.unreadable != nil || !steps.IsRecount(before.DaemonRollout, after.DaemonRollout) {
		c.changed(key)
		return
	}
	c.queue.AddAfter(key, pollInterval)
	c.wakeDaemonController(key)
}

// publish swaps the cache, which may change any permit, and the settings of any
// DaemonSet that has a DaemonRollout.
func (c *Controller) publish(rollouts *rolloutCache) {
	c.rollouts.Store(rollouts)
	c.mu.Lock()
	keys := slices.Collect(maps.Keys(c.progress))
	c.mu.Unlock()
	for _, rollout := range rollouts.list() {
		keys = append(keys, keyOf(rollout))
	}
	for _, key := range keys {
		c.changed(key)
	}
}

func keyOf(obj metav1.Object) types.NamespacedName {
	return types.NamespacedName{Namespace: obj.GetNamespace(), Name: obj.GetName()}
}

// onEvent calls a function with every version of an object that an event holds.
func onEvent[T metav1.Object](seen func(T)) cache.ResourceEventHandlerFuncs {
	one := func(obj any) {
		if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
			obj = tombstone.Obj
		}
		if typed, ok := obj.(T); ok {
			seen(typed)
		}
	}
	return cache.ResourceEventHandlerFuncs{AddFunc: one, DeleteFunc: one, UpdateFunc: func(before, after any) {
		one(before)
		one(after)
	}}
}

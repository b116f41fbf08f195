// Package daemon is the DaemonSet controller: watches, a queue and API writes
// around the decisions of package plan.
//
// The package serves Baton's own programs. Others import from staging.
package daemon

import (
	"cmp"
	"context"
	"fmt"
	"net/http"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/batch"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/lean"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
)

// gatePatience is how long the start waits to learn which DaemonRollouts there are.
const gatePatience = 5 * time.Second

// Config is what a Controller needs.
type Config struct {
	// REST reaches the API server. All requests share its QPS and Burst.
	REST *rest.Config
	// Manage selects the DaemonSets to run.
	Manage apis.ManageMode
	// Workers is how many DaemonSets are looked at concurrently.
	Workers int
	// Gate is the rollout controller. Without one, no release is staged.
	Gate release.Gate
}

// Controller runs DaemonSets.
type Controller struct {
	config Config
	// transport is the Controller's own, because it dials in its own way.
	transport http.RoundTripper
	client    kubernetes.Interface
	// lean is for pods and nodes that are only condensed.
	lean     kubernetes.Interface
	throttle *throttle.Throttle
	dynamic  dynamic.Interface
	metadata metadata.Interface
	store    *revision.Store
	claims   *claim.Keeper
	events   *recorder
	queue    workqueue.TypedRateLimitingInterface[types.NamespacedName]
	// statusSlots spaces out the routine status writes of all DaemonSets.
	statusSlots *rate.Limiter
	// started tells the stock controller's new pods from those it made before.
	started time.Time

	objects *objectCache
	nodes   *nodeCache

	mu   sync.Mutex
	runs map[types.NamespacedName]*run
	// strays holds the pods found at start-up that their DaemonSet has yet to release.
	strays map[types.UID][]podRef
}

// New returns a Controller. It makes no request.
func New(config Config) (*Controller, error) {
	c := &Controller{config: config, runs: map[types.NamespacedName]*run{}, strays: map[types.UID][]podRef{}}
	if err := c.connect(rest.CopyConfig(config.REST)); err != nil {
		return nil, fmt.Errorf("making the API clients: %w", err)
	}
	c.store = revision.NewStore(c.client)
	c.claims = claim.NewKeeper(c.client, clock.RealClock{})
	c.queue = workqueue.NewTypedRateLimitingQueueWithConfig(
		workqueue.NewTypedItemExponentialFailureRateLimiter[types.NamespacedName](50*time.Millisecond, 10*time.Second),
		workqueue.TypedRateLimitingQueueConfig[types.NamespacedName]{Name: "daemonset"},
	)
	c.objects = newObjectCache(config.Manage, c.queue.Add)
	c.nodes = newNodeCache()
	c.statusSlots = newStatusSlots()
	if config.Gate != nil {
		config.Gate.OnChange(c.queue.Add)
	}
	registerMetrics()
	return c, nil
}

// connect makes the clients, which share one rate limit and one connection.
func (c *Controller) connect(config *rest.Config) error {
	limiter := config.RateLimiter
	switch {
	case limiter != nil:
	case config.QPS < 0:
		limiter = flowcontrol.NewFakeAlwaysRateLimiter()
	default:
		limiter = flowcontrol.NewTokenBucketRateLimiter(cmp.Or(config.QPS, rest.DefaultQPS), cmp.Or(config.Burst, rest.DefaultBurst))
	}
	c.throttle = throttle.New(limiter)
	config.RateLimiter = c.throttle
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	config.Dial = batch.Dial(config.Dial)
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return err
	}
	c.transport = transport.Transport
	if c.client, err = kubernetes.NewForConfigAndClient(config, transport); err != nil {
		return err
	}
	if c.lean, err = lean.NewClient(config, transport, stockManager); err != nil {
		return err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, transport); err != nil {
		return err
	}
	c.metadata, err = metadata.NewForConfigAndClient(config, transport)
	return err
}

// Run works until ctx ends, and returns once nothing that it started is running.
// It waits for an API server that is away. A Controller runs once.
func (c *Controller) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx).WithName("daemonset")
	ctx = klog.NewContext(ctx, logger)
	c.started = time.Now()
	c.events = startRecorder(ctx, c.client)
	defer c.events.stop()

	var running sync.WaitGroup
	running.Go(func() { c.objects.watchDaemonSets(ctx, c.dynamic) })
	running.Go(func() { c.objects.watchRevisions(ctx, c.client) })
	running.Go(func() { c.nodes.watch(ctx, c.lean) })
	for _, synced := range []*latch{c.objects.daemonSetsSynced, c.objects.revisionsSynced, c.nodes.synced} {
		synced.wait(ctx)
	}
	if gate := c.config.Gate; gate != nil {
		// Past this wait, empty nodes are served as in a held release.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, gatePatience, true, func(context.Context) (bool, error) { return gate.HasSynced(), nil })
	}
	if ctx.Err() == nil {
		logger.Info("Running DaemonSets", "manage", c.config.Manage, "workers", c.config.Workers)
		running.Go(func() { c.findStrays(ctx) })
		for range max(c.config.Workers, 1) {
			running.Go(func() { c.work(ctx) })
		}
	}

	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
	for _, r := range c.runs {
		c.stop(r)
	}
	c.throttle.Close()
	utilnet.CloseIdleConnectionsFor(c.transport)
	return nil
}

func (c *Controller) work(ctx context.Context) {
	for {
		key, shutdown := c.queue.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		switch err := c.sync(ctx, key); {
		case err == nil:
			c.queue.Forget(key)
		case ctx.Err() == nil:
			logSyncError(ctx, key, err)
			c.queue.AddRateLimited(key)
		}
		c.queue.Done(key)
	}
}

// latch is a signal that stays set.
type latch struct {
	once sync.Once
	done chan struct{}
}

func newLatch() *latch { return &latch{done: make(chan struct{})} }

func (l *latch) set() { l.once.Do(func() { close(l.done) }) }

func (l *latch) wait(ctx context.Context) {
	select {
	case <-l.done:
	case <-ctx.Done():
	}
}

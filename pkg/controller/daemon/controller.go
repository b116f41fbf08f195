// Package daemon is the DaemonSet controller: watches, a queue and API writes
// around the decisions of package plan. Each job is a package under internal, and
// this one wires them together. docs/controller.md describes them.
//
// The package serves Baton's own programs. Others import from staging.
package daemon

import (
	"context"
	"fmt"
	"sync"
	"time"

	"golang.org/x/time/rate"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/workqueue"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/podevents"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/explaining"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/pinning"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/reporting"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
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
	// WatchBatchPeriod is how long pod and node events may wait to be read together while requests are many.
	WatchBatchPeriod time.Duration
	// Gate is the rollout controller. Without one, no release is staged.
	Gate release.Gate
}

// Controller runs DaemonSets.
type Controller struct {
	config  Config
	clock   clock.WithDelayedExecution
	clients *clients
	store   *revision.Store
	claims  *claim.Keeper
	copies  *pinning.Collector
	events  *events.Recorder
	queue   workqueue.TypedDelayingInterface[types.NamespacedName]
	// pullerSweeps are apart from the other errands, so that no hand-back waits for one.
	errands, pullerSweeps *errands
	// statusSlots spaces out the routine status writes of all DaemonSets.
	statusSlots *rate.Limiter
	// started tells the stock controller's new pods from those it made before.
	started time.Time

	objects *watches.Objects
	nodes   *watches.Nodes
	pods    *watches.PodWatches
	strays  *watches.Strays
	pullers *watches.Pullers
	// eventReads are for the events of overdue pods.
	eventReads *explaining.Reads

	mu   sync.Mutex
	runs map[types.NamespacedName]*run
}

// New returns a Controller. It makes no request.
func New(config Config) (*Controller, error) {
	clients, err := newClients(config.REST, config.WatchBatchPeriod)
	if err != nil {
		return nil, fmt.Errorf("making the API clients: %w", err)
	}
	c := &Controller{config: config, clock: clock.RealClock{}, clients: clients, runs: map[types.NamespacedName]*run{}}
	c.store = revision.NewStore(clients.typed)
	c.claims = claim.NewKeeper(clients.typed, c.clock)
	c.queue = workqueue.NewTypedDelayingQueueWithConfig(workqueue.TypedDelayingQueueConfig[types.NamespacedName]{Name: "daemonset"})
	c.errands, c.pullerSweeps = newErrands(c.queue.AddAfter), newErrands(c.queue.AddAfter)
	c.objects = watches.NewObjects(config.Manage, c.queue.Add)
	c.copies = pinning.NewCollector(clients.typed)
	c.objects.RevisionDeleted = c.copies.RevisionDeleted
	c.nodes = watches.NewNodes()
	c.pods = watches.NewPodWatches(clients.batched.CoreV1())
	c.strays = watches.NewStrays(c.objects, c.queue.Add)
	c.pullers = watches.NewPullers(c.queue.Add)
	c.eventReads = explaining.NewReads(func(namespace string) podevents.Lister { return clients.typed.CoreV1().Events(namespace) })
	c.statusSlots = reporting.NewSlots()
	if config.Gate != nil {
		c.objects.Rollouts = config.Gate.Settings
		config.Gate.OnChange(c.queue.Add)
	}
	metrics.Register()
	return c, nil
}

// Run works until ctx ends, and returns once nothing that it started is running.
// It waits for an API server that is away. A Controller runs once.
func (c *Controller) Run(ctx context.Context) error {
	logger := klog.FromContext(ctx).WithName("daemonset")
	ctx = klog.NewContext(ctx, logger)
	c.started = c.clock.Now()
	recorder, stopRecording := events.Start(ctx, c.clients.typed, c.clock)
	defer stopRecording()
	c.events = recorder

	var running sync.WaitGroup
	running.Go(func() { c.objects.WatchDaemonSets(ctx, c.clients.dynamic) })
	running.Go(func() { c.objects.WatchRevisions(ctx, c.clients.typed) })
	running.Go(func() { c.nodes.Watch(ctx, c.clients.batched) })
	running.Go(func() { c.pullers.Watch(ctx, c.clients.batched) })
	running.Go(func() { c.copies.Run(ctx) })
	c.objects.WaitForSync(ctx)
	c.nodes.WaitForSync(ctx)
	c.pullers.WaitForSync(ctx)
	if gate := c.config.Gate; gate != nil {
		// Past this wait, empty nodes are served as in a held release.
		_ = wait.PollUntilContextTimeout(ctx, 10*time.Millisecond, gatePatience, true, func(context.Context) (bool, error) { return gate.HasSynced(), nil })
	}
	if ctx.Err() == nil {
		logger.Info("Running DaemonSets", "manage", c.config.Manage, "workers", c.config.Workers)
		running.Go(func() { c.strays.Find(ctx, c.clients.metadata) })
		for range max(c.config.Workers, 1) {
			running.Go(func() { c.work(ctx) })
		}
	}

	<-ctx.Done()
	c.queue.ShutDown()
	running.Wait()
	c.errands.wait()
	c.pullerSweeps.wait()
	for key, r := range c.runs {
		c.stop(key, r)
	}
	c.pods.Wait()
	c.clients.close()
	return nil
}

func (c *Controller) work(ctx context.Context) {
	for {
		key, shutdown := c.queue.Get()
		if shutdown || ctx.Err() != nil {
			return
		}
		c.sync(ctx, key)
		c.queue.Done(key)
	}
}

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	"golang.org/x/sync/errgroup"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/util/retry"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/programs"
	steps "github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	patience     = 20 * time.Minute
	pollInterval = 100 * time.Millisecond
	// writers is how many objects are created at once while a world is set up.
	writers = 16
)

// world is a cluster and what a scenario has put in it. After the first error all
// of its steps do nothing, so that a scenario reads as the list of its steps.
type world struct {
	ctx     context.Context // A world lives for one call.
	cluster *cluster.Cluster
	client  kubernetes.Interface
	err     error
	// The nodes numbered from firstNode up to nextNode exist.
	firstNode, nextNode int
	releases            int
}

// inWorld runs a scenario on a new cluster with so many nodes.
func inWorld[T any](ctx context.Context, nodes int, scenario func(*world) T) (T, error) {
	var result T
	c, err := cluster.Start(ctx, cluster.Options{
		Version:  programs.Pinned,
		Measured: true,
		// It then says which watches it closes.
		APIServerFlags: []string{"--vmodule=cache_watcher=1"},
		Kubelets:       kubelet.Options{Bind: true, Default: podBehavior},
		// These would take a share of the machine for watching every pod.
		Controllers: []string{"-garbage-collector-controller", "-pod-garbage-collector-controller", "-resourcequota-controller"},
	})
	if err != nil {
		return result, err
	}
	w := &world{ctx: ctx, cluster: c, client: c.Client}
	w.step(func() error {
		_, err := c.BatonConfig()
		return errors.Join(err, steps.InstallCRD(ctx, c))
	})
	w.addNodes(nodes)
	result = scenario(w)
	if w.err != nil && ctx.Err() == nil {
		c.KeepLogs()
	}
	return result, errors.Join(w.err, c.Stop())
}

func (w *world) step(do func() error) {
	if w.err == nil {
		w.err = do()
	}
}

func (w *world) pause(d time.Duration) {
	w.step(func() error {
		select {
		case <-time.After(d):
		case <-w.ctx.Done():
		}
		return w.ctx.Err()
	})
}

func (w *world) until(what string, done wait.ConditionWithContextFunc) {
	w.step(func() error {
		if err := wait.PollUntilContextTimeout(w.ctx, pollInterval, patience, true, done); err != nil {
			return fmt.Errorf("waiting for %s: %w", what, err)
		}
		return nil
	})
}

// inParallel calls do with each number below count.
func (w *world) inParallel(count int, do func(ctx context.Context, i int) error) {
	w.step(func() error {
		group, ctx := errgroup.WithContext(w.ctx)
		group.SetLimit(writers)
		for i := range count {
			group.Go(func() error { return do(ctx, i) })
		}
		return group.Wait()
	})
}

func (w *world) nodes() int { return w.nextNode - w.firstNode }

func (w *world) addNodes(count int) {
	w.inParallel(count, func(ctx context.Context, i int) error {
		_, err := w.client.CoreV1().Nodes().Create(ctx, newNode(w.nextNode+i), metav1.CreateOptions{})
		return err
	})
	w.nextNode += count
}

// removeNodes deletes the oldest nodes.
func (w *world) removeNodes(count int) {
	w.inParallel(count, func(ctx context.Context, i int) error {
		return w.client.CoreV1().Nodes().Delete(ctx, nodeName(w.firstNode+i), metav1.DeleteOptions{})
	})
	w.firstNode += count
}

// collectPods stands in for the pod garbage collector on the last nodes to have gone.
func (w *world) collectPods(count int) {
	w.inParallel(count, func(ctx context.Context, i int) error {
		onNode := metav1.ListOptions{FieldSelector: "spec.nodeName=" + nodeName(w.firstNode-count+i)}
		return w.client.CoreV1().Pods(namespace).DeleteCollection(ctx, metav1.DeleteOptions{}, onNode)
	})
}

func (w *world) create(all ...*build.DaemonSetBuilder) {
	w.inParallel(len(all), func(ctx context.Context, i int) error {
		_, err := w.client.AppsV1().DaemonSets(namespace).Create(ctx, all[i].Object(), metav1.CreateOptions{})
		return err
	})
}

// deploy creates DaemonSets and waits until they run on every node.
func (w *world) deploy(all ...*build.DaemonSetBuilder) {
	w.create(all...)
	for _, ds := range all {
		w.awaitStatus(ds.Object().Name)
	}
}

// setUp deploys DaemonSets, and leaves no controller running.
func (w *world) setUp(all []*build.DaemonSetBuilder) {
	m := w.start(baton, rateLimit)
	w.deploy(all...)
	w.pause(calm)
	w.stop(m)
}

// edit changes a DaemonSet in one write.
func (w *world) edit(name string, change func(*build.DaemonSetBuilder)) {
	daemonSets := w.client.AppsV1().DaemonSets(namespace)
	w.step(func() error {
		return retry.RetryOnConflict(wait.Backoff{Steps: 100, Duration: 10 * time.Millisecond}, func() error {
			ds, err := daemonSets.Get(w.ctx, name, metav1.GetOptions{})
			if err != nil {
				return err
			}
			builder := build.From(ds)
			change(builder)
			_, err = daemonSets.Update(w.ctx, builder.Object(), metav1.UpdateOptions{})
			return err
		})
	})
}

// release starts an update.
func (w *world) release(name string, changes ...func(*build.DaemonSetBuilder)) {
	w.releases++
	w.edit(name, func(ds *build.DaemonSetBuilder) {
		withRelease(ds, w.releases)
		for _, change := range changes {
			change(ds)
		}
	})
}

// apply applies YAML documents.
func (w *world) apply(manifests string) {
	w.step(func() error { return w.cluster.Apply(w.ctx, manifests) })
}

// takeOver starts a controller for DaemonSets that exist, and waits until it has
// answered an edit of each.
func (w *world) takeOver(c controller, names ...string) *meter {
	m := w.start(c, rateLimit)
	for _, name := range names {
		w.edit(name, func(b *build.DaemonSetBuilder) {
			b.With(func(ds *appsv1.DaemonSet) { *ds.Spec.RevisionHistoryLimit++ })
		})
		w.awaitStatus(name)
	}
	w.pause(calm)
	return m
}

// awaitStatus waits until the controller reports a current, available pod on every node.
func (w *world) awaitStatus(name string) *appsv1.DaemonSet { return w.awaitNodes(name, w.nodes()) }

func (w *world) awaitNodes(name string, nodes int) (ds *appsv1.DaemonSet) {
	w.until("DaemonSet "+name+" to run on its nodes", func(ctx context.Context) (done bool, err error) {
		if ds, err = w.client.AppsV1().DaemonSets(namespace).Get(ctx, name, metav1.GetOptions{}); err != nil {
			return false, err
		}
		s := ds.Status
		return s.ObservedGeneration == ds.Generation && int(s.DesiredNumberScheduled) == nodes &&
			s.UpdatedNumberScheduled == s.DesiredNumberScheduled && s.NumberAvailable == s.DesiredNumberScheduled, nil
	})
	return ds
}

// awaitRelease also waits until the last old pod is gone: the controllers differ
// in when they count a node as updated.
func (w *world) awaitRelease(name string) {
	if ds := w.awaitStatus(name); w.err == nil {
		w.awaitOnly(name, ds.Spec.Template.Labels[releaseLabel])
	}
}

// awaitOnly waits until a DaemonSet has no pod of another release.
func (w *world) awaitOnly(name, tag string) {
	w.until("the old pods of "+name+" to go", func(ctx context.Context) (bool, error) {
		old := fmt.Sprintf("%s=%s,%s!=%s", build.AppLabel, name, releaseLabel, tag)
		pods, err := w.client.CoreV1().Pods(namespace).List(ctx, metav1.ListOptions{LabelSelector: old, Limit: 1})
		return err == nil && len(pods.Items) == 0 && pods.Continue == "", err
	})
}

// measureUpdate rolls a new release out to the first agent.
func (w *world) measureUpdate(m *meter, into figures, changes ...func(*build.DaemonSetBuilder)) {
	before := w.statusWrites()
	w.cost(m, updating, into, func() {
		w.release(agents[0], changes...)
		w.awaitRelease(agents[0])
	})
	into[statusWrites] = w.statusWrites() - before
}

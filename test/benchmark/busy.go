package main

import (
	"context"
	"fmt"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	steps "github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	podWrites      measure = "Pod creates and deletes a second"
	serverPerWrite measure = "API server's CPU ms for each"
	// headStart lets an update use up the burst before the first node joins.
	headStart = 2 * time.Second
)

// busyLimits has one that a small machine's API server can keep up with, so that
// the limit is what the update runs into.
var busyLimits = []int{100, rateLimit}

func runBusy(ctx context.Context, s *settings, r *report) error {
	for _, limit := range busyLimits {
		got, err := s.each(func(c controller) (figures, error) {
			return inWorld(ctx, s.nodes, func(w *world) figures { return w.joinWhileBusy(c, limit) })
		})
		if err != nil {
			return err
		}
		r.add(fmt.Sprintf("Busy at a limit of %d", limit), got, map[measure]goal{joinTail: atMost(1)}, joinMedian, joinTail, podWrites, serverPerWrite)
	}
	return nil
}

func (w *world) joinWhileBusy(c controller, limit int) figures {
	w.setUp(newDaemonSets(agents))
	w.start(c, limit)
	w.edit(agents[0], func(ds *build.DaemonSetBuilder) { ds.MaxSurge("100%") })
	w.awaitStatus(agents[0])

	a := w.watchArrivals("")
	defer a.stop()
	w.release(agents[0])
	w.pause(headStart)
	before, server, began := a.writes(), w.serverCPU(), time.Now()
	joined := w.join(joiners, joinInterval)
	writes := float64(a.writes() - before)
	got := figures{podWrites: writes / time.Since(began).Seconds(), serverPerWrite: (w.serverCPU() - server) * 1000 / writes}
	w.measureWaits(a, joined, len(agents), got)
	return got
}

// besideInterval spreads the joins over most of an update.
const besideInterval = 800 * time.Millisecond

// runBeside reports the stock controller's figures for a DaemonSet that it keeps,
// while its neighbour is at rest, updated by Baton, and updated by itself.
func runBeside(ctx context.Context, s *settings, r *report) error {
	all, err := inWorld(ctx, s.nodes, (*world).joinBeside)
	if err != nil {
		return err
	}
	for i, setting := range []string{"Unmanaged, no update", "Unmanaged, Baton updates another", "Unmanaged, stock updates another"} {
		r.add(setting, comparison{stock: all[i]}, nil, joinMedian, joinTail, joining.cpu(), joining.server())
	}
	return nil
}

func (w *world) joinBeside() []figures {
	managed, unmanaged, other := agents[0], agents[1], agents[2]
	w.step(func() error { return steps.InstallClaimPolicy(w.ctx, w.cluster) })
	// These are kube-controller-manager's defaults, which a cluster that needs this mode cannot change.
	const stockLimit = 20
	setUp := w.start(stock, rateLimit)
	w.start(baton, rateLimit, "--manage=annotated")
	w.deploy(newDaemonSet(managed).Managed(), newDaemonSet(unmanaged), newDaemonSet(other))
	w.stop(setUp)
	m := w.start(stock, stockLimit, "--kube-api-burst=30")
	// An answer to an edit shows that it has finished starting.
	w.edit(unmanaged, func(ds *build.DaemonSetBuilder) { ds.MaxSurge("2%") })
	w.awaitStatus(unmanaged)
	w.until("Baton to take "+managed+" over", func(ctx context.Context) (bool, error) {
		ds, err := w.client.AppsV1().DaemonSets(namespace).Get(ctx, managed, metav1.GetOptions{})
		for _, c := range ds.Status.Conditions {
			if c.Type == wellknown.ConditionProgressing && c.Reason == string(wellknown.ReasonComplete) {
				return true, nil
			}
		}
		return false, err
	})

	a := w.watchArrivals(build.AppLabel + "=" + unmanaged)
	defer a.stop()
	measureJoins := func() figures {
		got := figures{}
		w.cost(m, joining, got, func() { w.measureWaits(a, w.join(joiners, besideInterval), 1, got) })
		return got
	}
	atRest := measureJoins()
	w.release(managed)
	byBaton := measureJoins()
	w.awaitRelease(managed)
	w.release(other)
	return []figures{atRest, byBaton, measureJoins()}
}

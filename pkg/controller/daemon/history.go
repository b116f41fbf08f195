package daemon

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// pruneDelay is how long revisions must have been left alone before any is
// deleted, so that a client sees the duplicate that it has just created.
const pruneDelay = 5 * time.Second

const (
	// historyTimeout bounds work on revisions, for which all nodes wait.
	historyTimeout = 10 * time.Second
	// historyRetry spaces out failed writes of revisions.
	historyRetry = 2 * time.Second
)

// tidying is the upkeep done for the latest history.
type tidying struct {
	marked, pruned, failed bool
	// prunedAtRest is false if pods of old revisions were still about.
	prunedAtRest bool
	pruneAt      time.Time
}

// syncHistory gives the template a revision. After a failure the last history
// stays in use, so that nodes are still served.
func (r *run) syncHistory(ctx context.Context, ds cachedDaemonSet) error {
	in := &r.inputs
	if in.historyFor == versionOf(ds) {
		return nil
	}
	if wait := time.Until(in.historyAfter); wait > 0 && in.failedFor == ds.Generation {
		r.queue.AddAfter(r.key, wait)
		return nil
	}
	ctx, cancel := context.WithTimeout(ctx, historyTimeout)
	defer cancel()
	history, err := r.store.Sync(ctx, ds.DaemonSet, ds.template, r.objects.revisionsIn(ds.Namespace))
	switch {
	case err == nil:
		in.history, in.historyFor, in.recorded = history, versionOf(ds), ds.DaemonSet
		in.tidied = tidying{pruneAt: time.Now().Add(pruneDelay)}
		return nil
	case isStale(err) || isNamespaceGoing(err) || r.lifetime.Err() != nil:
		return err
	}
	in.failure = fmt.Sprint("the template cannot be recorded as a ControllerRevision: ", err)
	in.failedFor, in.historyAfter = ds.Generation, time.Now().Add(historyRetry)
	countWriteError(operationRevision, err)
	r.events.warn(ds.DaemonSet, wellknown.EventFailedCreate, "Error creating: "+in.failure)
	logSyncError(ctx, r.key, err)
	r.status.reconfigured = true
	r.queue.AddAfter(r.key, historyRetry)
	return nil
}

// awaitsStableMark is true while a take-over would serve empty nodes from a mark
// that the stock controller has outdated since Baton last ran the DaemonSet. The
// new mark is about to be written, and its watch event ends the wait.
func (r *run) awaitsStableMark(now time.Time) bool {
	in := &r.inputs
	if !in.spec.TakingOver && !in.spec.Policy.Paused || in.history.Stable == nil || in.history.Stable == in.history.Target {
		return false
	}
	return !in.unrecorded() && !in.tidied.failed && r.fleet.Summary(now).Idle && r.fleet.TargetIsSound()
}

// keepHistory marks the stable revision and prunes old ones, each once for a
// history. It returns when to call again.
func (r *run) keepHistory(ctx context.Context, ds *appsv1.DaemonSet, summary plan.Summary, now time.Time) (time.Time, error) {
	history, tidied := r.inputs.history, &r.inputs.tidied
	if now.Before(r.inputs.historyAfter) {
		return r.inputs.historyAfter, nil
	}
	atRest := summary.Outdated == 0 && summary.Crowded == 0 && summary.Updated == summary.Desired
	var err error
	switch {
	case !tidied.marked && history.Stable != history.Target && r.fleet.TargetIsSound():
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		err = r.store.MarkStable(ctx, history)
		tidied.marked = err == nil
	case tidied.pruned && (tidied.prunedAtRest || !atRest) || !summary.Idle:
	case now.Before(tidied.pruneAt):
		return tidied.pruneAt, nil
	default:
		ctx, cancel := context.WithTimeout(ctx, historyTimeout)
		defer cancel()
		err = r.store.Prune(ctx, ds, history, r.fleet.HashesInUse())
		tidied.pruned, tidied.prunedAtRest = err == nil, atRest
	}
	if err != nil {
		countWriteError(operationRevision, err)
		tidied.failed = true
		r.inputs.historyAfter = now.Add(historyRetry)
		return r.inputs.historyAfter, fmt.Errorf("tidying the ControllerRevisions: %w", err)
	}
	return time.Time{}, nil
}

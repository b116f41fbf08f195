package history

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// upkeep is what has been done for the latest history.
type upkeep struct {
	// since is when that history was read.
	since  time.Time
	done   sets.Set[writeName]
	failed bool
}

func newUpkeep(now time.Time) upkeep { return upkeep{since: now, done: sets.New[writeName]()} }

// situation is what a chore decides from.
type situation struct {
	upkeep
	daemonSet *appsv1.DaemonSet
	history   *revision.History
	fleet     Fleet
	summary   plan.Summary
	now       time.Time
}

// chore returns the write that is due, or else when one will be if only time is
// missing. It runs on every pass, so it must be cheap while there is nothing to do.
type chore func(situation) (*write, time.Time)

type writeName string

// write is a change to revisions. Once it has succeeded, its name is in
// upkeep.done until there is a new history.
type write struct {
	name writeName
	do   func(context.Context, Store) error
}

// Tidy carries out the first chore that is due, and returns when to call again.
func (k *Keeper) Tidy(ctx context.Context, ds *appsv1.DaemonSet, summary plan.Summary, now time.Time) (time.Time, error) {
	if now.Before(k.retryAt) {
		return k.retryAt, nil
	}
	s := situation{k.upkeep, ds, k.state.History, k.config.Fleet, summary, now}
	var next time.Time
	for _, chore := range chores {
		w, at := chore(s)
		if w != nil {
			return k.send(ctx, w, now)
		}
		next = wake.Earliest(next, at)
	}
	return next, nil
}

func (k *Keeper) send(ctx context.Context, w *write, now time.Time) (time.Time, error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	if err := w.do(ctx, k.config.Store); err != nil {
		metrics.CountWriteError(metrics.OperationRevision, err)
		k.upkeep.failed, k.retryAt = true, now.Add(retryDelay)
		return k.retryAt, fmt.Errorf("%s: %w", w.name, err)
	}
	k.upkeep.done.Insert(w.name)
	return time.Time{}, nil
}

// AwaitsStableMark is true while a held DaemonSet would serve empty nodes from a
// mark that the stock controller has outdated since Baton last ran it. The new mark
// is about to be written, and its watch event ends the wait.
func (k *Keeper) AwaitsStableMark(now time.Time) bool {
	history, fleet := k.state.History, k.config.Fleet
	if history.Stable == nil || history.Stable == history.Target || k.state.Unrecorded || k.upkeep.failed {
		return false
	}
	return fleet.Summary(now).Idle && fleet.TargetIsSound()
}

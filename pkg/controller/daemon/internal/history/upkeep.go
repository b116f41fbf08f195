package history

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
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

func newUpkeep(now time.Time) *upkeep { return &upkeep{since: now, done: sets.New[writeName]()} }

// situation is what a chore decides from.
type situation struct {
	*upkeep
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
// upkeep.done until there is a new history. do runs in the background, so it must
// not touch the situation.
type write struct {
	name writeName
	do   func(context.Context, Store) error
}

// Tidy starts the first chore that is due, and returns when to call again. Call
// Record first.
func (k *Keeper) Tidy(ds *appsv1.DaemonSet, summary plan.Summary, now time.Time) time.Time {
	switch {
	case k.behind != nil:
		return time.Time{}
	case k.chore.Running() && now.Before(k.choreIsSlowAt):
		return k.choreIsSlowAt
	case k.chore.Running():
		return time.Time{}
	case now.Before(k.nextChore):
		return k.nextChore
	}
	s := situation{k.upkeep, ds, k.synced.History, k.config.Fleet, summary, now}
	var next time.Time
	for _, chore := range chores {
		w, at := chore(s)
		if w != nil {
			k.startChore(w, now)
			return k.choreIsSlowAt
		}
		next = wake.Earliest(next, at)
	}
	return next
}

func (k *Keeper) startChore(w *write, now time.Time) {
	upkeep := k.upkeep
	k.choreIsSlowAt = now.Add(inbox.Patience)
	k.chore.Start(func(ctx context.Context) error { return w.do(ctx, k.config.Store) }, func(err error, now time.Time) {
		if err == nil {
			upkeep.done.Insert(w.name)
			return
		}
		upkeep.failed, k.nextChore = true, now.Add(retryDelay)
		metrics.CountWriteError(metrics.OperationRevision, err)
		apierror.Log(k.config.Inbox.Context(), fmt.Errorf("%s: %w", w.name, err))
	})
}

// AwaitsStableMark is true while a held DaemonSet would serve empty nodes from a
// mark that the stock controller has outdated since Baton last ran it. The new mark
// is about to be written. Its watch event ends the wait, as does a failed or slow write.
func (k *Keeper) AwaitsStableMark(now time.Time) bool {
	if k.behind != nil || k.upkeep.failed || k.chore.Running() && !now.Before(k.choreIsSlowAt) {
		return false
	}
	history, fleet := k.synced.History, k.config.Fleet
	return history.Stable != nil && history.Stable != history.Target && fleet.Summary(now).Idle && fleet.TargetIsSound()
}

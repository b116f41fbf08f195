// Package history keeps one DaemonSet's ControllerRevisions: it records the
// template as one, and does the chores that follow, such as marking and pruning.
package history

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

const (
	// callTimeout bounds work on revisions.
	callTimeout = 10 * time.Second
	// retryDelay spaces out failed writes of revisions.
	retryDelay = 2 * time.Second
)

// Store is a revision.Store.
type Store interface {
	Sync(ctx context.Context, ds *appsv1.DaemonSet, template *podtemplate.Template, inNamespace []*appsv1.ControllerRevision) (*revision.History, error)
	MarkStable(ctx context.Context, h *revision.History) error
	Prune(ctx context.Context, ds *appsv1.DaemonSet, h *revision.History, hashesInUse sets.Set[string]) error
}

// Objects is what the watch shows of a namespace.
type Objects interface {
	RevisionsIn(namespace string) []*appsv1.ControllerRevision
}

// Fleet is what a Keeper asks of a plan.Fleet.
type Fleet interface {
	Summary(now time.Time) plan.Summary
	TargetIsSound() bool
	HashesInUse() sets.Set[string]
}

// Config is what a Keeper needs.
type Config struct {
	Store   Store
	Objects Objects
	Fleet   Fleet
	Events  *events.Recorder
	Clock   clock.PassiveClock
}

// State is the history to plan with.
type State struct {
	// History is nil if there is none.
	History *revision.History
	// DaemonSet is as it was when its template was the History's Target.
	DaemonSet *appsv1.DaemonSet
	// Unrecorded is true while the present template has no revision, and Failure says why.
	Unrecorded bool
	Failure    string
}

// Keeper is the history job for one DaemonSet.
type Keeper struct {
	config Config
	state  State
	// syncedFor is what the history was built from.
	syncedFor watches.Version
	// failedFor is the generation whose revision could not be written, and retryAt
	// when any failed write may be tried again.
	failedFor int64
	retryAt   time.Time
	upkeep    upkeep
}

// NewKeeper returns a Keeper without a history.
func NewKeeper(config Config) *Keeper { return &Keeper{config: config} }

// Record gives the template a revision, and returns when to call again. After a
// failure the last history stays in use, so that nodes are still served. After an
// error nothing may be done.
func (k *Keeper) Record(ctx context.Context, ds watches.DaemonSet) (State, time.Time, error) {
	if k.syncedFor == ds.Version() {
		return k.state, time.Time{}, nil
	}
	if k.failedFor == ds.Generation && k.config.Clock.Now().Before(k.retryAt) {
		return k.state, k.retryAt, nil
	}
	call, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	history, err := k.config.Store.Sync(call, ds.DaemonSet, ds.Template, k.config.Objects.RevisionsIn(ds.Namespace))
	now := k.config.Clock.Now()
	switch {
	case err == nil:
		k.state, k.syncedFor, k.upkeep = State{History: history, DaemonSet: ds.DaemonSet}, ds.Version(), newUpkeep(now)
		return k.state, time.Time{}, nil
	case apierror.IsStale(err) || apierror.IsNamespaceGoing(err) || ctx.Err() != nil:
		return State{}, time.Time{}, err
	}
	k.state.Unrecorded = k.state.DaemonSet == nil || podtemplate.Generation(k.state.DaemonSet) != podtemplate.Generation(ds.DaemonSet)
	k.state.Failure = fmt.Sprint("the template cannot be recorded as a ControllerRevision: ", err)
	k.failedFor, k.retryAt = ds.Generation, now.Add(retryDelay)
	metrics.CountWriteError(metrics.OperationRevision, err)
	k.config.Events.Warn(ds.DaemonSet, wellknown.EventFailedCreate, "Error creating: "+k.state.Failure)
	apierror.Log(ctx, err)
	return k.state, k.retryAt, nil
}

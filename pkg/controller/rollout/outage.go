package rollout

import (
	"context"
	"errors"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/rollout/steps"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// How long requests for a Service may fail before the status says Invalid, which
// deploy tools take for a failed release.
const (
	// refusalPatience allows for an API server whose roles or policies lag.
	refusalPatience = 2 * time.Second
	// errorPatience allows for a restart of an API server or a webhook.
	errorPatience = 30 * time.Second
)

func patienceFor(err error) time.Duration {
	if apierrors.IsForbidden(err) || apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) {
		return refusalPatience
	}
	return errorPatience
}

// serviceFailed returns the cause, so that the sync is repeated, and stores it if
// it has lasted. Since is zero unless the last sync failed so too.
func (c *Controller) serviceFailed(ctx context.Context, rollout *v1alpha1.DaemonRollout, since time.Time, cause error) error {
	if apierrors.IsConflict(cause) {
		return cause
	}
	now := time.Now()
	if since.IsZero() {
		since = now
	}
	c.outages.keep(keyOf(rollout), since)
	if now.Sub(since) < patienceFor(cause) {
		return cause
	}
	return errors.Join(cause, c.store(ctx, rollout, steps.Stuck(rollout, now, cause)))
}

// outages holds since when each DaemonRollout's Services have been failing. Every
// sync ends the outage, and keeps it only by failing again.
type outages struct{ began sync.Map }

// end returns when the outage began, or zero if there was none.
func (o *outages) end(key types.NamespacedName) time.Time {
	value, _ := o.began.LoadAndDelete(key)
	since, _ := value.(time.Time)
	return since
}

func (o *outages) keep(key types.NamespacedName, since time.Time) { o.began.Store(key, since) }

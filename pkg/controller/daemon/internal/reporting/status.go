package reporting

import (
	"context"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/resourceversion"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
)

// StatusClient is the DaemonSet client of a namespace.
type StatusClient interface {
	UpdateStatus(ctx context.Context, ds *appsv1.DaemonSet, options metav1.UpdateOptions) (*appsv1.DaemonSet, error)
}

// statusWriter sends one status write at a time.
type statusWriter struct {
	client StatusClient
	inbox  *inbox.Inbox
	bound  inbox.Bound

	// at is when the last report was made, or zero if the next need not wait.
	at time.Time
	// checked is the resource version whose status is known to be right.
	checked string
	// written is the answer to the last write, which the watch may not have brought yet.
	written  *appsv1.DaemonSet
	inFlight bool
	// failed is true after a write that failed, and spaces out even prompt ones.
	failed bool
	slot   slot
}

func isNewer(a, b metav1.Object) bool {
	order, err := resourceversion.CompareResourceVersion(a.GetResourceVersion(), b.GetResourceVersion())
	return err == nil && order > 0
}

// latest is the newer of the cached DaemonSet and the last one written.
func (s *statusWriter) latest(cached *appsv1.DaemonSet) *appsv1.DaemonSet {
	if s.written != nil {
		if isNewer(s.written, cached) {
			return s.written
		}
		s.written = nil
	}
	return cached
}

// write sends a status that differs in the background, so that no node waits for
// it, and reports whether it did. The resource version keeps it from undoing a
// newer write.
func (s *statusWriter) write(ds *appsv1.DaemonSet, status appsv1.DaemonSetStatus) bool {
	s.checked = ds.ResourceVersion
	s.slot.stopWaiting()
	if apiequality.Semantic.DeepEqual(ds.Status, status) {
		return false
	}
	s.inFlight = true
	update := *ds
	update.Status = status
	s.inbox.Go(func(lifetime context.Context) {
		ctx, cancel := s.bound(lifetime)
		defer cancel()
		written, err := s.client.UpdateStatus(ctx, &update, metav1.UpdateOptions{})
		if err != nil && !isSuperseded(err) && lifetime.Err() == nil {
			metrics.CountWriteError(metrics.OperationStatus, err)
			klog.FromContext(ctx).Error(err, "Could not write the status; will try again")
		}
		s.inbox.Post(func(time.Time) { s.answered(written, err) })
	})
	return true
}

func (s *statusWriter) answered(written *appsv1.DaemonSet, err error) {
	s.inFlight, s.failed = false, false
	switch {
	case err == nil:
		written.ManagedFields = nil
		s.written, s.checked = written, written.ResourceVersion
	case isSuperseded(err):
		// The watch brings the newer object, and with it the next attempt.
		s.at = time.Time{}
	default:
		s.checked, s.failed = "", true
	}
}

func isSuperseded(err error) bool { return apierrors.IsConflict(err) || apierrors.IsNotFound(err) }

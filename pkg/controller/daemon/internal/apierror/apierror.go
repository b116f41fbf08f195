// Package apierror says what a failed request means, and how loudly to log it.
package apierror

import (
	"context"
	"errors"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/revision"
)

// RequestTimeout outlasts the API server's own limit, so that a request that has
// timed out here is no longer being worked on there.
const RequestTimeout = 70 * time.Second

// Log logs a failure that will be retried, as an error only if it needs attention.
func Log(ctx context.Context, err error) {
	logger := klog.FromContext(ctx)
	switch {
	case IsStale(err):
		logger.V(4).Info("Waiting for the watch to catch up", "err", err)
	case IsNamespaceGoing(err):
		logger.V(4).Info("Waiting for the DaemonSet to go with its namespace", "err", err)
	default:
		logger.Error(err, "Could not sync the DaemonSet; will try again")
	}
}

// IsStale is true when the DaemonSet has changed in a way that the watch will show.
func IsStale(err error) bool {
	return errors.Is(err, revision.ErrOutdated) || errors.Is(err, ownership.ErrGone) || errors.Is(err, claim.ErrHandedBack)
}

// IsNamespaceGoing is true for a refusal that nobody needs to hear of: a namespace
// that is being deleted may lose its pods, revisions and claims before its DaemonSets.
func IsNamespaceGoing(err error) bool {
	return apierrors.HasStatusCause(err, corev1.NamespaceTerminatingCause)
}

// Code is the HTTP status of an error, or 0 if there was no answer.
func Code(err error) int {
	var status apierrors.APIStatus
	if errors.As(err, &status) {
		return int(status.Status().Code)
	}
	return 0
}

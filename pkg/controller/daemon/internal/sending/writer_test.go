package sending

import (
	"context"
	"errors"
	"fmt"
	"io"
	"testing"

	"github.com/google/go-cmp/cmp"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

func TestOnlyAClearRefusalMeansThatNothingHappened(t *testing.T) {
	pods := corev1.Resource("pods")
	for name, tc := range map[string]struct {
		verb plan.Verb
		err  error
		want plan.Outcome
	}{
		"no such pod":         {plan.Delete, apierrors.NewNotFound(pods, "p"), plan.Outcome{Result: plan.Gone}},
		"no such namespace":   {plan.Create, apierrors.NewNotFound(corev1.Resource("namespaces"), "n"), plan.Outcome{Result: plan.Rejected, Lasting: true}},
		"the name is taken":   {plan.Create, apierrors.NewAlreadyExists(pods, "p"), plan.Outcome{Result: plan.Raced}},
		"a precondition":      {plan.Delete, apierrors.NewConflict(pods, "p", errors.New("changed")), plan.Outcome{Result: plan.Raced}},
		"the owner is gone":   {plan.Adopt, fmt.Errorf("adopting: %w", ownership.ErrGone), plan.Outcome{Result: plan.Raced}},
		"a quota":             {plan.Create, apierrors.NewForbidden(pods, "p", errors.New("exceeded quota: q")), plan.Outcome{Result: plan.Rejected, Lasting: true, OverQuota: true}},
		"a quota's rule":      {plan.Create, apierrors.NewForbidden(pods, "p", errors.New("failed quota: q")), plan.Outcome{Result: plan.Rejected, Lasting: true}},
		"overload":            {plan.Create, apierrors.NewTooManyRequests("later", 1), plan.Outcome{Result: plan.Rejected}},
		"a server error":      {plan.Create, apierrors.NewInternalError(errors.New("etcd")), plan.Outcome{Result: plan.Unknown}},
		"a server time-out":   {plan.Delete, apierrors.NewTimeoutError("slow", 1), plan.Outcome{Result: plan.Unknown}},
		"a client time-out":   {plan.Delete, context.DeadlineExceeded, plan.Outcome{Result: plan.Unknown}},
		"a broken connection": {plan.Create, io.ErrUnexpectedEOF, plan.Outcome{Result: plan.Unknown}},
	} {
		tc.want.Message = tc.err.Error()
		if diff := cmp.Diff(tc.want, failure(tc.verb, tc.err)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

package apierror

import (
	"errors"
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/klog/v2"
	"k8s.io/klog/v2/ktesting"

	"github.com/baton-k8s/baton/internal/revision"
)

func TestOnlyAFailureThatNeedsAttentionIsLoggedAsAnError(t *testing.T) {
	forbidden := func(causes ...metav1.StatusCause) error {
		err := apierrors.NewForbidden(appsv1.Resource("controllerrevisions"), "agent", errors.New("refused"))
		err.ErrStatus.Details.Causes = causes
		return err
	}
	for name, tc := range map[string]struct {
		err  error
		want ktesting.LogType
	}{
		"a late watch":              {revision.ErrOutdated, ktesting.LogInfo},
		"a namespace being deleted": {forbidden(metav1.StatusCause{Type: corev1.NamespaceTerminatingCause}), ktesting.LogInfo},
		"a missing permission":      {forbidden(), ktesting.LogError},
	} {
		logger := ktesting.NewLogger(t, ktesting.NewConfig(ktesting.BufferLogs(true)))
		Log(klog.NewContext(t.Context(), logger), fmt.Errorf("syncing: %w", tc.err))
		if got := logger.GetSink().(ktesting.Underlier).GetBuffer().Data(); len(got) != 1 || got[0].Type != tc.want {
			t.Errorf("%s logged %+v, want one line of type %s", name, got, tc.want)
		}
	}
}

package survey

import (
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/internal/rollout/steps"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// staging is what is known, apart from the DaemonSet's conditions, of what may hold
// its template back. The zero value knows nothing.
type staging struct {
	// rollout and unreadable are as in the snapshot.
	rollout    *v1alpha1.DaemonRollout
	unreadable error
	// abort is the mark on the template's revision. marksAborts is true if the manager
	// is one that writes it, so that no mark means no abort.
	abort       release.Abort
	marksAborts bool
}

func stagingOf(snapshot *observe.Snapshot, target *revision.Revision) staging {
	return staging{rollout: snapshot.Rollout, unreadable: snapshot.Unreadable, abort: target.Abort, marksAborts: target.Applied.Marked}
}

func (s staging) permit() *release.Permit {
	if s.unreadable != nil {
		return &release.Permit{Phase: release.Waiting}
	}
	return steps.PermitOf(s.rollout, false)
}

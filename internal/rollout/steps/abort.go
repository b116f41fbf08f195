package steps

import (
	"cmp"
	"fmt"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

func (m *machine) abortOnFailure() {
	reason, message := m.podFailure()
	if reason == "" {
		reason, message = m.analysisFailure()
	}
	if reason != "" {
		m.abort(reason, message)
	}
}

// podFailure is the failure of the new pods that the spec aborts on, if any.
// The API server has filled in the defaults.
func (m *machine) podFailure() (v1alpha1.AbortReason, string) {
	on, p := m.spec.AbortOn, m.Progress
	switch {
	case on.Restarts != nil && p.Restarts >= *on.Restarts:
		return v1alpha1.AbortRestarts, fmt.Sprintf("a container of a new pod has a restart count of %d", p.Restarts)
	case ptr.Deref(on.CannotStart, false) && p.CannotStart != "":
		return v1alpha1.AbortCannotStart, p.CannotStart
	case ptr.Deref(on.ProgressDeadline, false) && p.DeadlineExceeded:
		return v1alpha1.AbortProgressDeadline, "no new pod became available within the progress deadline"
	}
	return "", ""
}

// abort leaves the stages that can fail, so no later cause replaces this one.
func (m *machine) abort(reason v1alpha1.AbortReason, message string) {
	s := &m.Status
	s.DrainingUntil = m.drain()
	s.Stage, s.Share, s.ReachedAt, s.Promotion = v1alpha1.StageReverting, nil, nil, ""
	s.Abort = &v1alpha1.Abort{Reason: reason, Message: shorten(message), At: *m.stamp()}
}

// takeAbortMark takes up an abort that this status has lost, or never had.
func (m *machine) takeAbortMark() {
	if mark := m.Progress.Abort; !mark.IsZero() && m.Status.Stage != v1alpha1.StageReverting {
		m.abort(v1alpha1.AbortReason(mark.Reason), mark.Message)
		m.Status.Abort.At = metav1.NewMicroTime(mark.At)
	}
}

// abortMark is what a status has to leave on its revision, where an abort outlives
// the DaemonRollout. It is zero for a release that is not aborted.
func abortMark(s v1alpha1.DaemonRolloutStatus) release.Abort {
	if s.Stage != v1alpha1.StageReverting || s.Abort == nil {
		return release.Abort{}
	}
	return release.Abort{Reason: cmp.Or(string(s.Abort.Reason), string(v1alpha1.AbortRequested)), Message: s.Abort.Message, At: s.Abort.At.UTC()}
}

// MarkInDoubt is true when a report and a status disagree on whether the release
// is aborted. The report may be behind, so the mark has to be read afresh.
func MarkInDoubt(s v1alpha1.DaemonRolloutStatus, p release.Progress) bool {
	return p.StandsDown == "" && !p.Obstructed && p.Abort.IsZero() == (!abortMark(s).IsZero() && s.Revision == string(p.Target))
}

// markToWrite returns what the revision's mark has to become, or nil.
func (m *machine) markToWrite() *release.Abort {
	if mark := abortMark(m.Status); mark.IsZero() != m.Progress.Abort.IsZero() {
		return &mark
	}
	return nil
}

// revert keeps the active Service on stable until the new pods are gone. Just
// after the abort, some may be on their way that have not been counted.
func (m *machine) revert() verdict {
	s, p := &m.Status, m.Progress
	if s.BlueRevision != "" && p.Updated == 0 && m.passed(s.Abort.At.Add(proxyDelay)) {
		s.BlueRevision = ""
	}

	var outlook string
	switch {
	case p.Stable == "":
		outlook = "there is no stable revision to return to, so the nodes stay as they are, and empty ones get this revision"
	case s.Request != nil:
		outlook = "the retry begins when the failed pods are gone"
	case p.Updated > 0:
		outlook = fmt.Sprintf("nodes are returning to revision %s", p.Stable)
	default:
		outlook = fmt.Sprintf("nodes are back on revision %s", p.Stable)
	}
	return verdict{v1alpha1.PhaseAborted, reason(s.Abort.Reason), s.Abort.Message + "; " + outlook}
}

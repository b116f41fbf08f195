package daemon

import (
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/authority"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/history"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/planning"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/reporting"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/sending"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// run is the controller's work on one DaemonSet, from when it is first seen
// managed until it is deleted or handed back. It only puts the jobs in order. The
// queue gives it to one worker at a time; all others post to its inbox.
type run struct {
	uid   types.UID
	clock clock.PassiveClock
	inbox *inbox.Inbox
	alarm *wake.Alarm
	fleet *plan.Fleet
	joins *metrics.Joins

	pods      *watches.Pods
	authority *authority.Checker
	history   *history.Keeper
	permits   *planning.Permits
	planner   *planning.Planner
	sender    *sending.Sender
	reporter  *reporting.Reporter
}

// NodeChanged implements watches.NodeSubscriber.
func (r *run) NodeChanged(change watches.NodeChange) {
	r.inbox.Post(func(now time.Time) {
		switch name := change.Node.Name; {
		case change.Left:
			r.joins.Left(name)
			r.fleet.DeleteNode(name)
			return
		case change.Joined:
			r.joins.Joined(name, now)
		}
		r.fleet.SetNode(change.Node)
	})
}

// advance is one pass of watch, per-node state, plan, write. It returns when to
// call again if nothing happens, or zero.
func (r *run) advance(ds watches.DaemonSet) (time.Time, error) {
	ctx := r.inbox.Context()
	if r.inbox.Read() {
		r.reporter.NodesChanged()
	}
	if !r.pods.CatchUp() {
		return time.Time{}, nil
	}
	may, err := r.authority.Check(ctx, ds)
	if err != nil {
		return time.Time{}, err
	}
	if r.planner.ReadSettings(ds.DaemonSet) {
		r.reporter.SettingsChanged()
	}
	next := may.Until
	if may.Level == authority.None {
		return wake.Earliest(next, r.reporter.ReportObstacle(ds.DaemonSet, reporting.Obstacle{Reason: may.Reason, Message: may.Message})), nil
	}

	revisions, due, err := r.history.Record(ctx, ds)
	if next = wake.Earliest(next, due); err != nil {
		return next, err
	}
	if revisions.History != nil {
		permit, due := r.permits.For(ctx, podtemplate.Generation(ds.DaemonSet))
		if r.planner.Configure(ds.DaemonSet, planning.Inputs{Revisions: revisions, Permit: permit, TakingOver: may.Level == authority.ServeOnly}) {
			r.reporter.SettingsChanged()
		}
		next = wake.Earliest(wake.Earliest(next, due), r.send(ds))
	}
	if revisions.Unrecorded {
		return wake.Earliest(next, r.reporter.ReportObstacle(ds.DaemonSet, reporting.Obstacle{Reason: wellknown.ReasonRevisionRefused, Message: revisions.Failure})), nil
	}

	now := r.clock.Now()
	summary := r.fleet.Summary(now)
	next = wake.Earliest(next, r.reporter.Report(ds.DaemonSet, summary))
	due, err = r.history.Tidy(ctx, ds.DaemonSet, summary, now)
	return wake.Earliest(next, due), err
}

func (r *run) send(ds watches.DaemonSet) time.Time {
	spec, now := r.planner.Spec(), r.clock.Now()
	if (spec.TakingOver || spec.Policy.Paused) && r.history.AwaitsStableMark(now) {
		return time.Time{}
	}
	return r.sender.Send(ds.DaemonSet, spec.History, now)
}

// close returns once none of the run's requests is in flight.
func (r *run) close() {
	r.alarm.Stop()
	r.inbox.Close()
	r.sender.Close()
	r.reporter.Withdraw()
}

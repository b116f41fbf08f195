// Package reporting tells the world where a DaemonSet stands: its status, its
// metrics, the progress that the rollout controller reads, and the troubles that the
// plugin reads. It coalesces all four.
package reporting

import (
	"time"

	"golang.org/x/time/rate"
	appsv1 "k8s.io/api/apps/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/conditions"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// statusInterval is the least time between two reports that nobody waits for.
const statusInterval = time.Second

// Fleet is what a Reporter asks of a plan.Fleet.
type Fleet interface {
	Troubles(now time.Time) []plan.NodeStatus
	Waits(now time.Time) map[plan.Reason]int
	Progress(now time.Time) release.Progress
}

// Settings is what the DaemonSet asks for, as the planning job has read it.
type Settings interface {
	Policy() apis.Policy
	Findings() apis.Findings
	Spec() plan.Spec
}

// Gate is the part of a release.Gate that takes progress.
type Gate interface {
	Report(daemonSet types.NamespacedName, progress *release.Progress)
}

// Config is what a Reporter needs.
type Config struct {
	Key      types.NamespacedName
	Client   StatusClient
	Fleet    Fleet
	Settings Settings
	// Gate may be nil.
	Gate Gate
	// Slots is from NewSlots, and the same for all DaemonSets.
	Slots  *rate.Limiter
	Inbox  *inbox.Inbox
	Bound  inbox.Bound
	Events *events.Recorder
	Clock  clock.PassiveClock
}

// Obstacle is why Baton is not rolling a template out at all.
type Obstacle struct {
	Reason  wellknown.ConditionReason
	Message string
}

// Reporter is the reporting job for one DaemonSet.
type Reporter struct {
	config Config
	// reconfigured is true when the settings or the obstacle have changed since the
	// last report, and changedSinceReport when anything has happened at all.
	reconfigured, changedSinceReport bool

	summary plan.Summary
	// progress is what the Gate has of the nodes, or nil.
	progress *release.Progress
	obstacle Obstacle
	writer   statusWriter
	gauges   metrics.Gauges
	// nextWaits is when what the nodes wait for may be counted again.
	nextWaits time.Time
}

// NewReporter returns a Reporter that has reported nothing.
func NewReporter(config Config) *Reporter {
	return &Reporter{config: config, writer: statusWriter{client: config.Client, inbox: config.Inbox, bound: config.Bound}}
}

// SettingsChanged makes the next report a prompt one.
func (r *Reporter) SettingsChanged() { r.reconfigured = true }

// PermitReworded does so too, unless the update is moving: no condition quotes the permit then.
func (r *Reporter) PermitReworded() {
	r.reconfigured = r.reconfigured || r.summary.Reason != wellknown.ReasonUpdating
}

// NodesChanged says that a node's trouble may differ even if the Summary does not.
func (r *Reporter) NodesChanged() { r.changedSinceReport = true }

// Report writes the status if it is due, and returns when it will be if not.
// The write that acknowledges a generation and the last one of an update are prompt.
func (r *Reporter) Report(cached *appsv1.DaemonSet, summary plan.Summary) time.Time {
	r.setObstacle(Obstacle{})
	w := &r.writer
	ds := w.latest(cached)
	summary.Idle = false
	changed := summary != r.summary || r.reconfigured || w.checked != ds.ResourceVersion || summary.Troubled > 0 && r.changedSinceReport
	if !changed || w.inFlight {
		return time.Time{}
	}
	now := r.config.Clock.Now()
	prompt := w.at.IsZero() || ds.Status.ObservedGeneration != cached.Generation || summary.Reason != r.summary.Reason ||
		isSettled(summary) && !isSettled(r.summary)
	if due := w.at.Add(statusInterval); now.Before(due) && (!prompt && !r.reconfigured || w.failed) {
		return due
	}

	troubles := r.config.Fleet.Troubles(now)
	ours := conditions.For(r.config.Settings.Spec(), r.config.Settings.Findings(), summary, troubles)
	r.announce(ds, summary, troubles)
	r.gauges.Set(r.config.Key, summary, conditions.CountCauses(troubles), conditions.IsStalled(summary.Reason))
	r.reportProgress(ds, ours, now)
	r.summary = summary

	status := *ds.Status.DeepCopy()
	status.ObservedGeneration = cached.Generation
	setCounts(&status, summary)
	status.Conditions = conditions.Merge(status.Conditions, ours, now)
	// Baton's own marks on a revision reconfigure it too, and those change no condition.
	prompt = prompt || r.reconfigured && !apiequality.Semantic.DeepEqual(ds.Status.Conditions, status.Conditions)
	if !prompt && !apiequality.Semantic.DeepEqual(ds.Status, status) {
		if slot := w.slot.await(r.config.Slots, now); !slot.IsZero() {
			// Only the write waits: metrics and the rollout controller keep up meanwhile.
			w.at, w.checked, r.reconfigured = now, "", false
			return slot
		}
	}
	r.write(ds, status, now)
	return time.Time{}
}

// ReportObstacle says why Baton is not rolling the template out, and leaves the
// observed generation as it is. With a summary Baton still serves the nodes, and
// keeps the counts. Without one they are the stock controller's.
func (r *Reporter) ReportObstacle(cached *appsv1.DaemonSet, obstacle Obstacle, summary *plan.Summary) time.Time {
	r.setObstacle(obstacle)
	w := &r.writer
	ds := w.latest(cached)
	if summary != nil {
		summary.Idle = false
	}
	changed := r.reconfigured || w.checked != ds.ResourceVersion || summary != nil && *summary != r.summary
	if !changed || w.inFlight {
		return time.Time{}
	}
	now := r.config.Clock.Now()
	if due := w.at.Add(statusInterval); now.Before(due) {
		return due
	}
	status := *ds.Status.DeepCopy()
	if summary == nil {
		r.Withdraw()
		if obstacle.Reason != wellknown.ReasonRevisionRefused && r.config.Gate != nil {
			// The stock controller may be at work, and knows nothing of pinned Services.
			r.config.Gate.Report(r.config.Key, &release.Progress{StandsDown: obstacle.Message})
		}
	} else {
		r.reportProgress(ds, nil, now)
		r.summary = *summary
		r.gauges.Set(r.config.Key, r.summary, conditions.CountCauses(r.config.Fleet.Troubles(now)), false)
		setCounts(&status, r.summary)
	}
	status.Conditions = conditions.Merge(status.Conditions, conditions.ForObstacle(r.config.Settings.Policy(), obstacle.Reason, obstacle.Message), now)
	r.write(ds, status, now)
	return time.Time{}
}

// Withdraw takes back the metrics and the progress.
func (r *Reporter) Withdraw() {
	r.gauges.Forget(r.config.Key)
	r.progress = nil
	if r.config.Gate != nil {
		r.config.Gate.Report(r.config.Key, nil)
	}
}

func (r *Reporter) reportProgress(ds *appsv1.DaemonSet, ours []appsv1.DaemonSetCondition, now time.Time) {
	if r.config.Gate != nil {
		progress := r.config.Fleet.Progress(now)
		progress.DaemonSet, progress.Obstructed, progress.LatestGeneration = ds.UID, r.obstacle != Obstacle{}, podtemplate.Generation(ds)
		progress.Stall, progress.BlockedBy = conditions.StallIn(ours), conditions.BlockedBy(ours)
		r.progress = &progress
		r.config.Gate.Report(r.config.Key, r.progress)
	}
}

// ReportTemplate tells the rollout controller of a new template at once. The first
// progress towards it may be seconds away.
func (r *Reporter) ReportTemplate(ds *appsv1.DaemonSet) {
	if generation := podtemplate.Generation(ds); r.progress != nil && generation > r.progress.LatestGeneration {
		r.progress.LatestGeneration = generation
		r.config.Gate.Report(r.config.Key, r.progress)
	}
}

func (r *Reporter) setObstacle(obstacle Obstacle) {
	if obstacle != r.obstacle {
		r.obstacle, r.reconfigured = obstacle, true
	}
}

// announce records the events for what has just become true.
func (r *Reporter) announce(ds *appsv1.DaemonSet, summary plan.Summary, troubles []plan.NodeStatus) {
	const exceeded = wellknown.ReasonProgressDeadlineExceeded
	if summary.Reason == exceeded && r.summary.Reason != exceeded && conditions.ReasonOf(ds, wellknown.ConditionStalled) != exceeded {
		r.config.Events.Warn(ds, wellknown.EventProgressDeadlineExceeded, conditions.DeadlineMessage(r.config.Settings.Policy(), troubles))
	}
	if summary.LacksStable && !r.summary.LacksStable {
		r.config.Events.Warn(ds, wellknown.EventNoStableRevision, conditions.NoStableMessage)
	}
}

func (r *Reporter) write(ds *appsv1.DaemonSet, status appsv1.DaemonSetStatus, now time.Time) {
	r.reconfigured, r.changedSinceReport = false, false
	// Looking at the node states and the troubles again is spaced out like a write.
	if sent := r.writer.write(ds, status); sent || r.summary.Troubled > 0 || !isSettled(r.summary) {
		r.writer.at = now
	}
}

func setCounts(status *appsv1.DaemonSetStatus, s plan.Summary) {
	status.DesiredNumberScheduled = int32(s.Desired)
	status.CurrentNumberScheduled = int32(s.Scheduled)
	status.NumberMisscheduled = int32(s.Misscheduled)
	status.NumberReady = int32(s.Ready)
	status.NumberAvailable = int32(s.Available)
	status.NumberUnavailable = int32(s.Desired - s.Available)
	status.UpdatedNumberScheduled = int32(s.Updated)
}

func isSettled(s plan.Summary) bool {
	return s.Updated == s.Desired && s.Available == s.Desired && s.Misscheduled == 0
}

package reporting

import (
	"context"
	"errors"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/pinconfig"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/conditions"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// scene is a Reporter, and all that it talks to. Its watch never brings a write back.
type scene struct {
	*jobtest.Bench
	reporter       *Reporter
	cached, stored *appsv1.DaemonSet
	progress       *release.Progress
	hold           pinconfig.Hold
	err            error
	writes, counts int
}

func (s *scene) UpdateStatus(_ context.Context, ds *appsv1.DaemonSet, _ metav1.UpdateOptions) (*appsv1.DaemonSet, error) {
	if s.writes++; s.err != nil {
		return nil, s.err
	}
	s.stored = ds.DeepCopy()
	s.stored.ResourceVersion = strconv.Itoa(1 + s.writes)
	return s.stored, nil
}

func (s *scene) Report(_ types.NamespacedName, p *release.Progress) { s.progress = p }
func (*scene) Troubles(time.Time) []plan.NodeStatus                 { return nil }
func (*scene) Progress(time.Time) release.Progress                  { return release.Progress{} }
func (*scene) Policy() apis.Policy                                  { return apis.Policy{Pods: wellknown.BestEffort} }
func (*scene) Findings() apis.Findings                              { return apis.Findings{} }

func (s *scene) Spec() plan.Spec {
	return plan.Spec{Policy: s.Policy(), ConfigHold: s.hold, History: &revision.History{Target: &revision.Revision{Hash: "v1"}}}
}

func run(t *testing.T, test func(*scene)) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		s := &scene{Bench: b, cached: jobtest.DaemonSet()}
		s.reporter = NewReporter(Config{Client: s, Fleet: s, Settings: s, Gate: s, Slots: NewSlots(), Inbox: b.Inbox, Bound: inbox.Within(time.Minute), Events: b.Events, Clock: b.Clock})
		test(s)
	})
}

// report reports an update of three nodes.
func (s *scene) report(done int) time.Time {
	defer s.Settle()
	return s.reporter.Report(s.cached, plan.Summary{Desired: 3, Updated: done, Available: done, Reason: wellknown.ReasonUpdating})
}

func TestOnlyTheFirstAndLastWriteOfAnUpdateArePrompt(t *testing.T) {
	run(t, func(s *scene) {
		s.report(0)
		s.Expect("when the routine write is due", s.In(statusInterval), s.report(1))
		s.Expect("writes at first", 1, s.writes)
		s.Clock.Step(statusInterval)
		s.report(2)
		s.report(3)
		s.Clock.Step(time.Hour)
		s.report(3)
		s.Expect("writes and available", []any{3, int32(3)}, []any{s.writes, s.stored.Status.NumberAvailable})
	})
}

func TestNewSettingsOvertakeOtherDaemonSetsOnlyIfAConditionChanges(t *testing.T) {
	run(t, func(s *scene) {
		s.report(0)
		s.reporter.config.Slots.ReserveN(s.Clock.Now(), routineStatusRate)
		s.progress = nil
		s.reporter.SettingsChanged()
		due := s.report(1)
		s.Expect("writes for new counts, and progress reported", []any{1, true}, []any{s.writes, s.progress != nil})
		s.Expect("when the counts are written", s.In(time.Second/routineStatusRate), due)

		s.hold.Reason = wellknown.ReasonConfigMissing
		s.reporter.SettingsChanged()
		s.report(1)
		s.Expect("writes for a new condition", 2, s.writes)
	})
}

func TestAFailedWriteIsRetriedAfterAPause(t *testing.T) {
	run(t, func(s *scene) {
		s.err = errors.New("away")
		s.report(3)
		s.err = nil
		s.Clock.SetTime(s.report(3))
		s.Expect("writes during the pause", 1, s.writes)
		s.report(3)
		s.Expect("observed generation", int64(1), s.stored.Status.ObservedGeneration)
	})
}

func TestAnObstacleAcknowledgesNoGenerationAndSaysThatBatonStandsDown(t *testing.T) {
	run(t, func(s *scene) {
		s.report(3)
		s.Expect("progress", &release.Progress{DaemonSet: s.cached.UID, LatestGeneration: 1}, s.progress)
		s.cached.Generation++
		s.Clock.Step(statusInterval)
		s.reporter.ReportObstacle(s.cached, Obstacle{Reason: wellknown.ReasonClaimRefused, Message: "no"}, nil)
		s.Settle()
		s.Expect("reason, generation and progress", []any{wellknown.ReasonClaimRefused, int64(1), &release.Progress{StandsDown: "no"}},
			[]any{conditions.ReasonOf(s.stored, wellknown.ConditionBlocked), s.stored.Status.ObservedGeneration, s.progress})

		s.report(3)
		s.Expect("reason afterwards", wellknown.ReasonAsExpected, conditions.ReasonOf(s.stored, wellknown.ConditionBlocked))
	})
}

func TestTheCountsStayTrueWhileBatonServesBehindAnObstacle(t *testing.T) {
	run(t, func(s *scene) {
		for nodes := range 3 {
			s.reporter.ReportObstacle(s.cached, Obstacle{Reason: wellknown.ReasonRevisionRefused}, &plan.Summary{Desired: nodes})
			s.Settle()
			s.Expect("desired and observed", []any{int32(nodes), int64(0)}, []any{s.stored.Status.DesiredNumberScheduled, s.stored.Status.ObservedGeneration})
			s.Clock.Step(statusInterval)
		}
	})
}

package history

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// scene is a Keeper, and all that it talks to.
type scene struct {
	*jobtest.Bench
	keeper  *Keeper
	ds      watches.DaemonSet
	stable  *revision.Revision
	summary plan.Summary
	sound   bool
	err     error
	calls   []string
}

func (s *scene) call(name string) error {
	s.calls = append(s.calls, name)
	return s.err
}

func (s *scene) Sync(_ context.Context, ds *appsv1.DaemonSet, _ *podtemplate.Template, _ []*appsv1.ControllerRevision) (*revision.History, error) {
	return &revision.History{Target: &revision.Revision{Hash: release.Hash(fmt.Sprint("v", ds.Generation))}, Stable: s.stable}, s.call("sync")
}

func (s *scene) MarkStable(context.Context, *revision.History) error { return s.call("mark") }

func (s *scene) Prune(context.Context, *appsv1.DaemonSet, *revision.History, sets.Set[string]) error {
	return s.call("prune")
}

func (*scene) RevisionsIn(string) []*appsv1.ControllerRevision { return nil }
func (s *scene) Summary(time.Time) plan.Summary                { return s.summary }
func (s *scene) TargetIsSound() bool                           { return s.sound }
func (*scene) HashesInUse() sets.Set[string]                   { return nil }

func run(t *testing.T, test func(*scene)) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		s := &scene{Bench: b, ds: watches.DaemonSet{DaemonSet: jobtest.DaemonSet()}, summary: plan.Summary{Idle: true}}
		s.keeper = NewKeeper(Config{Store: s, Objects: s, Fleet: s, Events: b.Events, Clock: b.Clock})
		test(s)
	})
}

func (s *scene) editTemplate() {
	s.ds.DaemonSet = s.ds.DeepCopy()
	s.ds.Generation++
	s.ds.Annotations[appsv1.DeprecatedTemplateGeneration] = strconv.FormatInt(s.ds.Generation, 10)
}

func (s *scene) record() (State, time.Time) {
	s.Helper()
	state, next, err := s.keeper.Record(s.Context(), s.ds)
	if err != nil {
		s.Fatal(err)
	}
	return state, next
}

func (s *scene) tidy() time.Time {
	s.Helper()
	next, err := s.keeper.Tidy(s.Context(), s.ds.DaemonSet, s.summary, s.Clock.Now())
	if err != nil && !errors.Is(err, s.err) {
		s.Fatal(err)
	}
	return next
}

func (s *scene) expectCalls(want ...string) {
	s.Helper()
	s.Expect("calls", want, s.calls)
	s.calls = nil
}

func TestARefusedRevisionLeavesTheLastHistoryAndIsRetried(t *testing.T) {
	run(t, func(s *scene) {
		s.record()
		s.record()
		s.expectCalls("sync")

		s.err = errors.New("refused")
		s.editTemplate()
		s.record()
		state, next := s.record()
		s.Expect("target, unrecorded and retry", []any{release.Hash("v1"), true, s.In(retryDelay)}, []any{state.History.Target.Hash, state.Unrecorded, next})
		s.expectCalls("sync")
		s.ExpectEvents("FailedCreate")

		s.err = nil
		s.Clock.SetTime(next)
		state, _ = s.record()
		s.Expect("target and unrecorded", []any{release.Hash("v2"), false}, []any{state.History.Target.Hash, state.Unrecorded})
	})
}

func TestEachChoreIsDoneOnceForAHistory(t *testing.T) {
	run(t, func(s *scene) {
		s.record()
		s.summary.Outdated = 1
		s.Expect("when to prune", s.In(pruneDelay), s.tidy())
		s.expectCalls("sync")
		s.Clock.Step(pruneDelay)
		s.tidy()
		s.tidy()
		s.expectCalls("prune")

		s.summary.Outdated, s.sound = 0, true
		for range 4 {
			s.tidy()
		}
		s.expectCalls("mark", "prune")
	})
}

func TestNodesWaitForAStableMarkOnlyUntilItsWriteFails(t *testing.T) {
	run(t, func(s *scene) {
		s.stable, s.sound = &revision.Revision{Hash: "v0"}, true
		s.record()
		s.Expect("waiting before the write", true, s.keeper.AwaitsStableMark(s.Clock.Now()))
		s.err = errors.New("refused")
		s.tidy()
		s.Expect("when to retry", s.In(retryDelay), s.tidy())
		s.Expect("waiting after it", false, s.keeper.AwaitsStableMark(s.Clock.Now()))
		s.expectCalls("sync", "mark")
	})
}

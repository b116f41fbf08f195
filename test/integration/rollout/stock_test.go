package rollout

import (
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func besideStock(t *testing.T) *cluster.Cluster {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Stock: true})
	s := scenario.New(t, c, 0)
	s.Must(scenario.InstallCRD(t.Context(), c))
	s.Must(scenario.InstallClaimPolicy(t.Context(), c))
	s.StartManager("--manage=annotated")
	return c
}

func managed(ds *build.DaemonSetBuilder) { ds.Managed() }

func TestTakingOverInMidReleaseKeepsWhatTheFleetServes(t *testing.T) {
	c := besideStock(t)

	t.Run("after a spell under the stock controller", func(t *testing.T) {
		s := scenario.Parallel(t, c, 3)
		s.InstallStaged(oneCanary, managed)
		s.Annotate(wellknown.AnnotationManaged, "")
		s.RollTo(v2)
		s.RollTo(v3)
		s.Edit(func(ds *build.DaemonSetBuilder) { ds.Managed().Image("agent:v4") })
		s.WaitReason(agent, wellknown.ReasonTakingOver)
		s.AddNode()
		s.WaitCensus(scenario.Census{"v3": 4})
		s.WaitHeldAt(1)
		s.WaitStill(scenario.Census{"v3": 3, "v4": 1})
	})

	t.Run("one apply opts in and changes the image", func(t *testing.T) {
		s := scenario.Parallel(t, c, 3)
		s.CreateServices()
		s.Create(s.DaemonSet(agent))
		s.WaitRolledOut(agent)
		traffic := s.RecordTraffic()
		s.Must(s.ApplyRollout(blueGreen))
		s.Edit(func(ds *build.DaemonSetBuilder) { ds.Managed().Image(v2) })
		s.WaitPhase(v1alpha1.PhaseHeld, "held until promoted")
		s.Ask(v1alpha1.ActionAbort)
		s.WaitStill(scenario.Census{"v1": 3})
		s.WaitServicesRestored()
		traffic(v1)
	})
}

func TestLosingTheClaimsPolicyInAPreviewFreesTheServices(t *testing.T) {
	c := besideStock(t)
	s := scenario.New(t, c, 2)
	s.InstallStaged(blueGreen, managed)
	s.SetImage(v2)
	s.WaitPhase(v1alpha1.PhaseHeld, "held until promoted")
	s.Kubectl("delete", "validatingadmissionpolicybinding", "--all")
	s.WaitPhase(v1alpha1.PhaseInvalid, "has had to leave")
	s.WaitServicesRestored()
}

func TestAReleaseWhoseRevisionsAreLostForGoodRestartsOnlyItsCanary(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	s := scenario.New(t, c, 3)
	s.Must(scenario.InstallCRD(t.Context(), c))
	m := s.StartManager()
	s.InstallStaged(oneCanary)

	s.StandsStill(func() {
		m.KilledDuring(func() {
			deleteRevisions(s)
			s.Edit(func(ds *build.DaemonSetBuilder) { ds.NodeSelector("mistyped", "true") })
		})
		s.WaitPhase(v1alpha1.PhaseHeld, "no live node")
	})
	s.Edit(func(ds *build.DaemonSetBuilder) {
		ds.Image(v2).Pod(func(spec *corev1.PodSpec) { delete(spec.NodeSelector, "mistyped") })
	})
	s.WaitHeldAt(1)
	s.WaitStill(scenario.Census{"v1": 2, "v2": 1})
	scenario.Expect(t, "pods deleted", 1, s.Watch.Figures().Deletes)
}

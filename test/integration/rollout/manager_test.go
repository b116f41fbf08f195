package rollout

import (
	"slices"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/baton-k8s/baton/internal/request"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestKillsLoseNoProgressAndSkipNoPause(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	canary, doubled := scenario.New(t, c, 5), scenario.New(t, c, 2)
	m := canary.StartManager()
	canary.Must(scenario.InstallCRD(t.Context(), c))
	canary.InstallStaged("canary: {steps: [{nodes: 1, pause: {}}, {nodes: 2, pause: {duration: 1h}}, {nodes: 3, pause: {}}]}")
	doubled.InstallStaged(slowBlueGreen)
	traffic := doubled.RecordTraffic()
	promote := func() { canary.Ask(v1alpha1.ActionPromote) }

	m.KilledDuring(func() { canary.SetImage(v2); doubled.SetImage(v2) })
	canary.WaitHeldAt(1)
	doubled.WaitPhase(v1alpha1.PhaseHeld, "preview")
	first := canary.NodesWith(v2)[0]

	m.KilledDuring(promote, func() { doubled.Ask(v1alpha1.ActionPromote) })
	since := canary.WaitHeldAt(2).ReachedAt
	doubled.WaitPhase(v1alpha1.PhaseProgressing, "has switched")

	// A new node shows that the next manager is at work.
	m.KilledDuring(func() { canary.AddNode() })
	canary.WaitStill(scenario.Census{"v1": 4, "v2": 2})
	doubled.WaitCensus(scenario.Census{"v1 v2": 2})
	if got := canary.WaitHeldAt(2).ReachedAt; !got.Equal(since) || !slices.Contains(canary.NodesWith(v2), first) {
		t.Errorf("the pause runs from %s, not %s, or %s is no longer among the canaries %v", got, since, first, canary.NodesWith(v2))
	}
	canary.ExpectReached(v2, 2)

	// These kills fall at different points between a request and its pods.
	promote()
	for _, life := range []time.Duration{20 * time.Millisecond, 300 * time.Millisecond, 600 * time.Millisecond} {
		time.Sleep(life)
		m.KilledDuring()
	}
	canary.WaitHeldAt(3)
	canary.ExpectReached(v2, 3)

	m.KilledDuring(doubled.DeleteRollout, func() {
		canary.Ask(v1alpha1.ActionAbort)
		if request.Send(t.Context(), canary.Rollouts(), agent, request.For(canary.RolloutStatus().Release, v1alpha1.ActionPromoteFull)) == nil {
			t.Error("a promotion replaced an abort that no manager had read")
		}
	})
	canary.WaitAborted(v1alpha1.AbortRequested)
	doubled.WaitServicesRestored()
	doubled.WaitCensus(scenario.Census{"v2": 2})
	traffic()

	m.KilledDuring(func() { canary.AddNode() })
	canary.WaitCensus(scenario.Census{"v1": 7})
	canary.ExpectReached(v2, 3)
	canary.Ask(v1alpha1.ActionRetry)
	canary.WaitHeldAt(1)
	canary.Ask(v1alpha1.ActionPromoteFull)
	m.KilledDuring()
	canary.WaitComplete()
	canary.ExpectBudgetKept(wellknown.BestEffort, 2)
}

func TestCRDComesAndGoes(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{})
	s := scenario.New(t, c, 3)
	m := s.StartManager()
	s.Create(s.DaemonSet(agent))
	s.WaitRolledOut(agent)
	s.SetImage(v2)
	s.WaitRolledOut(agent)

	s.Must(scenario.InstallCRD(t.Context(), c))
	s.Must(s.ApplyRollout(oneCanary))
	s.SetImage(v3)
	s.WaitHeldAt(1)
	s.ExpectReached(v3, 1)

	s.Kubectl("delete", "--filename", crds)
	s.WaitCensus(scenario.Census{"v3": 3})

	s.Must(m.Stop())
	s.Must(scenario.InstallCRD(t.Context(), c))
	s.Must(s.ApplyRollout(oneCanary))
	s.WaitVerdict(kstatus.InProgressStatus, scenario.DaemonRollouts)
}

func TestBesideTheStockController(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Stock: true})
	s, stock := scenario.New(t, c, 0), scenario.New(t, c, 0)
	s.Must(scenario.InstallCRD(t.Context(), c))
	s.Must(scenario.InstallClaimPolicy(t.Context(), c))
	s.StartManager("--manage=annotated")

	stock.Create(stock.DaemonSet(agent))
	stock.Must(stock.ApplyRollout(oneCanary))
	stock.WaitPhase(v1alpha1.PhaseInvalid, "does not manage")
	stock.WaitVerdict(kstatus.FailedStatus, scenario.DaemonRollouts)

	s.AddNodes(3)
	s.InstallStaged(oneCanary, func(ds *build.DaemonSetBuilder) { ds.Managed() })
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.AddNode()
	s.WaitStill(scenario.Census{"v1": 3, "v2": 1})
	s.Ask(v1alpha1.ActionAbort)
	s.WaitStill(scenario.Census{"v1": 4})
	s.ExpectReached(v2, 1)

	s.Annotate(wellknown.AnnotationManaged, "")
	s.WaitPhase(v1alpha1.PhaseInvalid, "does not manage")
	s.WaitCensus(scenario.Census{"v2": 4})
}

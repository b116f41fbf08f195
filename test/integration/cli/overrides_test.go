package cli

import (
	"testing"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func installWithOverrides(s *scene) {
	ds := s.Agent()
	scenario.CPUForLarge("2")(ds)
	s.Install(ds)
}

func TestThePluginWaitsForARelabelledNode(t *testing.T) {
	s := underBaton(t, 2)
	installWithOverrides(s)
	s.start("pause agent").ends(0)
	// Nodes come by another watch, which could overtake the pause.
	s.FalsifyStatus()
	s.WaitStatusCorrected()
	s.SetSize("large", s.Nodes[0])
	s.start("status agent").ends(0, "Paused", "1 node", "overrides")
	s.start("nodes agent -l size=large").ends(0, "old", "Paused")
	wait := s.start("wait agent").says("Paused")
	s.start("resume agent").ends(0)
	wait.ends(0, "2 nodes updated and available")
	scenario.Expect(t, "the request", "2", s.PodOn(s.Nodes[0]).Spec.Containers[0].Resources.Requests.Cpu().String())

	s.start("hand-back agent").ends(0, "ignores baton.dev/overrides", "autoscaler")
}

func TestATakeOverReplacesOnlyThePodsThatLackTheirOverrides(t *testing.T) {
	s := underBaton(t, 2)
	s.RunBy = scenario.Stock
	s.SetSize("large", s.Nodes[0])
	installWithOverrides(s)
	s.WaitCPUs(scenario.Census{"v1/0": 2})
	s.start("wait agent").ends(0, "2 nodes updated and available")
	kept := s.PodOn(s.Nodes[1]).UID

	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Managed() })
	s.WaitCPUs(scenario.Census{"v1/0": 1, "v1/2": 1})
	s.start("wait agent").ends(0, "2 nodes updated and available")
	scenario.Expect(t, "the other node's pod", kept, s.PodOn(s.Nodes[1]).UID)
}

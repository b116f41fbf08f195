package beside

import (
	"errors"
	"testing"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// The names of these DaemonSets' claims are too long for a label value.
const (
	claimedNow     = "node-problem-detector"
	claimedEarlier = "node-problem-detector-for-gpu-pools"
)

func waitPolicyIsIncomplete(s *scenario.Scenario) {
	s.T.Helper()
	s.Eventually("the policy to go", func() error {
		return scenario.Diff(true, errors.Is(claim.PolicyInForce(s.T.Context(), s.Client, s.Namespace), claim.ErrNoPolicy))
	})
}

func TestTheStockControllerGetsPastTheClaimsThatAnUninstallLeaves(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{Stock: true}), 2)
	s.Must(scenario.InstallClaimPolicy(t.Context(), s.Cluster))
	manager := s.StartManager(annotated)
	s.Create(s.DaemonSet(claimedEarlier).Managed())
	s.WaitRolledOut(claimedEarlier)
	watch, earlier := s.Record(claimedEarlier), s.WaitClaim(claimedEarlier)

	// Claims used to be made without this label.
	manager.KilledDuring(func() { s.Kubectl("label", "controllerrevision", earlier.Name, scenario.HashLabel+"-") })
	s.Create(s.DaemonSet(claimedNow).Managed())
	s.WaitRolledOut(claimedNow)
	s.ExpectNewNodeServedBy(claimedEarlier, scenario.Baton)
	scenario.Expect(t, "the claim's UID", earlier.UID, s.WaitClaim(claimedEarlier).UID)

	manager.Kill()
	s.Kubectl("delete", "--filename="+policyFile)
	waitPolicyIsIncomplete(s)
	s.ExpectNewNodeServedBy(claimedEarlier, scenario.Stock)
	s.ExpectNewNodeServedBy(claimedNow, scenario.Stock)
	scenario.Expect(t, "deletes", 0, watch.Figures().Deletes)
}

func TestManagingAllBatonRemovesTheClaimsThatAreNoLongerWanted(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{}), 1)
	s.Must(scenario.InstallClaimPolicy(t.Context(), s.Cluster))
	manager := s.StartManager(annotated)
	for _, name := range []string{scenario.Agent, "opted-out"} {
		s.Create(s.DaemonSet(name).Managed())
		s.WaitRolledOut(name)
	}
	manager.Kill()
	s.Update("opted-out", func(ds *build.DaemonSetBuilder) { ds.Annotate(wellknown.AnnotationManaged, "") })
	manager.StartWith("--manage=all")
	s.WaitNoClaim("opted-out")
	s.Consistently("the claim that would still park a running stock controller", scenario.Quiet, func() error {
		claims, _ := s.History(scenario.Agent)
		return scenario.Diff(1, len(claims))
	})

	s.Kubectl("delete", "--filename="+policyFile)
	s.WaitNoClaim(scenario.Agent)
	s.ExpectNewNodeServedBy(scenario.Agent, scenario.Baton)
	scenario.Expect(t, "deletes", 0, s.Watch.Figures().Deletes)
}

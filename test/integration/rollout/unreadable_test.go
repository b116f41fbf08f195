package rollout

import (
	"testing"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// patchUnderLaxSchema stores what an earlier CRD admitted, and then puts today's back.
func patchUnderLaxSchema(s *scenario.Scenario, subresource, patch string) {
	s.T.Helper()
	send := func(flags ...string) error {
		_, err := s.Cluster.Kubectl(s.T.Context(), append([]string{
			"patch", "daemonrollout", scenario.Agent, "--namespace", s.Namespace, "--subresource=" + subresource, "--type=merge", "--patch", patch,
		}, flags...)...)
		return err
	}
	s.Kubectl("patch", "crd", "daemonrollouts.baton.dev", "--type=json", "--patch",
		`[{"op": "replace", "path": "/spec/versions/0/schema/openAPIV3Schema", "value": {"type": "object", "x-kubernetes-preserve-unknown-fields": true}}]`)
	s.Eventually("the lax schema", func() error { return send() })
	s.Kubectl("apply", "--server-side", "--force-conflicts", "--filename", crds)
	s.Eventually("today's schema", func() error {
		_, err := s.Cluster.Kubectl(s.T.Context(), "patch", "daemonrollout", scenario.Agent, "--namespace", s.Namespace,
			"--dry-run=server", "--type=merge", "--patch", `{"spec": {"abortOn": {"restarts": 0}}}`)
		return scenario.Diff(true, err != nil)
	})
}

func TestUnreadableRolloutHoldsOnlyItsOwnUpdates(t *testing.T) {
	for name, tc := range map[string]struct{ subresource, damage, cause, repair string }{
		"a number in the spec": {"", `{"spec": {"abortOn": {"restarts": 3000000000}}}`, "spec.abortOn.restarts", `{"spec": {"abortOn": {"restarts": 3}}}`},
		"a time in the status": {"status", `{"status": {"switchedAt": "2026-01-01T00:00:00Z"}}`, "2026-01-01T00:00:00Z", `{"status": {"switchedAt": null}}`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			c := cluster.New(t, cluster.Options{})
			broken, staged, plain := scenario.New(t, c, 3), scenario.New(t, c, 2), scenario.New(t, c, 2)
			broken.Must(scenario.InstallCRD(t.Context(), c))
			manager := broken.StartManager()
			broken.InstallStaged(oneCanary)
			staged.InstallStaged(oneCanary)
			plain.Install(plain.Agent())

			othersGoOn := func(image string) {
				plain.RollTo(image)
				staged.SetImage(image)
				staged.WaitHeldAt(1)
				staged.Ask(v1alpha1.ActionAbort)
				staged.WaitAborted(v1alpha1.AbortRequested)
			}
			patchUnderLaxSchema(broken, tc.subresource, tc.damage)
			broken.SetImage(scenario.V2)
			othersGoOn(scenario.V2)
			broken.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonHeld, "cannot be read", tc.cause)
			broken.WaitVerdict(kstatus.FailedStatus, scenario.DaemonRollouts)
			broken.Must(scenario.Contains(broken.Kubectl("get", "daemonrollouts", "--output=wide"), "Invalid", tc.cause))

			manager.Restart(func() { broken.AddNode() })
			othersGoOn(scenario.V3)
			broken.WaitCensus(scenario.Census{"v1": 4})
			broken.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonHeld, tc.cause)
			broken.ExpectReached(scenario.V2, 0)

			broken.Kubectl("patch", "daemonrollout", scenario.Agent, "--subresource="+tc.subresource, "--type=merge", "--patch", tc.repair)
			broken.WaitHeldAt(1)
			broken.WaitCensus(scenario.Census{"v1": 3, "v2": 1})
		})
	}
}

func TestUnreadableRolloutKeepsItsPinsUntilDeleted(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{}), 2)
	s.Must(scenario.InstallCRD(t.Context(), s.Cluster))
	s.StartManager()
	s.InstallStaged(blueGreen)
	s.SetImage(scenario.V2)
	status := s.WaitPhase(v1alpha1.PhaseHeld, "preview")

	patchUnderLaxSchema(s, "", `{"spec": {"abortOn": {"restarts": 3000000000}}}`)
	s.WaitVerdict(kstatus.FailedStatus, scenario.DaemonRollouts)
	s.WaitStill(scenario.Census{"v1 v2": 2})
	scenario.Expect(t, "the active Service's revision", status.StableRevision, s.Service(scenario.ActiveService).Spec.Selector[scenario.HashLabel])

	s.DeleteRollout()
	s.WaitServicesRestored()
	s.WaitFinished(scenario.V2)
}

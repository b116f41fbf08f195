package beside

import (
	"fmt"
	"net"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/faultproxy"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// breakWebhook puts a fail-closed webhook that is down before the namespace's
// writes to apps/*, until lift is called.
func breakWebhook(s *scenario.Scenario) (lift func()) {
	s.T.Helper()
	listener, err := new(net.ListenConfig).Listen(s.T.Context(), "tcp", "127.0.0.1:0")
	s.Must(err)
	s.T.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	s.Must(s.Apply(s.T.Context(), fmt.Sprintf(`
apiVersion: admissionregistration.k8s.io/v1
kind: MutatingWebhookConfiguration
metadata: {name: %[1]s}
webhooks:
- name: down.example.com
  clientConfig: {url: "https://%[2]s/"}
  namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: %[1]s}}
  rules: [{apiGroups: [apps], apiVersions: [v1], resources: ["*"], operations: ["*"]}]
  failurePolicy: Fail
  sideEffects: None
  admissionReviewVersions: [v1]
`, s.Namespace, listener.Addr())))
	s.Eventually("the webhook to fail", func() error {
		return scenario.Contains(fmt.Sprint(claim.PolicyInForce(s.T.Context(), s.Client, s.Namespace)), "down.example.com")
	})
	return func() { s.Kubectl("delete", "mutatingwebhookconfiguration", s.Namespace) }
}

func expectServedAndCounted(s *scenario.Scenario) {
	s.T.Helper()
	s.ExpectNewNodeServedBy(scenario.Agent, scenario.Baton)
	s.WaitStatus(scenario.Agent, "true counts", func(status appsv1.DaemonSetStatus) bool {
		return int(status.DesiredNumberScheduled) == len(s.Nodes) && int(status.NumberAvailable) == len(s.Nodes)
	})
}

func TestAClaimedDaemonSetIsServedWhateverElseFails(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Stock: true})
	if err := scenario.InstallClaimPolicy(t.Context(), c); err != nil {
		t.Fatal(err)
	}
	install := func(t *testing.T) (*scenario.Scenario, *scenario.OwnManager) {
		s := scenario.Parallel(t, c, 2)
		s.RunBy = scenario.BatonBesideStock
		m := s.StartOwnManager()
		m.Kill()
		m.StartWith(annotated)
		s.Create(s.Agent())
		s.WaitFinished(scenario.V1)
		s.WaitClaim(scenario.Agent)
		return s, m
	}

	t.Run("a webhook is down", func(t *testing.T) {
		s, m := install(t)
		dryRuns := m.Inject(faultproxy.Rule{Verbs: []string{"create"}, Resource: "controllerrevisions", Fault: faultproxy.Pass})
		breakWebhook(s)
		s.WaitAtLeast("dry runs", dryRuns.Hits()+1, dryRuns.Hits)
		expectServedAndCounted(s)
		m.KilledDuring()
		expectServedAndCounted(s)
	})

	t.Run("the dry runs hang", func(t *testing.T) {
		s, m := install(t)
		m.Inject(faultproxy.Rule{Verbs: []string{"create"}, Resource: "controllerrevisions", Fault: faultproxy.Hold(nil)})
		m.KilledDuring()
		expectServedAndCounted(s)
	})

	t.Run("the claim has to go and cannot", func(t *testing.T) {
		s, m := install(t)
		m.Kill()
		s.Create(s.DaemonSet(scenario.Agent).With(func(ds *appsv1.DaemonSet) { ds.Name, ds.Labels = "overlapping", s.Agent().Object().Labels }))
		lift := breakWebhook(s)
		m.Start()
		s.Must(scenario.Contains(s.WaitReason(scenario.Agent, wellknown.ReasonClaimRefused), "overlapping"))
		expectServedAndCounted(s)
		lift()
		s.WaitNoClaim(scenario.Agent)
	})

	t.Run("a lost claim cannot be made again, and the status says so", func(t *testing.T) {
		s, m := install(t)
		m.Kill()
		s.Kubectl("delete", "controllerrevision", s.WaitClaim(scenario.Agent).Name)
		lift := breakWebhook(s)
		m.Start()
		if message := s.WaitReason(scenario.Agent, wellknown.ReasonClaimRefused); !strings.Contains(message, "down.example.com") {
			t.Errorf("the message does not name the cause: %s", message)
		}
		s.ExpectNewNodeServedBy(scenario.Agent, scenario.Stock)
		lift()
		s.WaitClaim(scenario.Agent)
	})
}

func TestAClaimThatStandsNeedsOnlyTheRuleAgainstItsAdoption(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{Stock: true}), 1)
	s.Must(scenario.InstallClaimPolicy(t.Context(), s.Cluster))
	manager := s.StartManager(annotated)
	s.Create(s.Agent().Managed())
	s.WaitFinished(scenario.V1)

	manager.KilledDuring(func() {
		s.Kubectl("patch", "validatingadmissionpolicy", "baton-claim", "--type=json", `--patch=[{"op":"remove","path":"/spec/validations/1"}]`)
		waitPolicyIsIncomplete(s)
	})
	expectServedAndCounted(s)
}

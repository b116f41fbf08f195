package rollout

import (
	"net/http"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/faultproxy"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestOnlyAServiceErrorThatLastsStallsARelease(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{}), 2)
	s.Must(scenario.InstallCRD(t.Context(), s.Cluster))
	manager := s.StartOwnManager()
	s.InstallStaged(blueGreen)
	statuses, err := s.Rollouts().Watch(t.Context(), metav1.ListOptions{})
	s.Must(err)
	defer statuses.Stop()
	failWrites := func(fault faultproxy.Fault, every int) *faultproxy.Injection {
		return manager.Inject(faultproxy.Rule{Verbs: []string{"patch"}, Resource: "services", Every: every, Fault: fault})
	}

	const onlyTheFirst = 1000
	refusal := failWrites(faultproxy.Refuse(http.StatusForbidden), onlyTheFirst)
	s.SetImage(scenario.V2)
	s.WaitPhase(v1alpha1.PhaseHeld, "preview")
	scenario.Expect(t, "refused writes", 1, refusal.Hits())

	blip := failWrites(faultproxy.Refuse(http.StatusServiceUnavailable), 0)
	s.Ask(v1alpha1.ActionPromote)
	// With the backoff these take 5 s, which is longer than a refusal may last.
	s.WaitAtLeast("failed writes", 10, blip.Hits)
	blip.Lift()
	s.WaitComplete()
	final := s.RolloutStatus()
	for event := range statuses.ResultChan() {
		rollout, ok := event.Object.(*v1alpha1.DaemonRollout)
		if !ok || rollout.Status.Phase == v1alpha1.PhaseInvalid {
			t.Fatalf("errors that passed led to %+v", event.Object)
		}
		if rollout.Status.Phase == final.Phase && rollout.Status.Revision == final.Revision {
			break
		}
	}

	outage := failWrites(faultproxy.Refuse(http.StatusServiceUnavailable), 0)
	s.SetImage(scenario.V3)
	s.Eventually("the outage in status", func() error {
		status := s.RolloutStatus()
		return scenario.Contains(string(status.Phase)+" "+status.Message, "Invalid", "changing the selector of Service")
	})
	s.ExpectReached(scenario.V3, 0)
	outage.Lift()
	s.WaitPhase(v1alpha1.PhaseHeld, "preview")
}

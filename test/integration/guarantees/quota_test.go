package guarantees

import (
	"fmt"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/faultproxy"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// setQuota limits the number of pods, and waits until the limit is enforced.
func setQuota(s *scenario.Scenario, pods string) {
	s.T.Helper()
	quotas := s.Client.CoreV1().ResourceQuotas(s.Namespace)
	manifest := `{"apiVersion":"v1","kind":"ResourceQuota","metadata":{"name":"limit"},"spec":{"hard":{"pods":"` + pods + `"}}}`
	_, err := quotas.Patch(s.T.Context(), "limit", types.ApplyPatchType, []byte(manifest), metav1.PatchOptions{FieldManager: "test"})
	s.Must(err)
	s.Eventually("the quota to be in force", func() error {
		quota, err := quotas.Get(s.T.Context(), "limit", metav1.GetOptions{})
		if err == nil && !quota.Status.Hard[corev1.ResourcePods].Equal(resource.MustParse(pods)) {
			return fmt.Errorf("its status is %+v", quota.Status)
		}
		return err
	})
}

func TestExhaustedQuotaStopsAnUpdateUntilItIsRaised(t *testing.T) {
	underEachPolicy(t, 4, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		m := s.StartOwnManager()
		s.Install(s.Agent().Policy(policy).MaxUnavailable("2"))
		setQuota(s, "1")
		creates, began := m.Inject(podCreates(faultproxy.Pass)), time.Now()
		s.Release(v2, scenario.Normal)
		s.WaitBlocked("RequestRejected", "exceeded quota")
		s.WaitEvent(agent, string(wellknown.EventFailedCreate))
		if policy == wellknown.AtMostOne {
			s.WaitStill(scenario.Census{"v1": 2, "": 2})
		} else {
			s.WaitStill(scenario.Census{"v1": 4})
		}
		if sent, most := creates.Hits(), 10+int(time.Since(began).Seconds()); sent > most {
			s.T.Errorf("%d creates were sent against the quota, want at most %d", sent, most)
		}

		setQuota(s, "100")
		s.WaitFinished(v2)
		s.WaitUnblocked()
		s.ExpectBudgetKept(policy, 2)
	})
}

func TestAnUpdateFreesNoQuotaWhileNewNodesWaitForIt(t *testing.T) {
	t.Parallel()
	for _, policy := range []wellknown.PodPolicy{wellknown.BestEffort, wellknown.AtMostOne} {
		t.Run(string(policy), func(t *testing.T) {
			s := scenario.Parallel(t, shared, 12)
			s.Install(s.Agent().Policy(policy).MaxUnavailable("6"))
			setQuota(s, "12")
			serving := s.Nodes
			s.AddNodes(3)
			s.WaitBlocked("RequestRejected", "exceeded quota")
			s.Release(v2, scenario.Normal)
			s.WaitStill(scenario.Census{"v1": 12, "": 3})
			s.WaitServing(v1, serving...)

			setQuota(s, "100")
			s.WaitFinished(v2)
		})
	}
}

package manager

import (
	"errors"
	"fmt"
	"net/http"
	"strings"
	"syscall"
	"testing"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	leaseName = "baton-controller-manager"
	lostLease = "Lost the lease"
)

var (
	withoutScheduler = cluster.Options{Kubelets: kubelet.Options{Bind: true}}
	// Under this lease nothing happens within a test's patience because time ran out.
	endlessLease = []string{"--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m", "--leader-elect-retry-period=200ms"}
	shortLease   = []string{"--leader-elect-lease-duration=5s", "--leader-elect-renew-deadline=4s", "--leader-elect-retry-period=200ms"}
)

func (r *replica) waitLeading(t *testing.T, s *scenario.Scenario) {
	t.Helper()
	s.Eventually("the replica to lead", func() error { return r.reports(t.Context(), leading) })
}

func setHolder(t *testing.T, s *scenario.Scenario, holder string) {
	t.Helper()
	patch := fmt.Sprintf(`{"spec":{"holderIdentity":%q,"leaseDurationSeconds":3600}}`, holder)
	_, err := s.Client.CoordinationV1().Leases(metav1.NamespaceSystem).Patch(t.Context(), leaseName, types.MergePatchType, []byte(patch), metav1.PatchOptions{})
	s.Must(err)
}

func TestOnlyTheLeaderActs(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, withoutScheduler)
	s := scenario.New(t, c, 0)
	first := startReplica(t, c, endlessLease...)
	first.waitLeading(t, s)
	second := startReplica(t, c, endlessLease...)
	s.AddNodes(3)
	s.Install(s.Agent())
	watch := s.Record("agent")
	s.Must(second.omits(t.Context(), `daemonset="agent"`))

	t.Log("A leader that is told to stop hands over without waiting for its Lease to run out.")
	s.Must(first.Stop())
	s.WaitNode(s.AddNode(), "v1")

	t.Log("A leader that finds another holder stops without waiting for its renew deadline.")
	setHolder(t, s, "somebody-else")
	s.Eventually("the replica to step down", func() error {
		return errors.Join(scenario.Contains(second.Log(), lostLease), second.omits(t.Context(), leading), second.omits(t.Context(), `daemonset="agent"`))
	})
	node := s.AddNode()
	s.Consistently("no pod without a leader", 2*time.Second, func() error {
		if len(s.PodsOn("agent", node)) > 0 {
			return errors.New("a replica without the Lease made one")
		}
		return second.checkHealth(t)
	})

	t.Log("It leads again when the Lease is free.")
	setHolder(t, s, "")
	s.WaitNode(node, "v1")
	s.Must(second.Stop())

	t.Log("A leader that was frozen past its Lease writes nothing when it wakes.")
	frozen := startReplica(t, c, shortLease...)
	frozen.waitLeading(t, s)
	s.WaitNode(s.AddNode(), "v1")
	s.WaitRolledOut("agent")
	frozen.Signal(syscall.SIGSTOP)
	successor := startReplica(t, c, endlessLease...)
	successor.waitLeading(t, s)
	successor.Kill()
	node = s.AddNode()
	losses := strings.Count(frozen.Log(), lostLease)
	frozen.Signal(syscall.SIGCONT)
	s.Eventually("the frozen replica to step down", func() error {
		if strings.Count(frozen.Log(), lostLease) == losses {
			return errors.New("it has not")
		}
		return frozen.omits(t.Context(), `daemonset="agent"`)
	})
	if len(s.PodsOn("agent", node)) > 0 {
		t.Error("the frozen replica made a pod after another had taken the Lease")
	}

	if got := watch.Figures(); got.MostDoubled > 0 || len(got.Uncovered) > 0 {
		t.Errorf("the changes of leader disturbed pods: %+v", got)
	}
}

func TestAnAbsentAPIServerIsWaitedFor(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, withoutScheduler)
	s := scenario.New(t, c, 0)
	r := startReplica(t, c, shortLease...)
	s.AddNode()
	s.Install(s.Agent())

	c.KillAPIServer()
	s.Eventually("the Lease to be lost", func() error { return scenario.Contains(r.Log(), lostLease) })
	s.Must(r.checkHealth(t))
	_, err := call{port: r.port, path: "/metrics", token: "unchecked"}.expect(t.Context(), http.StatusServiceUnavailable)
	s.Must(err)

	t.Log("Meanwhile a manager starts and stops cleanly, with leader election and without.")
	for _, flag := range []string{"--leader-elect=true", "--leader-elect=false"} {
		other := startReplica(t, c, flag)
		s.Consistently("the manager to wait", time.Second, func() error { return other.checkHealth(t) })
		s.Must(other.Stop())
	}

	s.Must(c.RestartAPIServer(t.Context()))
	s.WaitNode(s.AddNode(), "v1")
	s.Must(r.Stop())
}

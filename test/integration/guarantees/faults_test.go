package guarantees

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"
	"time"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/faultproxy"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

var writes = []string{"create", "delete", "patch", "update"}

func late(resource string, by time.Duration) faultproxy.Rule {
	return faultproxy.Rule{Verbs: []string{"watch"}, Resource: resource, Fault: faultproxy.Lag(by)}
}

func podCreates(fault faultproxy.Fault) faultproxy.Rule {
	return faultproxy.Rule{Verbs: []string{"create"}, Resource: "pods", Fault: fault}
}

// twoManagers starts managers that both act, each on a late picture of the pods,
// and returns once both run the DaemonSet, which has no nodes yet.
func twoManagers(s *scenario.Scenario, ds func() *builder, second ...faultproxy.Rule) (creates [2]*faultproxy.Injection) {
	s.T.Helper()
	var watches [2]*faultproxy.Injection
	for i, rules := range [][]faultproxy.Rule{nil, second} {
		m := s.StartOwnManager(rules...)
		watches[i] = m.Inject(late("pods", time.Second))
		// Without this, one manager's fresh read would mostly see the other's pod.
		m.Inject(faultproxy.Rule{Verbs: []string{"list", "get", "patch"}, Resource: "pods", Fault: faultproxy.Lag(300 * time.Millisecond)})
		creates[i] = m.Inject(podCreates(faultproxy.Pass))
	}
	s.Create(ds())
	for _, watch := range watches {
		s.WaitAtLeast("pod watches", 1, watch.Hits)
	}
	time.Sleep(2 * time.Second) // Lets the late first lists arrive.
	return creates
}

// This is the control for the next test: the same faults do double pods when
// nothing is promised.
func TestTwoManagersDoublePodsWithoutAPolicyAndThenAgree(t *testing.T) {
	s := scenario.Parallel(t, shared, 0)
	twoManagers(s, s.Agent)
	s.AddNodes(5)
	s.WaitAtLeast("pods on one node", 2, func() int { return s.Watch.Figures().MostPods })
	s.WaitFinished(v1)
}

func TestTwoManagersWithLatePodWatches(t *testing.T) {
	underEachPolicy(t, 0, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		creates := twoManagers(s, func() *builder { return s.Agent().Policy(policy).MaxUnavailable("50%").Behave(scenario.SlowToStop) })
		s.AddNodes(20)
		s.WaitFinished(v1)
		s.Release(v2, scenario.Normal)
		s.WaitFinished(v2)
		if creates[0].Hits() == 0 || creates[1].Hits() == 0 {
			s.T.Errorf("the managers sent %d and %d creates, so they did not race", creates[0].Hits(), creates[1].Hits())
		}
		if policy == wellknown.AtLeastOne {
			scenario.Expect(s.T, "uncovered nodes", nil, s.Watch.Figures().Uncovered)
		}
	})
}

// For a while each manager wants the pod that the other would remove.
func TestTwoManagersThatDisagreeOnTheTemplate(t *testing.T) {
	underEachPolicy(t, 0, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		twoManagers(s, func() *builder { return s.Agent().Policy(policy).MaxUnavailable("100%") }, late("daemonsets", 4*time.Second))
		s.AddNodes(4)
		s.WaitFinished(v1)
		before := s.Watch.Figures().Creates
		s.Release(v2, scenario.Normal)
		s.WaitCreates(before + len(s.Nodes))
		s.Release(v1, scenario.Normal)
		time.Sleep(5 * time.Second) // Lets the late manager act on both edits.
		s.Release(v3, scenario.Normal)
		s.WaitFinished(v3)
	})
}

func TestKilledManagerResumesAnUpdate(t *testing.T) {
	underEachPolicy(t, 6, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		m := s.StartOwnManager()
		s.Install(s.Agent().Policy(policy).MaxUnavailable("2").Behave(scenario.SlowToStop))
		m.Kill()
		s.Release(v2, kubelet.Behavior{Start: time.Second})
		// Each kill falls between a write and its reply.
		for _, verb := range []string{"create", "delete", "create"} {
			var written, ended atomic.Int32
			unanswered := m.Inject(faultproxy.Rule{Verbs: []string{verb}, Resource: "pods", Fault: func(next http.Handler) http.Handler {
				return faultproxy.Afterwards(faultproxy.Hold(nil))(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					// The last request of the manager before may still get here, and is then broken off.
					defer ended.Add(1)
					next.ServeHTTP(w, r)
					written.Add(1)
				}))
			}})
			m.Start()
			s.Eventually("a manager to "+verb+" a pod", func() error {
				if done, over, sent := written.Load(), int(ended.Load()), unanswered.Hits(); done == 0 || over < sent {
					return fmt.Errorf("of %d requests, %d have ended and %d are carried out", sent, over, done)
				}
				return nil
			})
			m.Kill()
			unanswered.Lift()
		}
		m.Start()
		s.WaitFinished(v2)
		s.ExpectBudgetKept(policy, 2)
		scenario.Expect(s.T, "pods created", 12, s.Watch.Figures().Creates)
	})
}

func TestFailingRequestsCostNeitherPromiseNorBudgetNorAnExtraPod(t *testing.T) {
	t.Parallel()
	lost := faultproxy.Afterwards(faultproxy.HangUp)
	for name, rules := range map[string][]faultproxy.Rule{
		"replies to creates are lost": {podCreates(lost), late("pods", 500*time.Millisecond)},
		"writes succeed and report a timeout": {
			{Verbs: writes, Every: 2, Fault: faultproxy.Afterwards(faultproxy.Refuse(http.StatusGatewayTimeout))},
		},
		"half of all writes fail": {
			{Verbs: writes, Resource: "pods", Every: 3, AtRandom: true, Fault: faultproxy.Refuse(http.StatusTooManyRequests)},
			{Verbs: writes, Resource: "pods", Every: 4, AtRandom: true, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
			{Verbs: []string{"delete"}, Resource: "pods", Every: 2, AtRandom: true, Fault: faultproxy.RetryAfter(http.StatusTooManyRequests)},
			{Verbs: []string{"get", "list", "watch"}, Resource: "pods", Every: 11, AtRandom: true, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
		},
		"429 and 500": {
			// A period shared by several steps could fail one of them in every retry.
			{Verbs: []string{"create"}, Resource: "pods", Every: 3, Fault: faultproxy.Refuse(http.StatusTooManyRequests)},
			{Verbs: []string{"create"}, Resource: "pods", Every: 4, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
			{Verbs: []string{"delete"}, Resource: "pods", Every: 3, Fault: faultproxy.RetryAfter(http.StatusTooManyRequests)},
			{Verbs: []string{"delete"}, Resource: "pods", Every: 5, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
			{Verbs: []string{"get", "list", "patch", "watch"}, Resource: "pods", Every: 11, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
			{Verbs: writes, Resource: "controllerrevisions", Every: 2, Fault: faultproxy.Refuse(http.StatusInternalServerError)},
			{Resource: "daemonsets/status", Every: 2, Fault: faultproxy.Refuse(http.StatusTooManyRequests)},
		},
	} {
		t.Run(name, func(t *testing.T) {
			underEachPolicy(t, 4, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
				m := s.StartOwnManager()
				var injections []*faultproxy.Injection
				for _, rule := range rules {
					injections = append(injections, m.Inject(rule))
				}
				s.Install(s.Agent().Policy(policy).MaxUnavailable("2").Behave(scenario.SlowToStop))
				s.Release(v2, scenario.Normal)
				s.WaitFinished(v2)
				s.ExpectBudgetKept(policy, 2)
				scenario.Expect(s.T, "pods created", 8, s.Watch.Figures().Creates)
				for i, injection := range injections {
					if injection.Hits() == 0 {
						s.T.Errorf("rule %d met no request", i)
					}
				}
			})
		})
	}
}

// The watch shows the successor Ready for long enough, while it has in fact died.
func TestAtLeastOneDoesNotTrustALateWatch(t *testing.T) {
	s := scenario.Parallel(t, shared, 1)
	m := s.StartOwnManager(late("pods", 2*time.Second))
	s.Install(s.Agent().Policy(wellknown.AtLeastOne))
	old, died := s.PodOn(s.Nodes[0]), make(chan struct{})
	reads := m.Inject(faultproxy.Rule{Verbs: []string{"get", "list", "patch"}, Resource: "pods", Fault: faultproxy.Hold(died)})
	s.Release(v2, scenario.Normal)
	s.WaitAtLeast("fresh reads", 1, reads.Hits)
	s.Kubelets.SetPod(old, scenario.Healthy)
	s.Kubelets.SetNode(s.Nodes[0], kubelet.Behavior{Fault: kubelet.CrashLoop})
	s.WaitCensus(scenario.Census{"v1 v2:unready": 1})
	close(died)
	s.WaitBlocked("CrashLoop")
	scenario.Expect(s.T, "pods deleted", 0, s.Watch.Figures().Deletes)
}

func TestUpdateOutlivesTheAPIServer(t *testing.T) {
	t.Parallel()
	c := cluster.New(t, cluster.Options{Restartable: true, Kubelets: kubelet.Options{Bind: true}})
	if _, err := c.StartBaton(t.Context(), cluster.BatonOptions{}); err != nil {
		t.Fatal(err)
	}
	scenarios := map[wellknown.PodPolicy]*scenario.Scenario{}
	for _, policy := range policies {
		s := scenario.New(t, c, 6)
		s.Install(s.Agent().Policy(policy).MaxUnavailable("2").Behave(scenario.SlowToStop))
		scenarios[policy] = s
	}
	for _, s := range scenarios {
		s.Release(v2, kubelet.Behavior{Start: time.Second})
	}
	for _, s := range scenarios {
		s.WaitCreates(7)
	}
	if err := c.RestartAPIServer(t.Context()); err != nil {
		t.Fatal(err)
	}
	for policy, s := range scenarios {
		s.WaitFinished(v2)
		s.ExpectPolicyKept(policy)
		s.ExpectBudgetKept(policy, 2)
		scenario.Expect(s.T, "pods created", 12, s.Watch.Figures().Creates)
	}
}

func TestNodesAreServedWhileARevisionCannotBeWritten(t *testing.T) {
	underEachPolicy(t, 1, func(s *scenario.Scenario, policy wellknown.PodPolicy) {
		m := s.StartOwnManager()
		s.Install(s.Agent().Policy(policy).MaxUnavailable("2"))
		refusal := m.Inject(faultproxy.Rule{Verbs: []string{"create"}, Resource: "controllerrevisions", Fault: faultproxy.Refuse(http.StatusForbidden)})
		s.Release(v2, scenario.Normal)
		s.Eventually("the refusal to be reported", func() error {
			if c := scenario.ConditionOf(s.Get(agent).Status, wellknown.ConditionBlocked); c.Reason != string(wellknown.ReasonRevisionRefused) {
				return fmt.Errorf("the condition is %+v", c)
			}
			return nil
		})
		s.Must(s.VerdictIs(kstatus.InProgressStatus)())
		old := s.PodOn(s.Nodes[0])
		s.Remove(old)
		s.WaitSuccessor(old)
		s.AddNode()
		s.WaitCensus(scenario.Census{"v1": 2})

		refusal.Lift()
		s.WaitFinished(v2)
		s.WaitUnblocked()
	})
}

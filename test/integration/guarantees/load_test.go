package guarantees

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/faultproxy"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// inNamespace applies a fault to requests for the scenario's own pods.
func inNamespace(s *scenario.Scenario, verb string, fault faultproxy.Fault) faultproxy.Rule {
	return faultproxy.Rule{Verbs: []string{verb}, Resource: "pods", Fault: func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Path == "/api/v1/namespaces/"+s.Namespace+"/pods" {
				fault(next).ServeHTTP(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}}
}

// requests counts those that have begun, and those that are open.
type requests struct{ begun, open atomic.Int32 }

func (c *requests) count(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		c.begun.Add(1)
		c.open.Add(1)
		defer c.open.Add(-1)
		next.ServeHTTP(w, r)
	})
}

func TestDaemonSetsThatShareAWatchEachSeeTheirOwnPods(t *testing.T) {
	t.Parallel()
	const others, mostWatches = 10, 8
	for name, keyOf := range map[string]func(other string) string{
		"one label key":  func(string) string { return build.AppLabel },
		"a key for each": func(other string) string { return other },
	} {
		t.Run(name, func(t *testing.T) {
			s, watches := scenario.Parallel(t, shared, 1), &requests{}
			s.StartOwnManager(inNamespace(s, "watch", watches.count))
			s.Install(s.Agent().MaxSurge("1"))
			for i := range others {
				other := fmt.Sprint("other-", i)
				s.Create(s.DaemonSet(other).With(func(ds *appsv1.DaemonSet) {
					ds.Labels, ds.Spec.Selector.MatchLabels = s.Agent().Object().Labels, map[string]string{keyOf(other): other}
					ds.Spec.Template.Labels[keyOf(other)] = other
				}))
			}
			for i := range others {
				s.WaitRolledOut(fmt.Sprint("other-", i))
			}
			if open := watches.open.Load(); open > mostWatches {
				t.Errorf("%d pod watches for %d DaemonSets, want at most %d", open, others+1, mostWatches)
			}
			scenario.Expect(t, "pods created for the first DaemonSet", 1, s.Watch.Figures().Creates)

			s.Release(v2, scenario.Normal)
			s.WaitFinished(v2)
			s.ExpectBudgetKept(wellknown.BestEffort, 1)

			pod := s.PodOn(s.Nodes[0])
			ownerIs := func(want string) func() error {
				return func() error {
					now, err := s.Client.CoreV1().Pods(s.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
					if err != nil {
						return err
					}
					got := ""
					if owner := metav1.GetControllerOf(now); owner != nil {
						got = owner.Name
					}
					return scenario.Diff(want, got)
				}
			}
			s.PatchPod(pod.Name, `{"metadata":{"ownerReferences":null}}`)
			s.Eventually("the orphan to be adopted", ownerIs(agent))

			// The pod stays in the shared watch, with the labels of a DaemonSet that has no use for it.
			s.Delete("other-0", metav1.DeletePropagationBackground)
			s.Eventually("the pods of a deleted DaemonSet to go", func() error { return scenario.Diff(0, len(s.Pods("other-0"))) })
			s.PatchPod(pod.Name, `{"metadata":{"labels":{"app":"other-0"}}}`)
			s.Eventually("the relabelled pod to be released", ownerIs(""))
			s.WaitSuccessor(pod)
		})
	}
}

func TestPodsRelabelledWhileNoManagerRanAreReleased(t *testing.T) {
	alsoLost := []string{"unrelated", appsv1.DefaultDaemonSetUniqueLabelKey, "pod-template-generation"}
	s := scenario.Parallel(t, shared, len(alsoLost))
	manager := s.StartOwnManager()
	s.Install(s.Agent())
	pods := s.Pods(agent)
	manager.KilledDuring(func() {
		for i, label := range alsoLost {
			s.PatchPod(pods[i].Name, fmt.Sprintf(`{"metadata":{"labels":{"app":"debug",%q:null}}}`, label))
		}
	})
	for i := range alsoLost {
		s.Eventually("the release", func() error { return scenario.Diff(nil, s.Pods("debug")[i].OwnerReferences) })
	}
}

func TestAnAtMostOneInstallListsOnceForAllNodesAndMissesNoPod(t *testing.T) {
	t.Parallel()
	const nodes = 12
	refusePaging := func(next http.Handler) http.Handler {
		return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
			if r.URL.Query().Get("limit") == "1" {
				faultproxy.Refuse(http.StatusTooManyRequests)(next).ServeHTTP(w, r)
			} else {
				next.ServeHTTP(w, r)
			}
		})
	}
	for name, tc := range map[string]struct {
		fault faultproxy.Fault
		// listed is how many of the free nodes get a list of their own.
		listed int
	}{
		"the namespace is listed": {faultproxy.Pass, 0},
		"that list is refused":    {refusePaging, nodes - 2},
	} {
		t.Run(name, func(t *testing.T) {
			s, lists := scenario.Parallel(t, shared, nodes), &requests{}
			bound, unbound, free := s.Nodes[5], s.Nodes[7], map[string]bool{}
			for _, node := range s.Nodes {
				free["spec.nodeName="+node] = node != bound && node != unbound
			}
			m := s.StartOwnManager(inNamespace(s, "list", tc.fault), inNamespace(s, "list", func(next http.Handler) http.Handler {
				return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
					if free[r.URL.Query().Get("fieldSelector")] {
						lists.begun.Add(1)
					}
					next.ServeHTTP(w, r)
				})
			}))
			var earlier []*corev1.Pod
			m.KilledDuring(func() {
				earlier = []*corev1.Pod{podOfEarlierDaemonSet(s, bound, true), podOfEarlierDaemonSet(s, unbound, false)}
				s.Create(s.Agent().Policy(wellknown.AtMostOne))
			})
			s.WaitBlocked("NameHeld", "2 nodes", earlier[0].Name, earlier[1].Name)
			s.WaitCensus(scenario.Census{"v1": nodes - 2, "": 2})
			scenario.Expect(t, "lists for single free nodes", tc.listed, int(lists.begun.Load()))
			for _, pod := range earlier {
				setFinalizers(s, pod, "null")
			}
			s.WaitFinished(v1)
		})
	}
}

// podOfEarlierDaemonSet has other labels, so no watch of Baton's shows it. A finalizer
// keeps it from the garbage collector.
func podOfEarlierDaemonSet(s *scenario.Scenario, node string, bound bool) *corev1.Pod {
	s.T.Helper()
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{
			Name: "earlier-" + node, Finalizers: []string{"test/hold"},
			OwnerReferences: []metav1.OwnerReference{{APIVersion: "apps/v1", Kind: "DaemonSet", Name: agent, UID: "earlier", Controller: new(true)}},
		},
		Spec: corev1.PodSpec{Containers: []corev1.Container{{Name: agent, Image: v1}}, NodeName: node},
	}
	if !bound {
		pod.Spec.NodeName, pod.Spec.SchedulingGates = "", []corev1.PodSchedulingGate{{Name: "test/gate"}}
		pod.Spec.Affinity = &corev1.Affinity{NodeAffinity: &corev1.NodeAffinity{RequiredDuringSchedulingIgnoredDuringExecution: &corev1.NodeSelector{
			NodeSelectorTerms: []corev1.NodeSelectorTerm{{MatchFields: []corev1.NodeSelectorRequirement{{Key: metav1.ObjectNameField, Operator: corev1.NodeSelectorOpIn, Values: []string{node}}}}},
		}}}
	}
	created, err := s.Client.CoreV1().Pods(s.Namespace).Create(s.T.Context(), pod, metav1.CreateOptions{})
	s.Must(err)
	return created
}

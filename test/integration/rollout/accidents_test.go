package rollout

import (
	"fmt"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func deleteRevisions(s *scenario.Scenario) {
	s.T.Helper()
	s.Must(s.Client.AppsV1().ControllerRevisions(s.Namespace).DeleteCollection(s.T.Context(), metav1.DeleteOptions{}, metav1.ListOptions{}))
}

func TestAReleaseRightAfterAnotherStartsFromWhatTheFleetServes(t *testing.T) {
	s := scenario.Parallel(t, shared, 4)
	s.Install(s.Agent().MaxSurge("4").Behave(scenario.NeverStops))
	s.Release(v2, scenario.Normal)
	s.WaitCensus(scenario.Census{"v1:stopping v2": 4})
	s.Must(s.ApplyRollout(oneCanary))
	s.SetImage(v3)
	s.WaitHeldAt(1)
	s.AddNode()
	s.WaitStill(scenario.Census{"v1:stopping v2": 3, "v1:stopping v3": 1, "v2": 1})
	s.Ask(v1alpha1.ActionAbort)
	s.WaitStill(scenario.Census{"v1:stopping v2": 4, "v2": 1})
}

func TestDeletedRevisionsComeBackWhileAReleaseNeedsThem(t *testing.T) {
	s := installed(t, 3, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.StandsStill(func() { deleteRevisions(s) })
	s.AddNode()
	s.WaitStill(scenario.Census{"v1": 3, "v2": 1})
	s.Ask(v1alpha1.ActionAbort)
	s.WaitStill(scenario.Census{"v1": 4})
}

func TestAnAbortOutlivesEveryObjectThatIsDeleted(t *testing.T) {
	t.Parallel()
	recreate := func(s *scenario.Scenario) {
		ds := s.Get(agent)
		s.Orphan()
		s.Create(build.From(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: ds.Namespace, Name: ds.Name}, Spec: ds.Spec}))
	}
	for name, accident := range map[string]func(*scenario.Scenario){
		"the DaemonRollout is deleted":  (*scenario.Scenario).DeleteRollout,
		"the DaemonRollout is replaced": func(s *scenario.Scenario) { s.DeleteRollout(); s.Must(s.ApplyRollout(straightThrough)) },
		"the DaemonSet is recreated":    recreate,
		"the revisions are deleted":     deleteRevisions,
		"one after the other":           func(s *scenario.Scenario) { s.DeleteRollout(); recreate(s) },
		"the only record is deleted": func(s *scenario.Scenario) {
			s.DeleteRollout()
			s.WaitConditionReason(wellknown.ConditionStalled, true, wellknown.ReasonAborted, "kubectl baton retry")
			deleteRevisions(s)
		},
	} {
		t.Run(name, func(t *testing.T) {
			s := installed(t, 3, oneCanary)
			s.SetImage(v2)
			s.WaitHeldAt(1)
			s.Ask(v1alpha1.ActionAbort)
			s.WaitAborted(v1alpha1.AbortRequested)
			s.WaitCensus(scenario.Census{"v1": 3})

			accident(s)
			s.AddNode()
			s.WaitStill(scenario.Census{"v1": 4})
			s.WaitConditionReason(wellknown.ConditionStalled, true, wellknown.ReasonAborted, "on request")
			s.ExpectReached(v2, 1)

			// Another template ends the abort, also for a later return to this one.
			s.Must(s.ApplyRollout(straightThrough))
			s.SetImage(v1)
			s.WaitComplete()
			s.SetImage(v2)
			s.WaitComplete()
		})
	}
}

func TestPodsOfAnEarlierDaemonSetDoNotPassForTheTemplates(t *testing.T) {
	s := installed(t, 3, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	ds := s.Get(agent)
	s.Orphan()
	deleteRevisions(s)
	s.StandsStill(func() {})
	// Its generation is 1 again, as is that of the pods of v1.
	s.Create(build.From(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Namespace: ds.Namespace, Name: ds.Name}, Spec: ds.Spec}))
	s.WaitHeldAt(1)
	s.WaitStill(scenario.Census{"v1": 2, "v2": 1})
}

func TestAHeldReleaseThatLosesItsDaemonRolloutSaysSo(t *testing.T) {
	s := installed(t, 2, oneCanary)
	s.SetImage(v2)
	s.WaitHeldAt(1)
	s.DeleteRollout()
	s.WaitEventOfType(wellknown.EventDaemonRolloutDeleted, corev1.EventTypeWarning, "all nodes")
}

func TestANodeThatWasBrokenBeforeDoesNotFailARelease(t *testing.T) {
	t.Parallel()
	for name, spec := range map[string]string{
		"canary":     "canary: {steps: [{nodes: 1}, {nodes: 100%}]}",
		"blue-green": "blueGreen: {activeService: active, autoPromoteAfter: 0s, scaleDownDelay: 0s}",
	} {
		t.Run(name, func(t *testing.T) {
			s := installed(t, 3, spec+", abortOn: {restarts: 1}")
			s.Kubelets.SetNode(s.Nodes[0], kubelet.Behavior{Fault: kubelet.CrashLoop})
			s.WaitBlocked("CrashLoop", s.Nodes[0])
			s.SetImage(v2)
			s.WaitPhase(v1alpha1.PhaseComplete, "")
			s.WaitConditionReason(wellknown.ConditionProgressing, false, wellknown.ReasonComplete)
			s.WaitStill(scenario.Census{"v2": 2, "v2:unready": 1})
			s.WaitBlocked("CrashLoop", s.Nodes[0])
		})
	}
}

func TestAServiceIsPinnedToPodsThatHaveAnotherControllersHash(t *testing.T) {
	s := installed(t, 3, blueGreen)
	traffic := s.RecordTraffic()
	for _, pod := range s.Pods(agent)[1:] {
		s.PatchPod(pod.Name, fmt.Sprintf(`{"metadata":{"labels":{%q:"another"}}}`, scenario.HashLabel))
	}
	s.SetImage(v2)
	status := s.WaitPhase(v1alpha1.PhaseHeld, "preview: held until promoted")
	s.WaitPinned(scenario.ActiveService, status.StableRevision)
	s.Ask(v1alpha1.ActionPromote)
	s.WaitComplete()
	traffic(v1, v2)
}

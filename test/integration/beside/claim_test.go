package beside

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestANewDaemonSetIsBatonsAloneAndItsNeighbourStaysStocks(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	watch := s.Record("agent")
	s.Create(s.DaemonSet("agent").Annotate(wellknown.AnnotationManaged, " True").Policy(wellknown.AtMostOne))
	s.Create(s.DaemonSet("neighbour"))
	s.WaitRolledOut("agent")
	s.WaitCondition("agent", wellknown.ConditionPodPolicyEnforced, corev1.ConditionTrue)
	s.SetImage(scenario.V2)
	ds := s.WaitRolledOut("agent")

	if got := watch.Figures(); got.MostPods != 1 || got.Creates != 6 {
		t.Errorf("figures = %+v, want 6 pods, one at a time", got)
	}
	if scenario.WrittenByStock(ds) {
		t.Error("the stock controller wrote to the DaemonSet")
	}
	if out := s.Kubectl("get", "events", "--field-selector=involvedObject.name=agent", "--show-managed-fields", "--output=yaml"); strings.Contains(out, scenario.StockFieldManager) {
		t.Errorf("the stock controller recorded events:\n%s", out)
	}
	_, revisions := s.History("agent")
	for _, r := range revisions {
		if scenario.WrittenByStock(&r) || metav1.HasAnnotation(r.ObjectMeta, wellknown.AnnotationManaged) {
			t.Errorf("revision %s is stock's or looks like it: %v", r.Name, r.ObjectMeta)
		}
	}
	listed := strings.Fields(s.Kubectl("rollout", "history", "daemonset/agent"))
	if diff := cmp.Diff(strings.Fields("daemonset.apps/agent REVISION CHANGE-CAUSE 1 <none> 2 <none>"), listed); diff != "" {
		t.Errorf("kubectl rollout history (-want +got):\n%s", diff)
	}

	c := s.WaitClaim("agent")
	owner := metav1.OwnerReference{APIVersion: "apps/v1", Kind: "DaemonSet", Name: "agent", UID: ds.UID}
	if !strings.Contains(c.Name, string(ds.UID)) || c.Revision != 0 || string(c.Data.Raw) != "{}" || len(c.Labels) != 2 ||
		!cmp.Equal(c.OwnerReferences, []metav1.OwnerReference{owner}) {
		t.Errorf("the claim is %v", &c)
	}

	s.ExpectNewNodeServedBy("agent", scenario.Baton)
	s.ExpectNewNodeServedBy("neighbour", scenario.Stock)
	if conditions := s.Get("neighbour").Status.Conditions; len(conditions) > 0 {
		t.Errorf("the neighbour has the conditions %v", conditions)
	}
}

func TestAnExistingDaemonSetIsServedAtOnceAndUpdatedAfterAQuietPeriod(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(s.DaemonSet("agent"))
	s.WaitRolledOut("agent")
	watch := s.Record("agent")

	notBefore := time.Now().Add(30 * time.Second)
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Managed().Policy(wellknown.AtMostOne) })
	s.WaitReason("agent", wellknown.ReasonTakingOver)
	s.ExpectNewNodeServedBy("agent", scenario.Baton)
	quietUntil := s.WaitClaim("agent").CreationTimestamp.Add(30 * time.Second)
	if served := s.Pods("agent")[3].CreationTimestamp; !served.Time.Before(quietUntil) {
		t.Errorf("the empty node waited until %v, for the quiet period to end", served)
	}
	s.WaitEvent("agent", string(wellknown.EventClaimed))
	if _, revisions := s.History("agent"); len(revisions) != 1 || watch.Figures().Deletes != 0 {
		t.Errorf("taking over left %d revisions, with %+v", len(revisions), watch.Figures())
	}

	s.SetImage(scenario.V2)
	s.WaitCondition("agent", wellknown.ConditionPodPolicyEnforced, corev1.ConditionTrue)
	if early := time.Until(notBefore); early > 0 {
		t.Errorf("the pod policy was promised %v early", early)
	}
	s.WaitRolledOut("agent")
	for _, event := range watch.Events() {
		if !podwatch.Live(event.Pod) && event.At.Before(notBefore) {
			t.Errorf("pod %s was deleted %v early", event.Pod.Name, notBefore.Sub(event.At))
		}
	}
	if got := watch.Figures(); got.MostPods != 1 {
		t.Errorf("figures = %+v, want one pod at a time", got)
	}
}

// The stock controller compares bytes, so it would add a revision for any other.
func TestHandingBackRestartsNoPodAndAddsNoRevision(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(s.DaemonSet("agent").Managed().CPU("0.1").HostNetwork().Pod(func(spec *corev1.PodSpec) {
		spec.Containers[0].Args = []string{`a<b && "é"`, "\u2028"}
		spec.SecurityContext = &corev1.PodSecurityContext{RunAsUser: ptr.To[int64](1000680000)}
		spec.Volumes = []corev1.Volume{{Name: "scratch"}}
	}))
	s.WaitRolledOut("agent")
	s.WaitCondition("agent", wellknown.ConditionStalled, corev1.ConditionFalse)
	watch := s.Record("agent")

	s.Annotate(wellknown.AnnotationManaged, "")
	s.WaitNoClaim("agent")
	s.WaitEvent("agent", string(wellknown.EventReleased))
	s.ExpectNewNodeServedBy("agent", scenario.Stock)
	ds := s.WaitRolledOut("agent")
	if len(ds.Status.Conditions) > 0 || !metav1.HasAnnotation(ds.ObjectMeta, wellknown.AnnotationReleasedAt) {
		t.Errorf("conditions %v, annotations %v", ds.Status.Conditions, ds.Annotations)
	}
	if n, got := len(s.Revisions("agent")), watch.Figures(); n != 1 || got.Deletes != 0 || got.Creates != 1 {
		t.Errorf("%d revisions, with %+v", n, got)
	}
}

func TestAHeldTemplateRollsOnceItIsHandedBack(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(s.DaemonSet("agent").Managed())
	s.WaitRolledOut("agent")
	watch := s.Record("agent")
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Annotate(wellknown.AnnotationPaused, "true").Image("agent:v2") })
	s.WaitReason("agent", wellknown.ReasonPaused)
	s.Consistently("the update to hold", scenario.Quiet, func() error {
		if got := watch.Figures(); got.Deletes > 0 {
			return fmt.Errorf("figures = %+v", got)
		}
		return nil
	})

	s.Annotate(wellknown.AnnotationManaged, "false")
	s.WaitRolledOut("agent")
	for _, pod := range s.Pods("agent") {
		if scenario.AuthorOf(pod) != scenario.Stock {
			t.Errorf("pod %s is not stock's", pod.Name)
		}
	}
}

// narrow selects a subset of what the selector of the DaemonSet "wide" does.
func narrow(s *scenario.Scenario) *build.DaemonSetBuilder {
	return s.DaemonSet("wide").With(func(ds *appsv1.DaemonSet) {
		ds.Name = "narrow"
		ds.Spec.Selector.MatchLabels = map[string]string{build.AppLabel: "wide", "tier": "edge"}
		ds.Spec.Template.Labels = ds.Spec.Selector.MatchLabels
	})
}

func waitAvailable(s *scenario.Scenario, name string, want int32) {
	s.T.Helper()
	s.WaitStatus(name, "available pods", func(status appsv1.DaemonSetStatus) bool { return status.NumberAvailable == want })
}

func TestAClaimThatWouldParkAnotherDaemonSetIsRefused(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(s.DaemonSet("wide"))
	s.WaitRolledOut("wide")
	s.Create(narrow(s).Managed())
	s.Must(scenario.Contains(s.WaitReason("narrow", wellknown.ReasonClaimRefused), "DaemonSet wide"))
	s.Must(scenario.Contains(s.WaitEvent("narrow", string(wellknown.EventClaimRefused)).Message, "DaemonSet wide"))
	s.ExpectNewNodeServedBy("wide", scenario.Stock)
	if pods := s.Kubectl("get", "pods", "--selector=tier=edge", "--output=name"); pods != "" {
		t.Errorf("the refused DaemonSet has pods:\n%s", pods)
	}

	s.Update("wide", func(ds *build.DaemonSetBuilder) { ds.Managed() })
	waitAvailable(s, "narrow", 4)
}

func TestAClaimYieldsToADaemonSetThatComesLater(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(narrow(s).Managed())
	waitAvailable(s, "narrow", 3)

	s.Create(s.DaemonSet("wide"))
	waitAvailable(s, "wide", 3)
	s.Must(scenario.Contains(s.WaitReason("narrow", wellknown.ReasonClaimRefused), "DaemonSet wide"))
	s.WaitNoClaim("wide")

	s.Delete("wide", metav1.DeletePropagationBackground)
	s.WaitClaim("wide")
}

func TestADamagedClaimIsReplaced(t *testing.T) {
	t.Parallel()
	for name, command := range map[string][]string{
		"deleted":    {"delete"},
		"ownerless":  {"patch", "--type=merge", `--patch={"metadata":{"ownerReferences":null}}`},
		"relabelled": {"patch", "--type=merge", `--patch={"metadata":{"labels":{"app":"other"}}}`},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 3)
			s.Create(s.DaemonSet("agent").Managed())
			s.WaitRolledOut("agent")
			former := s.WaitClaim("agent")
			s.Kubectl(append(command, "controllerrevision", former.Name)...)
			s.WaitClaim("agent", former)
			s.ExpectNewNodeServedBy("agent", scenario.Baton)
		})
	}
}

func TestAnOrphanedClaimDoesNotParkTheNextDaemonSet(t *testing.T) {
	s := scenario.Parallel(t, shared, 3)
	s.Create(s.DaemonSet("agent").Managed())
	s.WaitRolledOut("agent")
	watch := s.Record("agent")
	s.Orphan()
	s.WaitNoClaim("agent")

	s.Create(s.DaemonSet("agent"))
	s.WaitRolledOut("agent")
	if got := watch.Figures(); got.Deletes != 0 {
		t.Errorf("figures = %+v, want the orphans to be kept", got)
	}
}

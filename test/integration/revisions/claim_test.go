package revisions

import (
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// hold is the first Hold of a manager that has just started.
func (f *fixture) hold(ds *appsv1.DaemonSet) claim.Answer {
	f.T.Helper()
	answer, err := claim.NewKeeper(f.baton, clock.RealClock{}).Hold(f.T.Context(), ds, f.all(), nil)
	if err != nil || answer.Refusal != "" {
		f.T.Fatalf("Hold = %+v, %v", answer, err)
	}
	return answer
}

func TestThePolicyReadsTheAnnotationAsBatonDoes(t *testing.T) {
	f := newFixture(t)
	ds := f.Create(f.DaemonSet("agent"))
	denied := func(owner metav1.OwnerReference) bool {
		t.Helper()
		_, err := f.Client.AppsV1().ControllerRevisions(f.Namespace).Create(t.Context(), &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Name: "r", Annotations: ds.Annotations, OwnerReferences: []metav1.OwnerReference{owner}},
			Data:       runtime.RawExtension{Raw: []byte("{}")},
		}, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
		if !apierrors.IsForbidden(err) {
			f.Must(err)
		}
		return err != nil
	}
	owner := ownership.ControllerRef(ds)
	for _, value := range []string{
		"", "false", "no", "off", "0", "ture", "t", "y", "t rue", `"true"`, "yeſ", "\ufefftrue", strings.Repeat(" ", 200_000) + "on",
		"TRUE", " True\r\n", "\u00a0true\u3000", "Yes", "ON", "1", "true",
	} {
		ds.Annotations = map[string]string{wellknown.AnnotationManaged: value}
		if got, want := denied(owner), apis.ManageAnnotated.Manages(ds); got != want {
			t.Errorf("%.20q: denied = %t, but managed = %t", value, got, want)
		}
	}
	owner.Kind = "StatefulSet"
	if denied(owner) {
		t.Error("a StatefulSet with the annotation is denied its revisions")
	}
}

func TestARefusalForLackOfPermissionIsNotTakenForThePolicy(t *testing.T) {
	f := newFixture(t)
	config, err := f.ServiceAccountConfig(t.Context(), f.Namespace, "default")
	f.Must(err)
	err = claim.PolicyInForce(t.Context(), kubernetes.NewForConfigOrDie(config), f.Namespace)
	if !apierrors.IsForbidden(err) || errors.Is(err, claim.ErrNoPolicy) {
		t.Errorf("got %v, want the API server's refusal", err)
	}
}

func TestOnlyADaemonSetThatStockCannotHaveRunSkipsTheQuietPeriod(t *testing.T) {
	f := newFixture(t)
	born := f.Create(f.DaemonSet("born").Managed())
	f.Create(f.DaemonSet("annotated"))
	f.Kubectl("annotate", "daemonset", "annotated", wellknown.AnnotationManaged+"=true")
	withHistory := f.Create(f.DaemonSet("with-history").Managed())
	f.sync(withHistory, nil)

	for _, ds := range []*appsv1.DaemonSet{born, f.Get("annotated"), withHistory} {
		before := time.Now()
		since := f.hold(ds).Since
		if since.IsZero() != (ds == born) || !since.IsZero() && since.Before(before) {
			t.Errorf("%s, claimed after %v, is parked since %v", ds.Name, before, since)
		}
		if again := f.hold(ds).Since; !again.Equal(since) {
			t.Errorf("%s: a restart moved %v to %v", ds.Name, since, again)
		}
	}
}

func TestAStandingClaimCostsOnlyThePeriodicDryRuns(t *testing.T) {
	f := newFixture(t)
	ds := f.Create(f.DaemonSet("agent").Managed())
	f.hold(ds)
	now := testingclock.NewFakeClock(time.Now())
	keeper := claim.NewKeeper(f.baton, now)
	var requests []int32
	for range 2 {
		var recheck time.Duration
		for range 2 {
			f.requests.Store(0)
			answer, err := keeper.Hold(t.Context(), ds, f.all(), nil)
			f.Must(err)
			requests, recheck = append(requests, f.requests.Load()), answer.Recheck
		}
		now.Step(recheck)
	}
	if diff := cmp.Diff([]int32{2, 0, 2, 0}, requests); diff != "" {
		t.Errorf("requests of each Hold (-want +got):\n%s", diff)
	}
}

func TestHandBackKeepsOthersConditionsAndAStaleCacheCannotUndoIt(t *testing.T) {
	f := newFixture(t)
	stale := f.Create(f.DaemonSet("agent").Managed())
	f.hold(stale)
	f.Kubectl("patch", "daemonset", "agent", "--subresource=status",
		`--patch={"status":{"conditions":[{"type":"Stalled","status":"True"},{"type":"Audited","status":"True"},{"type":"Blocked","status":"False"}]}}`)
	if err := claim.HandBack(t.Context(), f.baton, stale); err == nil || len(f.all()) != 1 {
		t.Fatalf("handing back with the annotation in place: %v, leaving %d claims", err, len(f.all()))
	}

	f.Annotate(wellknown.AnnotationManaged, "")
	for range 2 {
		f.Must(claim.HandBack(t.Context(), f.baton, stale))
	}
	if diff := cmp.Diff([]appsv1.DaemonSetCondition{{Type: "Audited", Status: "True"}}, f.Get("agent").Status.Conditions); diff != "" {
		t.Errorf("conditions (-want +got):\n%s", diff)
	}
	if _, err := claim.NewKeeper(f.baton, clock.RealClock{}).Hold(t.Context(), stale, nil, nil); err == nil || len(f.all()) != 0 {
		t.Errorf("Hold with a stale DaemonSet: %v, leaving %d claims", err, len(f.all()))
	}
}

package claim

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/staging/wellknown"
)

func selecting(t *testing.T, name, selector string) *appsv1.DaemonSet {
	t.Helper()
	parsed, err := metav1.ParseToLabelSelector(selector)
	if err != nil {
		t.Fatal(err)
	}
	ds := &appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name, UID: "0b0e7a52-6f0c-4f7e-9d53-1c1d6f0a8e11"}}
	ds.Spec.Selector = parsed
	ds.Spec.Template.Labels = map[string]string{"app": "agent", "tier": "node", "team": "infra"}
	return ds
}

func TestClaimHasOnlyTheLabelsThatTheSelectorDemands(t *testing.T) {
	for selector, want := range map[string]string{
		"app=agent":                    "app=agent,baton.dev/claim=existing",
		"tier in (edge,node),team":     "baton.dev/claim=existing,team=infra,tier=node",
		"app=agent,tier notin (db),!x": "app=agent,baton.dev/claim=existing",
	} {
		if got := labels.FormatLabels(newClaim(selecting(t, "agent", selector), takenOver).Labels); got != want {
			t.Errorf("%s: got %s, want %s", selector, got, want)
		}
	}
}

func TestClaimNameFitsAndHasTheUID(t *testing.T) {
	ds := selecting(t, strings.Repeat("a.", 126)+"a", "app=agent")
	name := nameFor(ds)
	if problems := validation.IsDNS1123Subdomain(name); len(problems) > 0 || !strings.HasSuffix(name, string(ds.UID)) {
		t.Errorf("%q: %v", name, problems)
	}
}

func TestBystandersAreThoseWhoseSelectorMatchesTheClaim(t *testing.T) {
	leaving := selecting(t, "leaving", "app=agent")
	leaving.DeletionTimestamp = ptr.To(metav1.Now())
	var got []string
	for _, ds := range bystanders(newClaim(selecting(t, "agent", "app=agent,tier=node"), takenOver), []*appsv1.DaemonSet{
		selecting(t, "wider", "app=agent"),
		selecting(t, "narrower", "app=agent,team=infra"),
		selecting(t, "by-absence", "app=agent,!team"),
		selecting(t, "apart", "app=other"),
		leaving,
	}) {
		got = append(got, ds.Name)
	}
	if diff := cmp.Diff([]string{"by-absence", "wider"}, got); diff != "" {
		t.Errorf("(-want +got):\n%s", diff)
	}
}

func TestOnlyAnUntouchedClaimParks(t *testing.T) {
	ds := selecting(t, "agent", "app=agent")
	tests := map[string]struct {
		edit        func(*appsv1.ControllerRevision)
		parks, void bool
	}{
		"untouched":     {func(*appsv1.ControllerRevision) {}, true, false},
		"adopted":       {func(c *appsv1.ControllerRevision) { c.OwnerReferences[0].Controller = ptr.To(true) }, false, true},
		"ownerless":     {func(c *appsv1.ControllerRevision) { c.OwnerReferences = nil }, false, true},
		"another's":     {func(c *appsv1.ControllerRevision) { c.OwnerReferences[0].UID = "x" }, false, false},
		"relabelled":    {func(c *appsv1.ControllerRevision) { c.Labels["app"] = "x" }, false, false},
		"no claim":      {func(c *appsv1.ControllerRevision) { delete(c.Labels, wellknown.LabelClaim); c.OwnerReferences = nil }, false, false},
		"being deleted": {func(c *appsv1.ControllerRevision) { c.DeletionTimestamp = ptr.To(metav1.Now()) }, false, false},
	}
	for name, tt := range tests {
		claim := newClaim(ds, fromStart)
		tt.edit(claim)
		if p, v := parks(claim, ds, labels.Set{"app": "agent"}.AsSelector()), IsVoid(claim); p != tt.parks || v != tt.void {
			t.Errorf("%s: parks %t, void %t; want %t, %t", name, p, v, tt.parks, tt.void)
		}
	}
}

func TestAClaimHasAHashWhereItsNameCannotStandInForOne(t *testing.T) {
	for length, want := range map[int]string{20: "", 21: "claim", 253: "claim"} {
		if got := newClaim(selecting(t, strings.Repeat("a", length), "app=agent"), fromStart).Labels[appsv1.DefaultDaemonSetUniqueLabelKey]; got != want {
			t.Errorf("a name of %d characters: the hash is %q, want %q", length, got, want)
		}
	}
}

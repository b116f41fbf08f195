package revision

import (
	"fmt"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"
	"pgregory.net/rapid"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/staging/wellknown"
)

var born = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// agent is at template generation 9.
var agent = &appsv1.DaemonSet{
	ObjectMeta: metav1.ObjectMeta{
		Name: "agent", UID: "u", CreationTimestamp: metav1.NewTime(born),
		Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "9"},
	},
	Spec: appsv1.DaemonSetSpec{Selector: &metav1.LabelSelector{MatchLabels: map[string]string{"app": "agent"}}},
}

func dataOf(image string) string {
	return `{"spec":{"template":{"$patch":"replace","metadata":{"labels":{"app":"agent"}},` +
		`"spec":{"containers":[{"image":"` + image + `","name":"c","resources":{}}],"dnsPolicy":"ClusterFirst"}}}}`
}

func currentTemplate(t rapid.TB) *podtemplate.Template {
	t.Helper()
	template, err := podtemplate.FromPatch([]byte(dataOf("new")))
	if err != nil {
		t.Fatal(err)
	}
	return template
}

type edit func(*appsv1.ControllerRevision)

// stored returns the object "r<number>", which is also its hash. It is of that
// generation, and was made that many seconds after the DaemonSet.
func stored(number int, image string, edits ...edit) *appsv1.ControllerRevision {
	name := fmt.Sprint("r", number)
	object := &appsv1.ControllerRevision{Revision: int64(number), ObjectMeta: metav1.ObjectMeta{
		Name:              name,
		CreationTimestamp: metav1.NewTime(born.Add(time.Duration(number) * time.Second)),
		Labels:            map[string]string{"app": "agent", appsv1.DefaultDaemonSetUniqueLabelKey: name},
		Annotations:       map[string]string{appsv1.DeprecatedTemplateGeneration: strconv.Itoa(number)},
		OwnerReferences:   []metav1.OwnerReference{ownership.ControllerRef(agent)},
	}}
	object.Data.Raw = []byte(dataOf(image))
	for _, e := range edits {
		e(object)
	}
	return object
}

func marked(mark string) edit {
	return func(o *appsv1.ControllerRevision) { o.Annotations[wellknown.AnnotationStable] = mark }
}

func replacing(from, to string) edit {
	return func(o *appsv1.ControllerRevision) {
		o.Data.Raw = []byte(strings.Replace(string(o.Data.Raw), from, to, 1))
	}
}

var (
	// Releases before 1.34 encode an unset time as null.
	olderEncoding = replacing(`"metadata":{`, `"metadata":{"creationTimestamp":null,`)
	fewerDefaults = replacing(`,"dnsPolicy":"ClusterFirst"`, ``)
	unreadable    = replacing(`"template"`, `"other"`)
)

type objects = []*appsv1.ControllerRevision

func nameOf(r *Revision) string {
	if r == nil {
		return ""
	}
	return r.Name
}

func TestTargetAndStable(t *testing.T) {
	inherited := func(o *appsv1.ControllerRevision) { o.CreationTimestamp = metav1.NewTime(born.Add(-time.Second)) }
	tests := map[string]struct {
		objects        objects
		target, stable string
	}{
		"none":                                {},
		"only others":                         {objects{stored(1, "old")}, "", ""},
		"from an older release":               {objects{stored(1, "new", olderEncoding)}, "r1", ""},
		"from before a new default":           {objects{stored(9, "new", olderEncoding, fewerDefaults)}, "r9", ""},
		"from before an edit added a field":   {objects{stored(8, "new", fewerDefaults)}, "", ""},
		"a predecessor's generation":          {objects{stored(9, "new", fewerDefaults, inherited)}, "", ""},
		"same generation, other image":        {objects{stored(9, "old")}, "", ""},
		"a duplicate changes nothing":         {objects{stored(2, "new"), stored(1, "new")}, "r1", ""},
		"the one that stock takes as current": {objects{stored(1, "new", olderEncoding, marked("1")), stored(2, "new")}, "r2", "r2"},
		"the highest mark wins":               {objects{stored(1, "a", marked("10")), stored(2, "b", marked("9")), stored(3, "new")}, "r3", "r1"},
		"of equal marks, the later revision":  {objects{stored(1, "a", marked("2")), stored(2, "b", marked("2"))}, "", "r2"},
		"marks that say nothing":              {objects{stored(1, "a", marked("yes")), stored(2, "b", marked("1"), unreadable)}, "", ""},
		"an orphan":                           {objects{stored(1, "new", func(o *appsv1.ControllerRevision) { o.OwnerReferences = nil })}, "", ""},
		"another's":                           {objects{stored(1, "new", func(o *appsv1.ControllerRevision) { o.OwnerReferences[0].UID = "x" })}, "", ""},
		"relabelled":                          {objects{stored(1, "new", func(o *appsv1.ControllerRevision) { o.Labels["app"] = "x" })}, "", ""},
		"an adopted claim":                    {objects{stored(1, "new", func(o *appsv1.ControllerRevision) { o.Labels[wellknown.LabelClaim] = "" })}, "", ""},
	}
	for name, tt := range tests {
		h := Read(agent, currentTemplate(t), tt.objects)
		if diff := cmp.Diff([]string{tt.target, tt.stable}, []string{nameOf(h.Target), nameOf(h.Stable)}); diff != "" {
			t.Errorf("%s: Target and Stable (-want +got):\n%s", name, diff)
		}
	}
}

func TestTheHashDecidesUnlessItsRevisionIsGone(t *testing.T) {
	h := Read(agent, currentTemplate(t), objects{stored(1, "old", marked("1")), stored(2, "old", olderEncoding), stored(3, "new"), stored(4, "new", olderEncoding)})
	tests := []struct {
		hash, generation string
		want             *Revision
	}{
		{"r3", "1", h.Target},
		{"r4", "", h.Target},
		{"r1", "9", h.Stable},
		{"r2", "2", h.Stable},
		{"gone", "9", h.Target},
		{"", "9", h.Target},
		{"gone", "3", nil},
		{"", "", nil},
	}
	for _, tt := range tests {
		if got := h.Of(tt.hash, tt.generation); got != tt.want {
			t.Errorf("Of(%q, %q) = %q, want %q", tt.hash, tt.generation, nameOf(got), nameOf(tt.want))
		}
	}
	if adopted := born.Add(-time.Second); h.OfPod("gone", "9", adopted) != nil || h.OfPod("r3", "1", adopted) != h.Target || h.OfPod("gone", "9", born) != h.Target {
		t.Error("a pod that is older than the DaemonSet must go by its hash alone, and no other")
	}
	if h.Target.Generation != 9 || h.Stable.Generation != 1 {
		t.Errorf("generations are %d and %d; want the DaemonSet's, 9, and the revision's own, 1", h.Target.Generation, h.Stable.Generation)
	}
}

func TestHistoriesDifferWhenAnAnswerDoes(t *testing.T) {
	read := func(all ...*appsv1.ControllerRevision) *History { return Read(agent, currentTemplate(t), all) }
	h := read(stored(1, "old"), stored(2, "new"))
	for name, other := range map[string]*History{
		"nil":    nil,
		"pruned": read(stored(2, "new")),
		"marked": read(stored(1, "old", marked("1")), stored(2, "new")),
		"target": read(stored(1, "new"), stored(2, "old")),
	} {
		if h.Equal(other) {
			t.Errorf("%s: the histories are equal", name)
		}
	}
}

func namesOf(all objects) []string {
	var names []string
	for _, object := range all {
		names = append(names, object.Name)
	}
	return names
}

func TestPruningTakesTheOldestThatNothingNeeds(t *testing.T) {
	all := objects{stored(1, "a", marked("1")), stored(2, "b", marked("2")), stored(3, "c"), stored(4, "d", unreadable), stored(5, "new"), stored(6, "new")}
	tests := map[string]struct {
		limit int
		inUse []string
		age   time.Duration
		want  []string
	}{
		"within the limit":       {limit: 4},
		"one too many":           {limit: 3, want: []string{"r1"}},
		"stable is passed over":  {limit: 2, want: []string{"r1", "r3"}},
		"in use is passed over":  {limit: 0, inUse: []string{"r1", "r3"}, want: []string{"r4"}},
		"an old duplicate":       {limit: 4, age: time.Hour, want: []string{"r6"}},
		"an old duplicate, used": {limit: 4, age: time.Hour, inUse: []string{"r6"}},
	}
	for name, tt := range tests {
		got := Read(agent, currentTemplate(t), all).expendable(tt.limit, sets.New(tt.inUse...), born.Add(10*time.Second+tt.age))
		if diff := cmp.Diff(tt.want, namesOf(got)); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

func TestNeitherListOrderNorPruningChangesWhatPodsAre(t *testing.T) {
	edits := rapid.SampledFrom([]edit{olderEncoding, fewerDefaults, unreadable, marked("1"), marked("2")})
	rapid.Check(t, func(t *rapid.T) {
		var all objects
		inUse := sets.New[string]()
		for n := range rapid.IntRange(1, 10).Draw(t, "count") {
			all = append(all, stored(n+1, rapid.SampledFrom([]string{"a", "b", "new"}).Draw(t, "image"), rapid.SliceOfN(edits, 0, 2).Draw(t, "edits")...))
			if rapid.Bool().Draw(t, "in use") {
				inUse.Insert(all[n].Name)
			}
		}
		template := currentTemplate(t)
		h := Read(agent, template, all)
		if !h.Equal(Read(agent, template, rapid.Permutation(all).Draw(t, "order"))) {
			t.Fatal("the order of the list matters")
		}

		doomed := h.expendable(rapid.IntRange(0, 3).Draw(t, "limit"), inUse, born.Add(time.Hour))
		pruned := Read(agent, template, sets.New(all...).Delete(doomed...).UnsortedList())
		if !h.Target.equal(pruned.Target) || !h.Stable.equal(pruned.Stable) {
			t.Fatalf("deleting %v changed Target or Stable", namesOf(doomed))
		}
		for hash := range inUse {
			if (h.Of(hash, "9") == h.Target) != (pruned.Of(hash, "9") == pruned.Target) {
				t.Fatalf("deleting %v changed whether a pod of %s is current", namesOf(doomed), hash)
			}
		}
	})
}

func TestNewRevisionHasAValidNameAndNoneOfBatonsSignals(t *testing.T) {
	ds := agent.DeepCopy()
	ds.Name = strings.Repeat("a.", 126) + "a"
	ds.Annotations = map[string]string{"kubernetes.io/change-cause": "why", wellknown.AnnotationManaged: "true", wellknown.AnnotationStable: "99"}
	object, err := newObject(ds, currentTemplate(t), 1, 0)
	if err != nil {
		t.Fatal(err)
	}
	if problems := validation.IsDNS1123Subdomain(object.Name); len(problems) > 0 {
		t.Errorf("name %q: %v", object.Name, problems)
	}
	if diff := cmp.Diff(map[string]string{"kubernetes.io/change-cause": "why"}, object.Annotations); diff != "" || len(ds.Annotations) != 3 {
		t.Errorf("the DaemonSet has %v; the revision (-want +got):\n%s", ds.Annotations, diff)
	}
}

package revision

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/util/sets"
)

func TestAFallbackOffersNoRevisionOlderThanThePodsRun(t *testing.T) {
	template := currentTemplate(t)
	future, err := newObject(agent, template, 1, 0)
	if err != nil {
		t.Fatal(err)
	}
	own := string(hashIn(future))
	orphan := func(o *appsv1.ControllerRevision) { o.OwnerReferences = nil }
	canary := objects{stored(1, "a", marked("1")), stored(2, "b")}
	type choice struct {
		Target, Stable string
		Earlier        bool
	}
	for name, tc := range map[string]struct {
		objects objects
		inUse   []string
		want    choice
	}{
		"no revision":                  {nil, nil, choice{Target: own}},
		"a canary":                     {canary, []string{"r1", "r2"}, choice{"r2", "r1", true}},
		"no pod at all":                {canary, nil, choice{"r2", "r1", true}},
		"an outdated mark":             {canary, []string{"r2"}, choice{Target: "r2", Earlier: true}},
		"the pods' revision is gone":   {canary, []string{"r3"}, choice{Target: own}},
		"the canary's revision is":     {canary, []string{"r1", own}, choice{Target: own, Stable: "r1"}},
		"the latest cannot be read":    {objects{stored(1, "a"), stored(2, "b", unreadable)}, nil, choice{Target: "r1", Earlier: true}},
		"orphans that wait for owners": {objects{stored(1, "a", marked("1"), orphan), stored(2, "new", orphan)}, []string{"r1"}, choice{Target: "r2", Stable: "r1"}},
	} {
		f, err := FallbackFor(agent, template, tc.objects, sets.New(tc.inUse...))
		if err != nil {
			t.Fatal(err)
		}
		got := choice{Target: string(f.History.Target.Hash), Earlier: f.Earlier != nil}
		if f.History.Stable != nil {
			got.Stable = string(f.History.Stable.Hash)
		}
		if diff := cmp.Diff(tc.want, got); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

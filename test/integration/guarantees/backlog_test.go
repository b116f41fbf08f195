package guarantees

import (
	"testing"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestAFixOrAPauseReachesTheCreatesThatWaitForTheRateLimit(t *testing.T) {
	t.Parallel()
	const nodes, perSecond = 80, 10
	for name, tc := range map[string]struct {
		change func(*builder)
		want   string
	}{
		"fix":   {func(ds *builder) { ds.Image(v3).Behave(scenario.Healthy) }, v3},
		"pause": {func(ds *builder) { ds.Annotate(wellknown.AnnotationPaused, "true") }, v1},
	} {
		t.Run(name, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 1)
			m := s.StartOwnManager()
			s.Install(s.Agent())
			m.Kill()
			s.AddNodes(nodes)
			s.Release(v2, scenario.NeverReady)
			m.StartWith("--kube-api-qps=10", "--kube-api-burst=10")
			bad := func() int {
				reached := map[string]bool{}
				for _, event := range s.Watch.Events() {
					if scenario.ImageOf(event.Pod) == v2 {
						reached[event.Node] = true
					}
				}
				return len(reached)
			}
			s.WaitAtLeast("bad pods", nodes/2, bad)

			s.Edit(tc.change)
			before := len(s.NodesWith(v2))
			// On a slow machine the edit may land when no empty node is left.
			s.AddNodes(5)
			s.WaitAtLeast("good pods", 5, func() int { return len(s.NodesWith(tc.want)) })
			if late := bad() - before; late > perSecond {
				t.Errorf("%d more nodes got the bad revision, want at most %d", late, perSecond)
			}
		})
	}
}

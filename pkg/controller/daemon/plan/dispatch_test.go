package plan

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

func TestANodeThatTheUpdateHasEmptiedGoesBeforeNewNodes(t *testing.T) {
	for name, tc := range map[string]struct {
		room Room
		want []string
	}{
		"no room":            {Room{}, nil},
		"room for one":       {Room{Urgent: 1}, []string{"n9", "n0", "n1", "n2"}},
		"room only for gaps": {Room{ForGaps: 5}, []string{"n9"}},
	} {
		t.Run(name, func(t *testing.T) {
			s := newSim(t, settings{generation: 1, target: v1, policy: deleteFirst}, nodeFor(9, 0))
			s.pass(time.Minute)
			s.release(v2)
			p := s.processes[0]
			s.showSettings(0)
			old := s.podOn("n9")
			actions, _ := p.fleet.Next(s.now)
			if len(actions) != 1 || actions[0].Verb != Delete {
				t.Fatalf("the update begins with %v, want a delete", actions)
			}
			p.fleet.Done(actions[0], Outcome{}, s.now)
			p.fleet.DeletePod(old.Name, old.UID)
			for i := range 3 {
				p.fleet.SetNode(nodeFor(i, 0).info())
			}
			var got []string
			for len(actions) > 0 {
				actions, _ = p.fleet.NextWithin(s.now, tc.room)
				for _, a := range actions {
					got = append(got, a.Node)
					p.fleet.Done(a, Outcome{Pod: &Pod{UID: "u"}}, s.now)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("nodes served (-want +got):\n%s", diff)
			}
		})
	}
}

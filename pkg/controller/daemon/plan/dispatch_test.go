package plan

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

// updateAsNodesJoin returns a Fleet that has deleted the pod of n9, and has three new nodes.
func updateAsNodesJoin(t *testing.T) (f *Fleet, now time.Time, oldPodGoes func()) {
	t.Helper()
	s := newSim(t, settings{generation: 1, target: v1, policy: deleteFirst}, nodeFor(9, 0))
	s.pass(time.Minute)
	s.release(v2)
	s.showSettings(0)
	f, old := s.processes[0].fleet, s.podOn("n9")
	actions, _ := f.Next(s.now)
	if len(actions) != 1 || actions[0].Verb != Delete {
		t.Fatalf("the update begins with %v, want a delete", actions)
	}
	f.Done(actions[0], Outcome{}, s.now)
	for i := range 3 {
		f.SetNode(nodeFor(i, 0).info())
	}
	return f, s.now, func() { f.DeletePod(old.Name, old.UID) }
}

func TestARefusalPausesNewNodesButNoGapIsLongerForThem(t *testing.T) {
	for name, tc := range map[string]struct {
		emptiedFirst bool
		want         []string
	}{
		"a new node is refused":       {false, []string{"n0", "n9"}},
		"the emptied node is refused": {true, []string{"n9"}},
	} {
		t.Run(name, func(t *testing.T) {
			f, now, oldPodGoes := updateAsNodesJoin(t)
			var got []string
			refuseNext := func() {
				actions, _ := f.NextWithin(now, Room{Urgent: 1})
				for _, a := range actions {
					got = append(got, a.Node)
					f.Done(a, Outcome{Result: Rejected, Lasting: true}, now)
				}
			}
			if !tc.emptiedFirst {
				refuseNext()
			}
			oldPodGoes()
			refuseNext()
			refuseNext()
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("nodes tried without a pause (-want +got):\n%s", diff)
			}
		})
	}
}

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
			f, now, oldPodGoes := updateAsNodesJoin(t)
			oldPodGoes()
			next := func() []Action {
				actions, _ := f.NextWithin(now, tc.room)
				return actions
			}
			var got []string
			for actions := next(); len(actions) > 0; actions = next() {
				for _, a := range actions {
					got = append(got, a.Node)
					f.Done(a, Outcome{Pod: &Pod{UID: "u"}}, now)
				}
			}
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("nodes served (-want +got):\n%s", diff)
			}
		})
	}
}

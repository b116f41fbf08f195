package plan

import (
	"slices"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
)

var (
	overQuota = Outcome{Result: Rejected, Lasting: true, OverQuota: true}
	forbidden = Outcome{Result: Rejected, Lasting: true}
)

// tried answers all that a Fleet sends at one moment, and returns the nodes concerned.
func tried(f *Fleet, now time.Time, answer Outcome) (nodes []string) {
	for actions, _ := f.Next(now); len(actions) > 0; actions, _ = f.Next(now) {
		for _, a := range actions {
			nodes = append(nodes, a.Node)
			f.Done(a, answer, now)
		}
	}
	return nodes
}

func TestNewNodesLeaveAFullQuotaToAnEmptiedNode(t *testing.T) {
	for name, tc := range map[string]struct {
		ofNewNode, ofEmptiedNode Outcome
		// New nodes are tried again after at least and at most these times.
		least, most time.Duration
	}{
		"a quota refuses both":               {overQuota, overQuota, 25 * time.Second, time.Minute},
		"a quota refuses the emptied node":   {forbidden, overQuota, 25 * time.Second, time.Minute},
		"another rule refuses that node":     {overQuota, forbidden, 0, time.Second},
		"no quota refuses either of the two": {forbidden, forbidden, 0, time.Second},
	} {
		t.Run(name, func(t *testing.T) {
			f, began, oldPodGoes := updateAsNodesJoin(t)
			tried(f, began, tc.ofNewNode)
			oldPodGoes()
			var waited time.Duration
			for waited <= tc.most && !slices.Contains(tried(f, began.Add(waited), tc.ofEmptiedNode), "n1") {
				waited += 100 * time.Millisecond
			}
			if waited < tc.least || waited > tc.most {
				t.Errorf("the next new node waits for %v, want %v to %v", waited, tc.least, tc.most)
			}
		})
	}
}

func TestAQuotaStaysTightWhenNoRefusedNodeIsLeft(t *testing.T) {
	f, now, _ := updateAsNodesJoin(t)
	tried(f, now, overQuota)
	f.DeleteNode("n0")
	if got := tried(f, now.Add(time.Second), overQuota); len(got) > 0 {
		t.Errorf("%v are tried while n9 is between two pods", got)
	}
}

func TestAPodThatDoesNotStopKeepsAFullQuotaForAMinute(t *testing.T) {
	f, began, _ := updateAsNodesJoin(t)
	old := f.nodes["n9"].pods[0].Pod
	old.Terminating, old.DeletedAt = true, began.Unix()
	f.SetPod(&old, began)
	tried(f, began, overQuota)

	actions, wake := f.Next(began.Add(quotaPatience - time.Second))
	if reason := f.reasonOf(f.nodes["n1"]); len(actions) > 0 || reason != reasonQuotaIsOwed {
		t.Errorf("while the pod stops, a new node waits for %q and the Fleet sends %v", reason, actions)
	}
	if wake.IsZero() || wake.After(began.Add(quotaPatience)) {
		t.Fatalf("the Fleet looks again at %v, want a minute after %v", wake, began)
	}
	if diff := cmp.Diff([]string{"n1"}, tried(f, wake, overQuota)); diff != "" {
		t.Errorf("nodes tried after a minute (-want +got):\n%s", diff)
	}
}

func TestAnUpdateStopsUntilARefusedNodeHasItsPod(t *testing.T) {
	wide := deleteFirst
	wide.Unavailable.Value = 3
	s := newSim(t, settings{generation: 1, target: v1, policy: wide}, nodeFor(8, 0), nodeFor(9, 0))
	s.pass(time.Minute)
	s.release(v2)
	s.showSettings(0)
	f, old, now := s.processes[0].fleet, s.podOn("n8"), s.now
	f.SetNode(nodeFor(0, 0).info())
	actions, _ := f.NextWithin(now, Room{Urgent: 1, Patient: 1})
	if len(actions) != 2 || actions[0].Node != "n0" || actions[1].Node != "n8" {
		t.Fatalf("the Fleet begins with %v, want a create on n0 and a delete on n8", actions)
	}
	f.Done(actions[0], overQuota, now)
	f.Done(actions[1], Outcome{}, now)

	accepted := Outcome{Pod: &Pod{UID: "u"}}
	for range 2 {
		if got, reason := tried(f, now, accepted), f.reasonOf(f.nodes["n9"]); len(got) > 0 || reason != reasonQuotaIsFull {
			t.Errorf("while n8 is between two pods, n9 waits for %q, and %v have requests", reason, got)
		}
		now = now.Add(time.Second)
	}
	f.DeletePod(old.Name, old.UID)
	for _, want := range []string{"n8", "n0", "n9"} {
		actions, _ := f.Next(now)
		if len(actions) != 1 || actions[0].Node != want {
			t.Fatalf("the Fleet sends %v, want one request, for %s", actions, want)
		}
		f.Done(actions[0], accepted, now)
	}
}

func TestASurgeLeavesARaisedQuotaToAnEmptyNode(t *testing.T) {
	s := newSim(t, settings{generation: 1, target: v1, policy: surge}, nodeFor(9, 0))
	s.pass(time.Minute)
	f, now := s.processes[0].fleet, s.now
	f.SetNode(nodeFor(0, 0).info())
	for range 10 {
		now = now.Add(refusalSchedule.longest)
		tried(f, now, overQuota)
	}
	s.now = now
	s.release(v2)
	s.showSettings(0)
	var got []string
	for range 2 {
		now = now.Add(refusalSchedule.longest)
		got = append(got, tried(f, now, overQuota)...)
	}
	got = append(got, tried(f, now.Add(refusalSchedule.longest), Outcome{Pod: &Pod{UID: "u"}})...)
	if diff := cmp.Diff([]string{"n0", "n0", "n0", "n9"}, got); diff != "" {
		t.Errorf("nodes tried (-want +got):\n%s", diff)
	}
}

// joinOverQuota has the creates of one round refused, and lets their backoff pass.
func (s *sim) joinOverQuota(n simNode) {
	if s.nodes[n.name].name == "" {
		s.putNode(n)
	}
	s.showSettings(0)
	p := s.processes[0]
	s.showNodes(p, everything)
	s.think(p)
	for len(p.requests) > 0 {
		r := p.requests[0]
		if r.Verb == Create {
			s.execute(p, r, refused)
		}
		s.reply(p, r)
	}
	s.now = s.now.Add(refusalSchedule.first)
	s.showPods(p, everything)
	s.think(p)
}

// checkOwedQuotaStays holds a node that a quota has refused back from what an update is about to free.
func (s *sim) checkOwedQuotaStays(p *process, r *request) {
	if refused := p.books.overQuota[r.subject]; refused == nil || refused.under != r.under || r.Purpose != ToServe || r.EndsGap {
		return
	}
	for name, t := range p.books.taken {
		old, node := p.pods[t.by.Pod], p.nodes[name]
		stopping := old.UID == t.by.UID && old.Terminating && s.now.Sub(time.Unix(old.DeletedAt, 0)) < quotaPatience
		if stopping && t.emptiedBy(p, r.under) && p.pods.count(name, anyPod) == 1 && node.name != "" && !node.down && !node.tainted && p.selects(node) && p.inShare(name) {
			s.violate("quota: %s may take what %s is about to free", r.Pod, old.Name)
		}
	}
}

// checkEmptyNodeGetsQuotaFirst keeps an update off serving nodes while a quota keeps another node empty.
func (s *sim) checkEmptyNodeGetsQuotaFirst(p *process, r *request) {
	if r.Purpose != ToUpdate || r.Verb != Create && r.Verb != Delete || p.books.taken[r.Node] != nil ||
		p.pods.count(r.Node, anyPod) != 1 || p.pods.count(r.Node, simPod.serving) != 1 {
		return
	}
	for _, name := range s.nodeNames() {
		refused := p.books.overQuota[p.fleet.nodes[name]]
		if refused != nil && refused.Purpose == ToServe && refused.under == r.under && p.pods.count(name, anyPod) == 0 && p.takesAsEligible(refused.Action) && !p.nodes[name].down {
			s.violate("quota for an empty node: %s of %s goes on with the update while node %s is refused", r.Verb, r.Pod, name)
		}
	}
}

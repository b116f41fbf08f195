package plan

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/release"
)

// This file models a cluster: an API server with its watches, a scheduler and
// kubelets. process_test.go runs Fleets against it.

type simNode struct {
	name, zone    string
	pool          pool
	down, tainted bool
	// full is true when there is room for one pod and not for two.
	full bool
	// cramped is true when there is room for no further pod at all.
	cramped bool
	// scarce is the cause that a lack of room shows as, if not as insufficient resources.
	scarce Cause
	// held has the label of heldSelector, and drained runs no workload.
	held, cordoned, drained bool
	// sick is true when every pod crashes there, and shuttingDown when the kubelet
	// of a down node fails every pod.
	sick, shuttingDown bool
	// lacksSecret is true when no new pod can start there, and cutOff when no image can be pulled.
	lacksSecret, cutOff bool
	// cannotMount is true when no new pod gets its volumes there.
	cannotMount bool
	// lacksNetwork is true for a node that is not Ready, although its kubelet runs pods.
	lacksNetwork bool
}

func (n simNode) info() *eligibility.Node {
	info := &eligibility.Node{Name: n.name, Ready: !n.down && !n.lacksNetwork, Complains: !n.down && n.lacksNetwork, Labels: map[string]string{"zone": n.zone, "pool": string(n.pool)}}
	if info.Cordoned = n.cordoned; n.held {
		info.Labels["job"] = "true"
	}
	if n.tainted {
		info.Taints = []corev1.Taint{{Key: "dedicated", Effect: corev1.TaintEffectNoSchedule}}
	}
	return info
}

type simPod struct {
	Pod
	image       image
	incarnation int
	relieves    string
	// admitted is true once a kubelet that aligns CPUs has accepted the pod.
	admitted bool
}

func (p simPod) live() bool    { return !p.Terminating && !p.Dead }
func (p simPod) serving() bool { return p.Ready && !p.Terminating }

// change is an entry in a watch.
type change[T any] struct {
	object  T
	deleted bool
}

type podSet map[string]simPod

func (s podSet) sorted() []simPod {
	out := make([]simPod, 0, len(s))
	for _, name := range slices.Sorted(maps.Keys(s)) {
		out = append(out, s[name])
	}
	return out
}

func (s podSet) count(node string, is func(simPod) bool) int {
	n := 0
	for _, p := range s {
		if p.Node == node && is(p) {
			n++
		}
	}
	return n
}

func anyPod(simPod) bool { return true }

type world struct {
	now                    time.Time
	version, templateEdits int
	nodes                  map[string]simNode
	pods                   podSet
	// stripsLabels is true while admission removes the revision labels of new pods.
	stripsLabels bool
	// stripsOverrides is true while it removes their record of overrides.
	stripsOverrides bool
	// revisionWritesFail is true while a webhook on ControllerRevisions is down.
	revisionWritesFail bool
	// lostRevision is true once a pod may be without its revision.
	lostRevision bool
	// probesFailUntil is when something that all pods depend on is back.
	probesFailUntil time.Time

	registry

	podLog      []change[simPod]
	nodeLog     []change[simNode]
	settingsLog []settings
}

var beginning = time.Unix(1_800_000_000, 0)

func newWorld(first settings) *world {
	return &world{now: beginning, nodes: map[string]simNode{}, pods: podSet{}, registry: newRegistry(), settingsLog: []settings{first}}
}

func (w *world) settings() settings { return w.settingsLog[len(w.settingsLog)-1] }

func (w *world) edit(change func(*settings)) {
	s := w.settings()
	change(&s)
	if s.target != w.settings().target {
		s.generation++
		w.templateEdits++
		if s.permit != nil {
			s.permit = &release.Permit{Phase: release.Waiting}
		}
	}
	w.settingsLog = append(w.settingsLog, s)
}

func (w *world) nodeNames() []string { return slices.Sorted(maps.Keys(w.nodes)) }

func (w *world) putNode(n simNode) {
	w.nodes[n.name] = n
	w.nodeLog = append(w.nodeLog, change[simNode]{object: n})
}

func (w *world) editNode(name string, change func(*simNode)) {
	n := w.nodes[name]
	change(&n)
	w.putNode(n)
	for _, p := range w.pods.sorted() {
		if n.down && p.Node == name && p.Ready {
			w.failProbe(p)
		}
	}
}

func (w *world) removeNode(name string) {
	w.nodeLog = append(w.nodeLog, change[simNode]{object: w.nodes[name], deleted: true})
	delete(w.nodes, name)
}

func (w *world) putPod(p simPod) simPod {
	w.version++
	p.ResourceVersion, p.Symptom = strconv.Itoa(w.version), w.symptomOf(p)
	w.pods[p.Name] = p
	w.podLog = append(w.podLog, change[simPod]{object: p})
	return p
}

func (w *world) removePod(p simPod) {
	delete(w.pods, p.Name)
	w.podLog = append(w.podLog, change[simPod]{object: p, deleted: true})
}

func (w *world) deletePod(p simPod) {
	if p.Terminating {
		return
	}
	grace, _ := p.image.stopping()
	p.Terminating, p.DeletedAt, p.Due = true, w.now.Unix(), w.now.Unix()+grace
	// As PodFrom reads the timestamps, which are whole seconds.
	if p.Ready || p.UnreadySince == p.DeletedAt && !p.Dead && grace > 0 {
		p.ServedUntil = w.now.Unix()
	}
	if p = w.putPod(p); !p.Bound || p.Dead {
		w.removePod(p)
	}
}

func (w *world) failProbe(p simPod) {
	if p.Ready {
		p.Ready, p.ReadySince, p.UnreadySince = false, 0, w.now.Unix()
	}
	w.putPod(p)
}

func (w *world) failPod(p simPod) {
	p.Dead, p.Trouble = true, trouble(CausePodFailing, "Evicted")
	w.failProbe(p)
}

// stopsAt is when the kubelet is done with a terminating pod.
func (p simPod) stopsAt() time.Time {
	_, takes := p.image.stopping()
	return time.Unix(p.DeletedAt+takes, 0)
}

func (w *world) crashPod(p simPod) {
	p.Trouble = trouble(CauseCrashLoop, "exit code 1")
	p.Restarts++
	w.failProbe(p)
}

// run lets the scheduler, the kubelet or the pod collector take a pod one step on.
func (w *world) run(p simPod) {
	n, exists := w.nodes[p.Node]
	switch {
	case !exists && p.Bound:
		p.Terminating = true
		w.removePod(p)
	case !exists || p.Dead && !p.Terminating:
	case !p.Bound:
		w.schedule(p, n)
	case n.down:
		if n.shuttingDown && !p.Terminating {
			p.Dead, p.Trouble = true, &Trouble{Cause: CauseKubeletRefused, Detail: "NodeShutdown", refused: true}
			w.failProbe(p)
		}
	case p.Terminating:
		if !w.now.Before(p.stopsAt()) {
			w.removePod(p)
		}
	case !w.admit(p, n) || w.lacksVolumes(p) || !w.pullFor(p):
	case n.lacksSecret && !p.Ready:
		if !p.Trouble.dooms() {
			p.Trouble = trouble(CauseBadConfig, "secret not found")
			w.putPod(p)
		}
	case n.sick || p.has(fatal) || p.image == flaky && p.Restarts > 0:
		if p.Ready || p.Restarts < 3 {
			w.crashPod(p)
		}
	case p.Ready && p.image == flaky:
		w.crashPod(p)
	case !p.Ready && p.image != broken && p.image != alsoBroken && !p.has(stuck) && !w.now.Before(w.probesFailUntil):
		p.Ready, p.ReadySince, p.UnreadySince, p.Trouble = true, w.now.Unix(), 0, nil
		w.putPod(p)
	}
}

func (w *world) schedule(p simPod, n simNode) {
	placed := func(q simPod) bool { return q.Bound && !q.Dead }
	var cause Cause
	switch {
	case n.tainted || !p.image.selects(n):
		cause = CauseUnschedulable
	case p.image.hasPort() && w.pods.count(n.name, func(q simPod) bool { return placed(q) && q.image.hasPort() }) > 0:
		cause = CausePodConflict
	case n.scarce != CauseTopologyRefused && w.lacksRoom(n, placed):
		cause = cmp.Or(n.scarce, CauseInsufficientResources)
	}
	switch {
	case cause == "":
		p.Bound, p.Trouble = true, nil
	case p.Trouble == nil || p.Trouble.Cause != cause:
		p.Trouble = trouble(cause, "no place")
	default:
		return
	}
	w.putPod(p)
}

func (w *world) createPod(p simPod) simPod {
	p.UID, p.Created = types.UID("uid-"+strconv.Itoa(w.version)), w.now.Unix()
	if w.stripsOverrides {
		p.Overrides = ""
	}
	if w.stripsLabels {
		p.Hash, p.Generation = "", ""
	}
	return w.putPod(p)
}

// serve answers a request as the API server and the writer together would.
func (w *world) serve(a Action, incarnation int) Outcome {
	p, exists := w.pods[a.Pod]
	switch a.Verb {
	case Create:
		if exists {
			return Outcome{Result: Raced}
		}
		p = w.createPod(simPod{image: imageOf(a.Revision), incarnation: incarnation, Pod: Pod{
			Name: a.Pod, Node: a.Node, Hash: string(a.Revision.Hash), Generation: strconv.FormatInt(a.Revision.Generation, 10),
			Overrides: a.Overrides, Mark: a.Mark, Trial: a.Trial, NodeWasBroken: a.NodeWasBroken,
		}})
		return Outcome{Pod: &p.Pod}
	case Survey:
		for _, p := range w.pods.sorted() {
			if p.Node == a.Node || p.Name == a.Pod {
				return Outcome{Pod: &p.Pod}
			}
		}
		return Outcome{}
	case Pull, RemovePuller:
		return w.servePuller(a)
	case Inspect:
		return Outcome{Drained: w.nodes[a.Node].drained}
	case Measure:
		return w.measure(a)
	default:
	}

	switch {
	case !exists || p.incarnation != incarnation:
		return Outcome{Result: Gone}
	case a.Verb == Lookup:
	case a.Verb == Release && p.UID != a.UID:
		return Outcome{Result: Gone}
	case a.Verb == Release || p.UID != a.UID || a.ResourceVersion != "" && a.ResourceVersion != p.ResourceVersion:
		return Outcome{Result: Raced}
	case a.Verb == Delete:
		w.deletePod(p)
	case a.Verb == Adopt:
		p.Orphan = false
		p = w.putPod(p)
	case a.Verb == Relabel:
		p.Hash = string(a.Revision.Hash)
		p = w.putPod(p)
	case a.Verb == Confirm && p.relieves != a.Mark:
		p.relieves = a.Mark
		p = w.putPod(p)
	}
	return Outcome{Pod: &p.Pod}
}

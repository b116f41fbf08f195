package watches

import (
	"bytes"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/stock"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/wake"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

const daemonSetKind = "DaemonSet"

// seenPod is a pod that matches a DaemonSet's selector.
type seenPod struct {
	*plan.Pod
	// ours is true for a pod that the DaemonSet controls or may adopt.
	ours bool
	// byStock is true for one of ours that the stock controller created.
	byStock bool
	// ofNamesake is true for one of another DaemonSet of the same name.
	ofNamesake bool
	// queued is true for one that the scheduler has yet to deal with.
	queued bool
}

// Belongs reports whether a DaemonSet controls a pod or may adopt it.
func Belongs(pod *corev1.Pod, uid types.UID, selector labels.Selector) bool {
	return selector.Matches(labels.Set(pod.Labels)) && mayControl(pod, uid)
}

func mayControl(pod *corev1.Pod, uid types.UID) bool {
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		return owner.UID == uid
	}
	return pod.DeletionTimestamp == nil
}

// createdByStock tells a create from the garbage collector's patches and, on k3s,
// the kubelet's, which come under the same field manager.
func createdByStock(pod *corev1.Pod) bool {
	for _, entry := range pod.ManagedFields {
		if stock.IsFieldManager(entry.Manager) && entry.Subresource == "" && entry.FieldsV1 != nil &&
			bytes.Contains(entry.FieldsV1.GetRawBytes(), []byte(`"f:containers"`)) {
			return true
		}
	}
	return false
}

// PodsConfig is what Pods needs.
type PodsConfig struct {
	// Key, UID and Selector are the DaemonSet's.
	Key      types.NamespacedName
	UID      types.UID
	Selector labels.Selector
	Fleet    *plan.Fleet
	Inbox    *inbox.Inbox
	Strays   *Strays
	// StockCreated is told when the stock controller has created a pod since Started.
	Started      time.Time
	StockCreated func(at time.Time)
}

// Pods tells a Fleet of one DaemonSet's pods, through the inbox.
type Pods struct {
	// Scheduling is told at once, and not through the inbox.
	Scheduling Scheduling

	config PodsConfig
	// listed is true once the watch has delivered its first list.
	listed bool
}

// NewPods returns a Pods to subscribe to PodWatches.
func NewPods(config PodsConfig) *Pods { return &Pods{config: config} }

// selects is true for a pod that the DaemonSet is told of. An orphan shows like any other.
func (w *Pods) selects(pod *corev1.Pod) bool {
	return w.config.Selector.Matches(labels.Set(pod.Labels))
}

// condense takes a pod that is selected, or was until now.
func (w *Pods) condense(pod *corev1.Pod) seenPod {
	ours, owner := mayControl(pod, w.config.UID), ControllingDaemonSet(pod)
	return seenPod{
		Pod: plan.PodFrom(pod), ours: ours, byStock: ours && createdByStock(pod), queued: awaitsScheduler(pod),
		ofNamesake: !ours && owner != nil && owner.Name == w.config.Key.Name,
	}
}

func (w *Pods) postList(all []seenPod) {
	w.Scheduling.saw(all...)
	w.config.Inbox.Post(func(now time.Time) { w.podsListed(all, now) })
}

func (w *Pods) postChange(p seenPod) {
	w.Scheduling.saw(p)
	w.config.Inbox.Post(func(now time.Time) { w.podChanged(p, now) })
}

func (w *Pods) postLeaving(p seenPod) {
	w.Scheduling.saw(p)
	w.config.Inbox.Post(func(time.Time) { w.podLeft(p) })
}

// CatchUp tells the Fleet of the strays that have been found, and reports whether
// it has been told of all pods.
func (w *Pods) CatchUp() bool {
	if !w.listed {
		return false
	}
	for _, p := range w.config.Strays.take(w.config.UID) {
		if !w.config.Fleet.Knows(p.name) {
			w.config.Fleet.Stray(p.name, p.uid)
		}
	}
	return true
}

func (w *Pods) podsListed(all []seenPod, now time.Time) {
	ours := make([]*plan.Pod, 0, len(all))
	for _, p := range all {
		if !p.ours {
			w.noteStranger(p)
			continue
		}
		ours = append(ours, p.Pod)
		w.noteCreator(p, w.config.Started, now)
	}
	w.config.Fleet.Relist(ours, now)
	w.listed = true
}

func (w *Pods) podChanged(p seenPod, now time.Time) {
	if !p.ours {
		w.config.Fleet.DeletePod(p.Name, p.UID)
		w.noteStranger(p)
		return
	}
	if !w.config.Fleet.Knows(p.Name) {
		// Creation times are whole seconds, and this pod is known to be new to the watch.
		w.noteCreator(p, w.config.Started.Add(-time.Second), now)
	}
	w.config.Fleet.SetPod(p.Pod, now)
}

func (w *Pods) noteStranger(p seenPod) {
	if p.ofNamesake {
		w.config.Fleet.Occupied(p.Node)
	}
}

// noteCreator notes a pod that the stock controller has created since a time. An
// older one is from before the take-over, however it came into view.
func (w *Pods) noteCreator(p seenPod, since, now time.Time) {
	if created := time.Unix(p.Created, 0); p.byStock && created.After(since) {
		w.config.StockCreated(wake.Earliest(created.Add(time.Second), now))
	}
}

// podLeft handles a pod that the watch no longer shows, which is also what a
// change of labels looks like.
func (w *Pods) podLeft(p seenPod) {
	switch {
	case !p.ours:
		w.config.Fleet.DeletePod(p.Name, p.UID)
		w.config.Fleet.Vacated(p.Node)
	case p.Terminating || p.Orphan:
		w.config.Fleet.DeletePod(p.Name, p.UID)
	default:
		w.config.Fleet.Stray(p.Name, p.UID)
	}
}

// ControllingDaemonSet returns an object's controller if that is a DaemonSet.
func ControllingDaemonSet(o metav1.Object) *metav1.OwnerReference {
	owner := metav1.GetControllerOfNoCopy(o)
	if owner == nil || owner.Kind != daemonSetKind || owner.APIVersion != appsv1.SchemeGroupVersion.String() {
		return nil
	}
	return owner
}

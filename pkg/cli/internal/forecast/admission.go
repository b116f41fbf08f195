package forecast

import (
	"context"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/overrides"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/cli/internal/dryrun"
)

// newPod stands for all pods that are built alike.
type newPod struct {
	*tenant
	// admitted is true if a dry run has shown what admission adds: a priority, a
	// sidecar, a LimitRange's defaults or a RuntimeClass's overhead.
	admitted      bool
	priorityClass string
	mayPreempt    bool
	// refusal is why admission would not let it be created.
	refusal error
}

// podKind tells pods apart that are built differently.
type podKind struct {
	hash      release.Hash
	overrides overrides.Applied
}

// podFor makes one request for each kind of pod, whatever the number of nodes.
func (w *world) podFor(ctx context.Context, n *node, r *revision.Revision, applied overrides.Applied) *newPod {
	kind := podKind{r.Hash, applied}
	if known := w.newPods[kind]; known != nil {
		return known
	}
	builder := daemonpod.NewBuilderWith(w.ds, r, applied)
	p, pod := &newPod{}, builder.Sample(n.Name)
	if !w.lacksNamespace {
		switch admitted, err := builder.Admit(ctx, w.kube, n.Name); {
		case err == nil:
			pod, p.admitted = admitted, true
		case !dryrun.IsRefusal(err):
			w.warn("admission was not asked about the new pod: %v", err)
		case w.mayPass(err, pod):
			w.warn("admission refuses the new pod as things are now: %v", err)
		default:
			p.refusal = err
		}
	}
	p.tenant = tenantOf(pod, daemonpod.Needs(&pod.Spec))
	p.uid, p.name, p.priorityClass = "", w.ds.Name+"-*", pod.Spec.PriorityClassName
	p.mayPreempt = ptr.Deref(pod.Spec.PreemptionPolicy, "") != corev1.PreemptNever
	w.newPods[kind] = p
	return p
}

// mayPass is true for a refusal that the update need not meet: an old pod frees its quota,
// the input has objects that admission goes by, or the controller has rights that the user lacks.
func (w *world) mayPass(refusal error, pod *corev1.Pod) bool {
	says := func(words string) bool { return strings.Contains(refusal.Error(), words) }
	return daemonpod.ExceedsQuota(refusal) || says("blockOwnerDeletion") || apierrors.IsInternalError(refusal) ||
		says("PodSecurity") && w.input.Has("Namespace", pod.Namespace) ||
		says("serviceaccount") && (pod.Spec.ServiceAccountName == "" || w.input.Has("ServiceAccount", pod.Spec.ServiceAccountName)) ||
		says("PriorityClass") && w.input.Has("PriorityClass", pod.Spec.PriorityClassName) ||
		says("RuntimeClass") && w.input.Has("RuntimeClass", ptr.Deref(pod.Spec.RuntimeClassName, ""))
}

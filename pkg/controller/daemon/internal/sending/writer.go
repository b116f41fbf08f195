package sending

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"net/http"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/kubernetes"
	typedcorev1 "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/puller"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// failure sorts an error by what it says of the request's effect.
func failure(verb plan.Verb, err error) plan.Outcome {
	out := plan.Outcome{Result: plan.Unknown, Message: err.Error()}
	code := apierror.Code(err)
	switch {
	case code == http.StatusNotFound && verb != plan.Create && verb != plan.Pull:
		out.Result = plan.Gone
	case code == http.StatusConflict || errors.Is(err, ownership.ErrGone):
		out.Result = plan.Raced
	case code == http.StatusTooManyRequests || errors.As(err, &newPodRefusedError{}):
		out.Result = plan.Rejected
	case code >= 400 && code < 500 && code != http.StatusRequestTimeout:
		out.Result, out.Lasting, out.OverQuota = plan.Rejected, true, daemonpod.ExceedsQuota(err)
	}
	return out
}

// writer turns an action into requests, and decides nothing.
type writer struct {
	// Only client reads pods and nodes whole.
	client, lean kubernetes.Interface
	ds           *appsv1.DaemonSet
	history      *revision.History
	selector     labels.Selector
	builder      *daemonpod.Builder
	// unboundSurveyed is true if a Survey need not list the unbound pods any more.
	unboundSurveyed bool
	clock           clock.PassiveClock
}

func (w writer) pods() typedcorev1.PodInterface { return w.lean.CoreV1().Pods(w.ds.Namespace) }

func (w writer) do(ctx context.Context, a plan.Action) (plan.Outcome, error) {
	switch a.Verb {
	case plan.Create:
		return found(w.builder.Create(ctx, w.lean, a.Node, a.Pod, daemonpod.Marks{Turn: a.Mark, Trial: a.Trial, NodeWasBroken: a.NodeWasBroken}))
	case plan.Delete:
		preconditions := &metav1.Preconditions{UID: &a.UID}
		if a.ResourceVersion != "" {
			preconditions.ResourceVersion = &a.ResourceVersion
		}
		return plan.Outcome{}, w.pods().Delete(ctx, a.Pod, metav1.DeleteOptions{Preconditions: preconditions, GracePeriodSeconds: a.GraceSeconds})
	case plan.Adopt:
		return plan.Outcome{}, ownership.AdoptPod(ctx, w.client, w.ds, a.Pod, a.UID)
	case plan.Release:
		return w.release(ctx, a)
	case plan.Lookup:
		pod, err := w.pods().Get(ctx, a.Pod, metav1.GetOptions{})
		if err == nil && !watches.Belongs(pod, w.ds.UID, w.selector) {
			return plan.Outcome{Result: plan.Gone, Pod: plan.PodFrom(pod)}, nil
		}
		return found(pod, err)
	case plan.Confirm:
		return w.confirm(ctx, a)
	case plan.Relabel:
		return found(w.patch(ctx, a, patchMeta{Labels: map[string]string{appsv1.DefaultDaemonSetUniqueLabelKey: string(a.Revision.Hash)}}))
	case plan.Survey:
		return w.surveyNode(ctx, a)
	case plan.Measure:
		return w.measure(ctx, a)
	case plan.Inspect:
		return w.inspect(ctx, a)
	case plan.Pull:
		return plan.Outcome{}, w.pull(ctx, a)
	case plan.RemovePuller:
		return plan.Outcome{}, puller.Remove(ctx, w.pods(), a.Pod, a.UID)
	}
	return plan.Outcome{}, fmt.Errorf("no request is known for the verb %d", a.Verb)
}

func found(pod *corev1.Pod, err error) (plan.Outcome, error) {
	if err != nil {
		return plan.Outcome{}, err
	}
	return plan.Outcome{Pod: plan.PodFrom(pod)}, nil
}

func (w writer) release(ctx context.Context, a plan.Action) (plan.Outcome, error) {
	pod, err := w.pods().Get(ctx, a.Pod, metav1.GetOptions{})
	switch {
	case err != nil:
		return plan.Outcome{}, err
	case pod.UID != a.UID || !metav1.IsControlledBy(pod, w.ds):
		return plan.Outcome{Result: plan.Gone}, nil
	case w.selector.Matches(labels.Set(pod.Labels)):
		// It has its labels back, and the watch is about to say so.
		return plan.Outcome{Result: plan.Raced}, nil
	}
	return plan.Outcome{}, ownership.ReleasePod(ctx, w.client, w.ds, a.Pod, a.UID)
}

type patchMeta struct {
	UID         types.UID         `json:"uid"`
	Labels      map[string]string `json:"labels,omitempty"`
	Annotations map[string]string `json:"annotations,omitempty"`
}

// patch changes the metadata of the action's pod, and of no later one of its name.
func (w writer) patch(ctx context.Context, a plan.Action, meta patchMeta) (*corev1.Pod, error) {
	meta.UID = a.UID
	patch, err := json.Marshal(map[string]patchMeta{"metadata": meta})
	if err != nil {
		return nil, err
	}
	return w.pods().Patch(ctx, a.Pod, types.MergePatchType, patch, metav1.PatchOptions{})
}

func (w writer) confirm(ctx context.Context, a plan.Action) (plan.Outcome, error) {
	pod, err := w.patch(ctx, a, patchMeta{Annotations: map[string]string{wellknown.AnnotationRelieves: a.Mark}})
	if err == nil && !watches.Belongs(pod, w.ds.UID, w.selector) {
		return plan.Outcome{Result: plan.Gone}, nil
	}
	return found(pod, err)
}

func onNode(name string) metav1.ListOptions {
	return metav1.ListOptions{FieldSelector: fields.OneTermEqualSelector("spec.nodeName", name).String()}
}

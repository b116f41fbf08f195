package sending

import (
	"cmp"
	"context"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// priorityOf is that of one job that carries out the actions.
func priorityOf(actions ...plan.Action) throttle.Priority {
	switch {
	case slices.ContainsFunc(actions, func(a plan.Action) bool { return a.EndsGap }):
		return throttle.Pressing
	case actions[0].Urgent:
		return throttle.Urgent
	}
	return throttle.Patient
}

// room gives as Urgent what actions may take whether or not they end a gap.
func (s *Sender) room() plan.Room {
	pressing := s.line.Room(throttle.Pressing, s.refill)
	urgent := min(pressing, s.line.Room(throttle.Urgent, s.refill))
	return plan.Room{Urgent: urgent, ForGaps: pressing - urgent, Patient: s.line.Room(throttle.Patient, s.refill)}
}

// keepsSchedulersPace is true for a create that no budget limits. All DaemonSets share the places, so
// none waits for a scheduler of its own, which may be slow or missing.
func keepsSchedulersPace(ds *appsv1.DaemonSet, a plan.Action) bool {
	return a.Verb == plan.Create && priorityOf(a) == throttle.Urgent &&
		cmp.Or(ds.Spec.Template.Spec.SchedulerName, corev1.DefaultSchedulerName) == corev1.DefaultSchedulerName
}

// createAtSchedulersPace posts the outcome at once, but in a flood keeps its place until the scheduler has dealt with the pod.
// Pods that are created faster start no sooner, and their events come in bursts that make the API server close watches.
func (s *Sender) createAtSchedulersPace(ctx context.Context, w writer, a plan.Action) {
	dealtWith, forget := s.config.AwaitScheduler(a.Pod)
	defer forget()
	if s.carryOut(ctx, apierror.RequestTimeout, w, a) {
		s.config.Throttle.Linger(ctx, dealtWith)
	}
}

package survey

import (
	"cmp"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// Controller is the program that runs a DaemonSet.
type Controller string

// The controllers. A DaemonSet that none has looked at yet has NoController.
const (
	Baton        Controller = "baton"
	Stock        Controller = "stock"
	NoController Controller = "none"
)

// ControllerOf tells from a DaemonSet's status who runs it: Baton always writes
// conditions, and clears them when it hands a DaemonSet back.
func ControllerOf(ds *appsv1.DaemonSet) Controller {
	switch {
	case slices.ContainsFunc(ds.Status.Conditions, func(c appsv1.DaemonSetCondition) bool { return wellknown.IsCondition(c.Type) }):
		return Baton
	case ds.Status.ObservedGeneration > 0:
		return Stock
	default:
		return NoController
	}
}

// LeftToStock reports whether Baton's annotations have no effect on a DaemonSet.
func LeftToStock(ds *appsv1.DaemonSet) bool {
	return ControllerOf(ds) == Stock && !apis.ManageAnnotated.Manages(ds)
}

// obstacleOf returns the condition that says why Baton is not rolling the template
// out at all, or nil.
func obstacleOf(ds *appsv1.DaemonSet) *appsv1.DaemonSetCondition {
	return cmp.Or(ConditionWith(ds, wellknown.ReasonStockControllerActive), ConditionWith(ds, wellknown.ReasonClaimRefused),
		ConditionWith(ds, wellknown.ReasonRevisionRefused))
}

// TrueCondition returns the condition of that type if it is true, or else nil.
func TrueCondition(ds *appsv1.DaemonSet, t appsv1.DaemonSetConditionType) *appsv1.DaemonSetCondition {
	for i, c := range ds.Status.Conditions {
		if c.Type == t && c.Status == corev1.ConditionTrue {
			return &ds.Status.Conditions[i]
		}
	}
	return nil
}

// ConditionWith returns the first of Baton's conditions with that reason, or nil.
func ConditionWith(ds *appsv1.DaemonSet, reason wellknown.ConditionReason) *appsv1.DaemonSetCondition {
	for i, c := range ds.Status.Conditions {
		if wellknown.IsCondition(c.Type) && c.Reason == string(reason) {
			return &ds.Status.Conditions[i]
		}
	}
	return nil
}

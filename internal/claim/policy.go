package claim

import (
	"context"
	"errors"
	"fmt"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// ErrNoPolicy means that the API server lets through what the claim policy denies.
var ErrNoPolicy = errors.New("the claim policy is not in force, so the stock controller cannot be kept off this DaemonSet; " +
	"apply deploy/manifests/claim-policy.yaml, or install the chart with manage=annotated")

// PolicyInForce tries, as dry runs, the two writes that the claim policy denies.
// It returns ErrNoPolicy if one gets through, and another error if it cannot tell.
func PolicyInForce(ctx context.Context, client kubernetes.Interface, namespace string) error {
	policy, err := probePolicy(ctx, client, namespace)
	if err == nil && policy != inForce {
		return ErrNoPolicy
	}
	return err
}

// policyState is how much of the claim policy the API server enforces.
type policyState int

const (
	absent policyState = iota
	// deniesAdoptionOnly lets the stock controller create a DaemonSet's first revision.
	deniesAdoptionOnly
	inForce
)

func probePolicy(ctx context.Context, client kubernetes.Interface, namespace string) (policyState, error) {
	adoptedClaim := metav1.ObjectMeta{Labels: map[string]string{wellknown.LabelClaim: string(takenOver)}}
	if denied, err := isDenied(ctx, client, namespace, adoptedClaim, wellknown.LabelClaim); !denied {
		return absent, err
	}
	stockRevision := metav1.ObjectMeta{Annotations: map[string]string{wellknown.AnnotationManaged: "true"}}
	if denied, err := isDenied(ctx, client, namespace, stockRevision, wellknown.AnnotationManaged); !denied {
		return deniesAdoptionOnly, err
	}
	return inForce, nil
}

func isDenied(ctx context.Context, client kubernetes.Interface, namespace string, meta metav1.ObjectMeta, key string) (bool, error) {
	const name = "baton-policy-check"
	meta.GenerateName = name + "-"
	owner := ownership.ControllerRef(&appsv1.DaemonSet{ObjectMeta: metav1.ObjectMeta{Name: name, UID: name}})
	// Blocking would need a permission on the owner, which has no part in this.
	owner.BlockOwnerDeletion = nil
	meta.OwnerReferences = []metav1.OwnerReference{owner}

	probe := &appsv1.ControllerRevision{ObjectMeta: meta, Data: emptyData()}
	_, err := client.AppsV1().ControllerRevisions(namespace).Create(ctx, probe, metav1.CreateOptions{DryRun: []string{metav1.DryRunAll}})
	switch {
	case err == nil:
		return false, nil
	// Any other refusal, such as RBAC's, says nothing about the stock controller.
	case strings.Contains(err.Error(), "ValidatingAdmissionPolicy") && strings.Contains(err.Error(), key):
		return true, nil
	}
	return false, fmt.Errorf("checking the claim policy in namespace %s: %w", namespace, err)
}

package revision

import (
	"context"
	"fmt"
	"maps"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/ownership"
)

// Lost returns, ready to be created again, the objects that a release under way
// rests on and that someone has deleted: the stable revision, which is the way
// back, and a target that is marked as aborted. h may be nil.
func (h *History) Lost(inNamespace []*appsv1.ControllerRevision) []*appsv1.ControllerRevision {
	if h == nil || h.Target == nil || h.Stable == h.Target {
		return nil
	}
	var lost []*appsv1.ControllerRevision
	for _, r := range h.records {
		needed := r.revision != nil && (r.revision == h.Stable && r.mark > 0 || r.revision == h.Target && !r.abort.IsZero())
		for _, object := range inNamespace {
			needed = needed && object.Name != r.object.Name
		}
		if needed {
			meta := r.object.ObjectMeta
			lost = append(lost, &appsv1.ControllerRevision{
				ObjectMeta: metav1.ObjectMeta{
					Name: meta.Name, Namespace: meta.Namespace, Labels: meta.Labels,
					Annotations: maps.Clone(meta.Annotations), OwnerReferences: meta.OwnerReferences,
				},
				Data: r.object.Data, Revision: r.object.Revision,
			})
		}
	}
	return lost
}

// Restore creates lost objects again, unless their DaemonSet is going too.
func (s *Store) Restore(ctx context.Context, ds *appsv1.DaemonSet, lost []*appsv1.ControllerRevision) ([]*appsv1.ControllerRevision, error) {
	if len(lost) == 0 {
		return nil, nil
	}
	if _, err := ownership.Fresh(ctx, s.client, ds); err != nil {
		return nil, err
	}
	revisions := s.client.AppsV1().ControllerRevisions(ds.Namespace)
	var restored []*appsv1.ControllerRevision
	for _, object := range lost {
		stored, err := revisions.Create(ctx, object, metav1.CreateOptions{})
		if apierrors.IsAlreadyExists(err) {
			stored, err = revisions.Get(ctx, object.Name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("restoring ControllerRevision %s/%s: %w", ds.Namespace, object.Name, err)
		}
		restored = append(restored, stored)
	}
	return restored, nil
}

package revision

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/internal/naming"
	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/wellknown"
)

// ErrOutdated means that the template has changed again. The watch will bring
// the newer DaemonSet.
var ErrOutdated = errors.New("the DaemonSet has a newer template")

const (
	hashLength = 10
	// maxCollisions bounds the names that one Sync tries.
	maxCollisions = 5
)

// Store writes ControllerRevisions. It keeps no state.
type Store struct {
	client kubernetes.Interface
}

// NewStore returns a Store that writes through the client.
func NewStore(client kubernetes.Interface) *Store { return &Store{client: client} }

// Sync gives the template a revision with the highest number, adopts and
// releases, and returns a History whose Target is set. inNamespace may be stale:
// it only decides whether to write, and what is written rests on fresh reads.
func (s *Store) Sync(ctx context.Context, ds *appsv1.DaemonSet, template *podtemplate.Template, inNamespace []*appsv1.ControllerRevision) (*History, error) {
	selector, err := ownership.Selector(ds)
	if err != nil {
		return nil, err
	}
	hasOrphan := false
	for _, object := range inNamespace {
		tie := tieOf(ds, selector, object)
		hasOrphan = hasOrphan || tie == orphaned
		if tie == strayed {
			if err := ownership.ReleaseRevision(ctx, s.client, ds, object.Name, object.UID); err != nil {
				return nil, err
			}
		}
	}
	if h := Read(ds, template, inNamespace); !hasOrphan && h.Target != nil && h.targetObject().Revision >= h.nextNumber() {
		return h, nil
	}

	fresh, err := ownership.Fresh(ctx, s.client, ds)
	if err != nil {
		return nil, err
	}
	if podtemplate.Generation(fresh) != podtemplate.Generation(ds) {
		return nil, ErrOutdated
	}
	objects, err := s.listAndAdopt(ctx, fresh, selector)
	if err != nil {
		return nil, err
	}
	h := Read(fresh, template, objects)
	target := h.targetObject()
	switch {
	case target == nil:
		target, err = s.create(ctx, fresh, selector, template, h.nextNumber())
	case target.Revision < h.nextNumber():
		target, err = s.patch(ctx, target, change{Revision: h.nextNumber()})
	}
	if err != nil {
		return nil, err
	}
	objects = slices.DeleteFunc(objects, func(o *appsv1.ControllerRevision) bool { return o.Name == target.Name })
	if h = Read(fresh, template, append(objects, target)); h.Target == nil {
		return nil, fmt.Errorf("ControllerRevision %s/%s was stored with other labels, owner or data than were sent; exempt it from mutating admission", target.Namespace, target.Name)
	}
	return h, nil
}

func (s *Store) listAndAdopt(ctx context.Context, ds *appsv1.DaemonSet, selector labels.Selector) ([]*appsv1.ControllerRevision, error) {
	list, err := s.client.AppsV1().ControllerRevisions(ds.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
	if err != nil {
		return nil, fmt.Errorf("listing the revisions of DaemonSet %s/%s: %w", ds.Namespace, ds.Name, err)
	}
	objects := make([]*appsv1.ControllerRevision, len(list.Items))
	for i := range list.Items {
		object := &list.Items[i]
		if tieOf(ds, selector, object) == orphaned {
			if object, err = ownership.AdoptRevision(ctx, s.client, ds, object.Name, object.UID); err != nil {
				return nil, err
			}
		}
		objects[i] = object
	}
	return objects, nil
}

// create stores the template. Its name follows from the data and the collision
// count, so two controllers, or a retry, arrive at the same object.
func (s *Store) create(ctx context.Context, ds *appsv1.DaemonSet, selector labels.Selector, template *podtemplate.Template, number int64) (*appsv1.ControllerRevision, error) {
	revisions := s.client.AppsV1().ControllerRevisions(ds.Namespace)
	collisions := ptr.Deref(ds.Status.CollisionCount, 0)
	for range maxCollisions {
		object, err := newObject(ds, template, number, collisions)
		if err != nil {
			return nil, err
		}
		if tieOf(ds, selector, object) != owned {
			return nil, fmt.Errorf("DaemonSet %s/%s would not own its revisions; leave %s out of its selector and %s out of its labels",
				ds.Namespace, ds.Name, appsv1.DefaultDaemonSetUniqueLabelKey, wellknown.LabelClaim)
		}
		stored, err := revisions.Create(ctx, object, metav1.CreateOptions{})
		if err == nil {
			return stored, nil
		}
		if apierrors.IsAlreadyExists(err) {
			stored, err = revisions.Get(ctx, object.Name, metav1.GetOptions{})
		}
		if err != nil {
			return nil, fmt.Errorf("creating ControllerRevision %s/%s: %w", ds.Namespace, object.Name, err)
		}
		if Read(ds, template, []*appsv1.ControllerRevision{stored}).Target != nil {
			return stored, nil
		}
		collisions++
		patch := fmt.Appendf(nil, `{"metadata":{"uid":%q},"status":{"collisionCount":%d}}`, ds.UID, collisions)
		if _, err := s.client.AppsV1().DaemonSets(ds.Namespace).Patch(ctx, ds.Name, types.MergePatchType, patch, metav1.PatchOptions{}, "status"); err != nil {
			return nil, fmt.Errorf("raising the collision count of DaemonSet %s/%s: %w", ds.Namespace, ds.Name, err)
		}
	}
	return nil, fmt.Errorf("%d names for the next revision of DaemonSet %s/%s were taken; the next attempt tries others", maxCollisions, ds.Namespace, ds.Name)
}

func newObject(ds *appsv1.DaemonSet, template *podtemplate.Template, number int64, collisions int32) (*appsv1.ControllerRevision, error) {
	data, err := template.Patch()
	if err != nil {
		return nil, err
	}
	hash := string(hashOf(data, collisions))
	annotations := maps.Clone(ds.Annotations)
	// The claim policy knows the stock controller's revisions by this one.
	delete(annotations, wellknown.AnnotationManaged)
	for _, mark := range slices.Concat(marks, ForThePlugin()) {
		delete(annotations, mark)
	}
	return &appsv1.ControllerRevision{
		ObjectMeta: metav1.ObjectMeta{
			Name:            naming.Join(ds.Name, hash, validation.DNS1123SubdomainMaxLength),
			Namespace:       ds.Namespace,
			Labels:          labels.Merge(template.Spec.Labels, labels.Set{appsv1.DefaultDaemonSetUniqueLabelKey: hash}),
			Annotations:     annotations,
			OwnerReferences: []metav1.OwnerReference{ownership.ControllerRef(ds)},
		},
		Data:     runtime.RawExtension{Raw: data},
		Revision: number,
	}, nil
}

func hashOf(data []byte, collisions int32) release.Hash {
	return release.Hash(naming.Digest(hashLength, string(data), strconv.Itoa(int(collisions))))
}

// change is a patch to a ControllerRevision.
type change struct {
	Metadata struct {
		UID         types.UID          `json:"uid"`
		Annotations map[string]*string `json:"annotations,omitempty"`
	} `json:"metadata"`
	Revision int64 `json:"revision,omitempty"`
}

func (s *Store) patch(ctx context.Context, object *appsv1.ControllerRevision, c change) (*appsv1.ControllerRevision, error) {
	c.Metadata.UID = object.UID
	patch, err := json.Marshal(c)
	if err != nil {
		return nil, err
	}
	patched, err := s.client.AppsV1().ControllerRevisions(object.Namespace).Patch(ctx, object.Name, types.MergePatchType, patch, metav1.PatchOptions{})
	if err != nil {
		return nil, fmt.Errorf("updating ControllerRevision %s/%s: %w", object.Namespace, object.Name, err)
	}
	return patched, nil
}

package revision

import (
	"slices"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/podtemplate"
)

// Fallback is a history to serve empty nodes from while Store.Sync fails. It is no
// basis for an update, or for a write to revisions.
type Fallback struct {
	History *History
	// Earlier is the DaemonSet at the generation of the History's Target, if that is
	// not its template.
	Earlier *appsv1.DaemonSet
}

// FallbackFor makes do with the objects as they are. If the template has no revision,
// the Target is the latest that was recorded. Where there is none, or the pods have
// left them all behind, it is the template with the hash that it is going to get.
func FallbackFor(ds *appsv1.DaemonSet, template *podtemplate.Template, objects []*appsv1.ControllerRevision, hashesInUse sets.Set[string]) (Fallback, error) {
	objects, err := asIfAdopted(ds, objects)
	if err != nil {
		return Fallback{}, err
	}
	f := Fallback{History: Read(ds, template, objects)}
	if recorded := f.History; recorded.Target == nil {
		unstored, err := newObject(ds, template, recorded.nextNumber(), ptr.Deref(ds.Status.CollisionCount, 0))
		if err != nil {
			return Fallback{}, err
		}
		unstored.CreationTimestamp = ds.CreationTimestamp
		latest := recorded.latest()
		if latest == nil || hashesInUse.Has(string(hashIn(unstored))) || recorded.leftBehind(hashesInUse, func(*Revision) bool { return true }) {
			f.History = Read(ds, template, append(objects, unstored))
		} else {
			f.Earlier = ds.DeepCopy()
			metav1.SetMetaDataAnnotation(&f.Earlier.ObjectMeta, appsv1.DeprecatedTemplateGeneration, strconv.FormatInt(latest.Generation, 10))
			f.History = Read(f.Earlier, latest.Template, objects)
		}
	}
	// No write can bring an outdated mark up to date now.
	if h := f.History; h.leftBehind(hashesInUse, func(r *Revision) bool { return r == h.Stable }) {
		h.Stable = nil
	}
	return f, nil
}

func asIfAdopted(ds *appsv1.DaemonSet, objects []*appsv1.ControllerRevision) ([]*appsv1.ControllerRevision, error) {
	selector, err := ownership.Selector(ds)
	if err != nil {
		return nil, err
	}
	objects = slices.Clone(objects)
	for i, object := range objects {
		if tieOf(ds, selector, object) == orphaned {
			objects[i] = object.DeepCopy()
			objects[i].OwnerReferences = append(objects[i].OwnerReferences, ownership.ControllerRef(ds))
		}
	}
	return objects, nil
}

// latest returns the readable revision with the highest number, or nil.
func (h *History) latest() *Revision {
	var last record
	for _, r := range h.records {
		if r.revision != nil && (last.revision == nil || r.object.Revision > last.object.Revision) {
			last = r
		}
	}
	return last.revision
}

// leftBehind reports whether there are pods, and none is of a revision that matches.
func (h *History) leftBehind(hashesInUse sets.Set[string], matches func(*Revision) bool) bool {
	for hash := range hashesInUse {
		if r := h.Of(hash, ""); r != nil && matches(r) {
			return false
		}
	}
	return len(hashesInUse) > 0
}

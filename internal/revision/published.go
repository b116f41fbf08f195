package revision

import (
	appsv1 "k8s.io/api/apps/v1"
	apiequality "k8s.io/apimachinery/pkg/api/equality"

	"github.com/baton-k8s/baton/staging/wellknown"
)

// ForThePlugin lists the annotations on a ControllerRevision that the controller
// writes and only the plugin reads. They are no part of a History.
func ForThePlugin() []string {
	return []string{wellknown.AnnotationTroubles, wellknown.AnnotationManagerMode}
}

// SameButForThePlugin reports whether two versions of an object differ in nothing else.
func SameButForThePlugin(a, b *appsv1.ControllerRevision) bool {
	bare := func(object *appsv1.ControllerRevision) *appsv1.ControllerRevision {
		object = object.DeepCopy()
		object.ResourceVersion, object.ManagedFields = "", nil
		for _, key := range ForThePlugin() {
			delete(object.Annotations, key)
		}
		return object
	}
	return apiequality.Semantic.DeepEqual(bare(a), bare(b))
}

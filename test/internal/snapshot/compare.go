package snapshot

import (
	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// LostIn describes the objects and fields that another snapshot lacks or has
// changed, or returns "". Added fields do not count: a newer schema has more defaults.
func (s *Snapshot) LostIn(other *Snapshot) string {
	added := func(path cmp.Path) bool {
		entry, isEntry := path.Last().(cmp.MapIndex)
		if !isEntry {
			return false
		}
		before, _ := entry.Values()
		return !before.IsValid()
	}
	return cmp.Diff(byName(s.objects), byName(other.objects), cmp.FilterPath(added, cmp.Ignore()))
}

func byName(objects []unstructured.Unstructured) map[string]map[string]any {
	named := map[string]map[string]any{}
	for _, object := range objects {
		named[object.GetKind()+" "+object.GetName()] = object.Object
	}
	return named
}

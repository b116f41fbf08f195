package feed

import (
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/cache"
)

// Consumer takes what a feed sees, in order and from one goroutine.
type Consumer[O Object, V any] struct {
	// Condense keeps what is used. It runs as each object arrives, so that a long
	// streamed list is never in memory whole.
	Condense func(O) V
	// Replace is given everything there is: at first, and after a gap in the watch.
	Replace     func([]V)
	Set, Delete func(V)
	// Ignore, if set, keeps objects out of lists, where they would take memory until the
	// last has arrived. Set and Delete are still told of them.
	Ignore func(O) bool
}

func newObject[O Object]() O { return reflect.New(reflect.TypeFor[O]().Elem()).Interface().(O) }

// store is a Consumer in the form that a reflector writes to.
type store[O Object, V any] struct{ to Consumer[O, V] }

// condensed is a value with the name that the reflector files it under.
type condensed[V any] struct {
	key   types.NamespacedName
	value V
}

// GetObjectMeta saves keeping an ObjectMeta, which is larger than most values, until a list ends.
func (c *condensed[V]) GetObjectMeta() metav1.Object {
	return &metav1.ObjectMeta{Namespace: c.key.Namespace, Name: c.key.Name}
}

// ignored stands in for every object of a streamed list that the consumer ignores.
var ignored = &metav1.ObjectMeta{}

func (s store[O, V]) ignores(object any) bool {
	o, ok := object.(O)
	return object == any(ignored) || ok && s.to.Ignore != nil && s.to.Ignore(o)
}

// thin takes the ignored objects out of one page of a list.
func (s store[O, V]) thin(page runtime.Object) error {
	if s.to.Ignore == nil {
		return nil
	}
	items, err := meta.ExtractList(page)
	if err != nil {
		return err
	}
	return meta.SetList(page, slices.DeleteFunc(items, func(item runtime.Object) bool { return s.ignores(item) }))
}

func (s store[O, V]) valueOf(object any) V {
	if c, ok := object.(*condensed[V]); ok {
		return c.value
	}
	return s.to.Condense(object.(O))
}

func (s store[O, V]) Transformer() cache.TransformFunc {
	return func(object any) (any, error) {
		o, ok := object.(O)
		switch {
		case !ok:
			return object, nil
		case s.ignores(o):
			return ignored, nil
		}
		return &condensed[V]{types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}, s.to.Condense(o)}, nil
	}
}

func (s store[O, V]) Add(object any) error { return s.Update(object) }

func (s store[O, V]) Update(object any) error {
	s.to.Set(s.valueOf(object))
	return nil
}

func (s store[O, V]) Delete(object any) error {
	s.to.Delete(s.valueOf(object))
	return nil
}

func (s store[O, V]) Replace(objects []any, _ string) error {
	var values []V
	for _, object := range objects {
		if !s.ignores(object) {
			values = append(values, s.valueOf(object))
		}
	}
	s.to.Replace(values)
	return nil
}

func (store[O, V]) Resync() error { return nil }

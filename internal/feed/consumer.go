package feed

import (
	"reflect"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
}

func newObject[O Object]() O { return reflect.New(reflect.TypeFor[O]().Elem()).Interface().(O) }

// store is a Consumer in the form that a reflector writes to.
type store[O Object, V any] struct{ to Consumer[O, V] }

// condensed is a value with the name that the reflector files it under.
type condensed[V any] struct {
	metav1.ObjectMeta
	value V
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
		if !ok {
			return object, nil
		}
		return &condensed[V]{metav1.ObjectMeta{Namespace: o.GetNamespace(), Name: o.GetName()}, s.to.Condense(o)}, nil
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
	values := make([]V, len(objects))
	for i, object := range objects {
		values[i] = s.valueOf(object)
	}
	s.to.Replace(values)
	return nil
}

func (store[O, V]) Resync() error { return nil }

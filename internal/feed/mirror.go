package feed

import (
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
)

// Mirror is a Feed whose consumer only keeps the values. It is safe for concurrent use.
type Mirror[V any] struct {
	*Feed

	mu     sync.Mutex
	values map[types.NamespacedName]V
}

type entry[V any] struct {
	key   types.NamespacedName
	value V
}

// NewMirror returns a Mirror of what condense makes of each object.
func NewMirror[List runtime.Object, O Object, V any](source Source[List], options Options, condense func(O) V) *Mirror[V] {
	m := &Mirror[V]{}
	m.Feed = New(source, options, Consumer[O, entry[V]]{
		Condense: func(o O) entry[V] {
			return entry[V]{types.NamespacedName{Namespace: o.GetNamespace(), Name: o.GetName()}, condense(o)}
		},
		Replace: m.replace, Set: m.set, Delete: m.remove,
	})
	return m
}

// Listed reports whether the first list has arrived.
func (m *Mirror[V]) Listed() bool {
	m.mu.Lock()
	defer m.mu.Unlock()
	return m.values != nil
}

// Values returns what there is, in no order.
func (m *Mirror[V]) Values() []V {
	m.mu.Lock()
	defer m.mu.Unlock()
	return slices.Collect(maps.Values(m.values))
}

func (m *Mirror[V]) replace(all []entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values = make(map[types.NamespacedName]V, len(all))
	for _, e := range all {
		m.values[e.key] = e.value
	}
}

func (m *Mirror[V]) set(e entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.values[e.key] = e.value
}

func (m *Mirror[V]) remove(e entry[V]) {
	m.mu.Lock()
	defer m.mu.Unlock()
	delete(m.values, e.key)
}

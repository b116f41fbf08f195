package plan

import (
	"container/heap"
	"slices"
)

// queue is a heap of nodes from which any node can be removed.
type queue struct {
	nodes []*node
	less  func(a, b *node) bool
	// place is the field in which a node keeps its index plus one.
	place func(*node) *int32
}

func newQueue() queue {
	return queue{
		less: func(a, b *node) bool {
			if a.assessment.endsGap != b.assessment.endsGap {
				return a.assessment.endsGap
			}
			if byGroup := a.assessment.stepGroup().compare(b.assessment.stepGroup()); byGroup != 0 {
				return byGroup < 0
			}
			if a.assessment.order != b.assessment.order {
				return a.assessment.order < b.assessment.order
			}
			return a.name < b.name
		},
		place: func(n *node) *int32 { return &n.queued },
	}
}

func newTimers() queue {
	return queue{
		less:  func(a, b *node) bool { return a.assessment.wake.Before(b.assessment.wake) },
		place: func(n *node) *int32 { return &n.timed },
	}
}

func (q *queue) head() *node {
	if len(q.nodes) == 0 {
		return nil
	}
	return q.nodes[0]
}

func (q *queue) add(n *node) {
	q.nodes = append(q.nodes, n)
	*q.place(n) = int32(len(q.nodes))
	heap.Fix(q, len(q.nodes)-1)
}

func (q *queue) remove(n *node) {
	if at := *q.place(n); at != 0 {
		heap.Remove(q, int(at-1))
	}
}

func (q *queue) Len() int           { return len(q.nodes) }
func (q *queue) Less(i, j int) bool { return q.less(q.nodes[i], q.nodes[j]) }

func (q *queue) Swap(i, j int) {
	q.nodes[i], q.nodes[j] = q.nodes[j], q.nodes[i]
	*q.place(q.nodes[i]), *q.place(q.nodes[j]) = int32(i+1), int32(j+1)
}

func (q *queue) Push(n any) { q.add(n.(*node)) }

func (q *queue) Pop() any {
	last := len(q.nodes) - 1
	n := q.nodes[last]
	*q.place(n) = 0
	q.nodes = slices.Delete(q.nodes, last, last+1)
	return n
}

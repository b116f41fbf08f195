package watches

import (
	"context"
	"sync"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/client-go/kubernetes"

	"github.com/baton-k8s/baton/internal/eligibility"
	"github.com/baton-k8s/baton/internal/feed"
)

// NodeChange is a node that has joined, changed or left.
type NodeChange struct {
	Node         *eligibility.Node
	Joined, Left bool
}

// NodeSubscriber is told of every NodeChange, in order. It must not block.
type NodeSubscriber interface{ NodeChanged(NodeChange) }

// Nodes holds all nodes once, and tells its subscribers of those that change.
type Nodes struct {
	synced *latch

	mu          sync.Mutex
	nodes       map[string]*eligibility.Node
	subscribers map[NodeSubscriber]struct{}
}

// NewNodes returns an empty cache.
func NewNodes() *Nodes {
	return &Nodes{synced: newLatch(), nodes: map[string]*eligibility.Node{}, subscribers: map[NodeSubscriber]struct{}{}}
}

// Watch keeps the cache up to date until ctx ends.
func (c *Nodes) Watch(ctx context.Context, client kubernetes.Interface) {
	feed.New(client.CoreV1().Nodes(), feed.Options{Name: "nodes"}, feed.Consumer[*corev1.Node, *eligibility.Node]{
		Condense: eligibility.NodeFrom,
		Replace:  c.replace,
		Set:      c.set,
		Delete:   c.remove,
	}).Run(ctx)
}

// WaitForSync returns once the cache has filled, or ctx has ended.
func (c *Nodes) WaitForSync(ctx context.Context) { c.synced.wait(ctx) }

// Subscribe calls present with every node there is, and sends s all later changes.
func (c *Nodes) Subscribe(s NodeSubscriber, present func(*eligibility.Node)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, node := range c.nodes {
		present(node)
	}
	c.subscribers[s] = struct{}{}
}

// Unsubscribe ends a subscription.
func (c *Nodes) Unsubscribe(s NodeSubscriber) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.subscribers, s)
}

func (c *Nodes) set(node *eligibility.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	old := c.nodes[node.Name]
	if old != nil && old.Equal(node) {
		return
	}
	c.nodes[node.Name] = node
	c.broadcast(NodeChange{Node: node, Joined: old == nil})
}

func (c *Nodes) remove(node *eligibility.Node) {
	c.mu.Lock()
	defer c.mu.Unlock()
	delete(c.nodes, node.Name)
	c.broadcast(NodeChange{Node: node, Left: true})
}

func (c *Nodes) replace(all []*eligibility.Node) {
	listed := make(map[string]bool, len(all))
	for _, node := range all {
		listed[node.Name] = true
		c.set(node)
	}
	// Only this goroutine writes the map, so it may read it without the lock.
	for name, node := range c.nodes {
		if !listed[name] {
			c.remove(node)
		}
	}
	c.synced.set()
}

func (c *Nodes) broadcast(change NodeChange) {
	for s := range c.subscribers {
		s.NodeChanged(change)
	}
}

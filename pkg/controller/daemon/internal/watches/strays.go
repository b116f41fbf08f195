package watches

import (
	"context"
	"sync"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/metadata"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/ownership"
)

// strayPageSize is small because a page is in memory three times over while it is decoded,
// and the sweep may outlast the start, when the heap is full.
const strayPageSize = 100

type podRef struct {
	name string
	uid  types.UID
}

// Strays holds the pods whose labels were changed while no controller ran. No
// selector's watch shows them, and unless they are released they are deleted with
// their DaemonSet.
type Strays struct {
	objects *Objects
	enqueue func(types.NamespacedName)

	mu      sync.Mutex
	byOwner map[types.UID][]podRef
}

// NewStrays returns a Strays that enqueues the DaemonSet of each pod that it finds.
func NewStrays(objects *Objects, enqueue func(types.NamespacedName)) *Strays {
	return &Strays{objects: objects, enqueue: enqueue, byOwner: map[types.UID][]podRef{}}
}

// Find looks once through all pods that still have one of their two revision labels.
func (s *Strays) Find(ctx context.Context, client metadata.Interface) {
	const hash = appsv1.DefaultDaemonSetUniqueLabelKey
	for _, among := range []string{hash, daemonpod.LabelGeneration + ",!" + hash} {
		s.findAmong(ctx, client.Resource(corev1.SchemeGroupVersion.WithResource("pods")), among)
	}
}

func (s *Strays) findAmong(ctx context.Context, pods metadata.ResourceInterface, labelSelector string) {
	// The only error is the end of ctx.
	_ = wait.PollUntilContextCancel(ctx, 10*time.Second, true, func(ctx context.Context) (bool, error) {
		options := metav1.ListOptions{LabelSelector: labelSelector, Limit: strayPageSize}
		selectors := map[types.UID]labels.Selector{}
		for {
			page, err := pods.List(ctx, options)
			if err != nil {
				klog.FromContext(ctx).V(2).Info("Could not look for relabelled pods; will try again", "err", err)
				return false, nil
			}
			for i := range page.Items {
				s.noteIfStray(&page.Items[i], selectors)
			}
			if options.Continue = page.Continue; options.Continue == "" {
				return true, nil
			}
		}
	})
}

func (s *Strays) noteIfStray(pod metav1.Object, selectors map[types.UID]labels.Selector) {
	owner := ControllingDaemonSet(pod)
	if owner == nil {
		return
	}
	key := types.NamespacedName{Namespace: pod.GetNamespace(), Name: owner.Name}
	selector, ok := selectors[owner.UID]
	if !ok {
		selector = labels.Everything()
		if ds, ok := s.objects.Refresh(key); ok && ds.UID == owner.UID && ds.Managed {
			if own, err := ownership.Selector(ds.DaemonSet); err == nil {
				selector = own
			}
		}
		selectors[owner.UID] = selector
	}
	if selector.Matches(labels.Set(pod.GetLabels())) {
		return
	}
	s.mu.Lock()
	s.byOwner[owner.UID] = append(s.byOwner[owner.UID], podRef{pod.GetName(), pod.GetUID()})
	s.mu.Unlock()
	s.enqueue(key)
}

func (s *Strays) take(owner types.UID) []podRef {
	s.mu.Lock()
	defer s.mu.Unlock()
	found := s.byOwner[owner]
	delete(s.byOwner, owner)
	return found
}

// Forget drops the strays of a DaemonSet that Baton no longer runs.
func (s *Strays) Forget(owner types.UID) { s.take(owner) }

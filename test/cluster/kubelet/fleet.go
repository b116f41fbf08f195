// Package kubelet simulates the kubelets of all nodes of a cluster with one pod
// watch. No container runs: it writes the status that a kubelet would, and
// confirms deletions.
//
// Each field of a pod's Behavior comes from the first of these that sets it:
// Fleet.SetPod, Fleet.SetNode, the pod's Annotation, Options.Default. Capacity is
// the node's allocatable, which the scheduler enforces.
//
// Before a pod starts, its node pulls the images that it lacks, one at a time. How a
// pull fares goes by the image: see Fleet.SetPull.
package kubelet

import (
	"cmp"
	"context"
	"fmt"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	coreinformers "k8s.io/client-go/informers/core/v1"
	"k8s.io/client-go/kubernetes"
	corelisters "k8s.io/client-go/listers/core/v1"
	"k8s.io/client-go/tools/cache"
	"k8s.io/client-go/util/workqueue"
)

const (
	workers    = 16
	retryAfter = 200 * time.Millisecond
	byNode     = "node"
)

// Options configure a Fleet.
type Options struct {
	// Default is the behaviour of pods for which nothing else is set.
	Default Behavior
	// Bind binds each daemon pod to the node that its affinity names, without
	// checking that it fits. It stands in for the scheduler in large clusters.
	Bind bool
	// PodWatcher watches the pods in place of the Fleet's client, if it is set.
	PodWatcher kubernetes.Interface
}

// Fleet is the kubelets of a cluster.
type Fleet struct {
	client  kubernetes.Interface
	options Options
	pods    cache.Indexer
	nodes   corelisters.NodeLister
	images  *images
	queue   workqueue.TypedDelayingInterface[string]

	mu       sync.Mutex
	forNode  map[string]Behavior
	forPod   map[types.UID]Behavior
	outages  map[string]outage
	quirks   map[string]Quirks
	admitted sets.Set[types.UID]
	// deleted keeps the moments that the API rounds to seconds.
	deleted map[types.UID]time.Time
}

// Start runs the kubelets until ctx ends.
func Start(ctx context.Context, client kubernetes.Interface, options Options) (*Fleet, error) {
	informer := coreinformers.NewPodInformer(cmp.Or(options.PodWatcher, client), metav1.NamespaceAll, 0, cache.Indexers{
		byNode: func(obj any) ([]string, error) { return []string{obj.(*corev1.Pod).Spec.NodeName}, nil },
	})
	nodes := coreinformers.NewNodeInformer(client, 0, nil)
	f := &Fleet{
		nodes:    corelisters.NewNodeLister(nodes.GetIndexer()),
		client:   client,
		options:  options,
		pods:     informer.GetIndexer(),
		queue:    workqueue.NewTypedDelayingQueue[string](),
		forNode:  map[string]Behavior{},
		forPod:   map[types.UID]Behavior{},
		outages:  map[string]outage{},
		quirks:   map[string]Quirks{},
		admitted: sets.New[types.UID](),
		deleted:  map[types.UID]time.Time{},
	}
	f.images = &images{wake: f.wake, settings: map[Image]Pull{}, nodes: map[string]*nodeImages{}, pods: map[types.UID]*podPulls{}}
	context.AfterFunc(ctx, f.queue.ShutDown)
	err := informer.SetTransform(func(obj any) (any, error) {
		if pod, ok := obj.(*corev1.Pod); ok {
			pod.ManagedFields = nil
		}
		return obj, nil
	})
	if err != nil {
		return nil, err
	}
	_, err = informer.AddEventHandler(cache.ResourceEventHandlerFuncs{
		AddFunc:    func(obj any) { f.wake(obj.(*corev1.Pod)) },
		UpdateFunc: func(_, obj any) { f.wake(obj.(*corev1.Pod)) },
		DeleteFunc: f.forget,
	})
	if err != nil {
		return nil, err
	}
	go informer.RunWithContext(ctx)
	go nodes.RunWithContext(ctx)
	if !cache.WaitForCacheSync(ctx.Done(), informer.HasSynced, nodes.HasSynced) {
		return nil, fmt.Errorf("listing pods and nodes for the simulated kubelets: %w", context.Cause(ctx))
	}
	for range workers {
		go f.work(ctx)
	}
	return f, nil
}

// SetNode sets the behaviour of all present and future pods on a node. The zero
// Behavior clears it.
func (f *Fleet) SetNode(node string, b Behavior) {
	f.mu.Lock()
	f.forNode[node] = b
	f.mu.Unlock()
	f.wakeNode(node)
}

// SetPod sets the behaviour of one pod, for example to make it fail now.
func (f *Fleet) SetPod(pod *corev1.Pod, b Behavior) {
	f.mu.Lock()
	f.forPod[pod.UID] = b
	f.mu.Unlock()
	f.wake(pod)
}

func (f *Fleet) wake(pod *corev1.Pod) { f.queue.Add(cache.MetaObjectToName(pod).String()) }

func (f *Fleet) wakeNode(node string) {
	for _, pod := range f.podsOn(node) {
		f.wake(pod)
	}
}

func (f *Fleet) podsOn(node string) []*corev1.Pod {
	objects, _ := f.pods.ByIndex(byNode, node) // Fails only for an unknown index.
	pods := make([]*corev1.Pod, len(objects))
	for i, obj := range objects {
		pods[i] = obj.(*corev1.Pod)
	}
	return pods
}

func (f *Fleet) forget(obj any) {
	if tombstone, ok := obj.(cache.DeletedFinalStateUnknown); ok {
		obj = tombstone.Obj
	}
	pod := obj.(*corev1.Pod)
	f.mu.Lock()
	delete(f.forPod, pod.UID)
	delete(f.deleted, pod.UID)
	f.admitted.Delete(pod.UID)
	f.mu.Unlock()
	f.images.forget(pod)
	for _, sibling := range f.siblings(pod) {
		f.wake(sibling)
	}
}

// siblings returns the other pods of the same controller on a pod's node.
func (f *Fleet) siblings(pod *corev1.Pod) []*corev1.Pod {
	owner := metav1.GetControllerOfNoCopy(pod)
	if owner == nil || pod.Spec.NodeName == "" {
		return nil
	}
	var found []*corev1.Pod
	for _, other := range f.podsOn(pod.Spec.NodeName) {
		if ref := metav1.GetControllerOfNoCopy(other); other.UID != pod.UID && ref != nil && ref.UID == owner.UID {
			found = append(found, other)
		}
	}
	return found
}

func (f *Fleet) work(ctx context.Context) {
	for {
		key, shutDown := f.queue.Get()
		if shutDown {
			return
		}
		if obj, exists, _ := f.pods.GetByKey(key); exists {
			again, err := f.sync(ctx, obj.(*corev1.Pod))
			if current, exists, _ := f.pods.GetByKey(key); !exists || current.(*corev1.Pod).UID != obj.(*corev1.Pod).UID {
				// The pod went during its sync, which may have put it back in line for a pull.
				f.images.forget(obj.(*corev1.Pod))
			}
			if err != nil {
				// Conflicts and an absent API server are routine here, as for a real kubelet.
				again = retryAfter
			}
			if again > 0 {
				f.queue.AddAfter(key, again)
			}
		}
		f.queue.Done(key)
	}
}

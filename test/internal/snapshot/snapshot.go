// Package snapshot saves the objects of a sandbox to a file, and puts them into
// another cluster as they were.
//
// A create through the API server would give each object a new UID, generation,
// creation time and field managers, and drop its status and deletion time. Baton's
// decisions rest on all of those, so Restore writes to etcd instead.
package snapshot

import (
	"context"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"

	"github.com/baton-k8s/baton/test/cluster"
)

// kind is a kind of object that a snapshot holds.
type kind struct {
	name     string
	resource schema.GroupVersionResource
	// etcdPrefix is the start of its objects' keys.
	etcdPrefix string
}

// kinds has owners first, or the garbage collectors would take what is restored.
var kinds = []kind{
	{"Node", corev1.SchemeGroupVersion.WithResource("nodes"), "/registry/minions"},
	{"DaemonSet", appsv1.SchemeGroupVersion.WithResource("daemonsets"), "/registry/daemonsets"},
	{"DaemonRollout", schema.GroupVersionResource{Group: "baton.dev", Version: "v1alpha1", Resource: "daemonrollouts"}, "/registry/baton.dev/daemonrollouts"},
	{"ControllerRevision", appsv1.SchemeGroupVersion.WithResource("controllerrevisions"), "/registry/controllerrevisions"},
	{"Service", corev1.SchemeGroupVersion.WithResource("services"), "/registry/services/specs"},
	{"Pod", corev1.SchemeGroupVersion.WithResource("pods"), "/registry/pods"},
}

// Snapshot is a sandbox's nodes, and the objects of its namespace that Baton reads.
// They are untyped, so that no field depends on the checkout's API types.
type Snapshot struct {
	Namespace string    `json:"namespace"`
	TakenAt   time.Time `json:"takenAt"`

	objects []unstructured.Unstructured
}

// Take reads a sandbox's objects. Nothing may be writing to them.
func Take(ctx context.Context, s *cluster.Sandbox) (*Snapshot, error) {
	client, err := dynamic.NewForConfig(s.Config)
	if err != nil {
		return nil, err
	}
	snapshot := &Snapshot{Namespace: s.Namespace}
	for _, k := range kinds {
		namespace, options := s.Namespace, metav1.ListOptions{}
		if k.name == "Node" {
			namespace, options.LabelSelector = metav1.NamespaceNone, cluster.SandboxLabel+"="+s.Namespace
		}
		list, err := client.Resource(k.resource).Namespace(namespace).List(ctx, options)
		if err != nil {
			return nil, fmt.Errorf("listing the %s of sandbox %s: %w", k.resource.Resource, s.Namespace, err)
		}
		for _, object := range list.Items {
			// It is etcd's revision, and not part of what is stored.
			object.SetResourceVersion("")
			snapshot.objects = append(snapshot.objects, object)
		}
	}
	snapshot.TakenAt = time.Now().UTC()
	return snapshot, nil
}

// Objects returns the objects of a kind, such as "Pod", by name.
func (s *Snapshot) Objects(kind string) []unstructured.Unstructured {
	var found []unstructured.Unstructured
	for _, object := range s.objects {
		if object.GetKind() == kind {
			found = append(found, object)
		}
	}
	return found
}

package main

import (
	"crypto/sha256"
	"fmt"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
)

const (
	namespace = metav1.NamespaceDefault
	// releaseLabel tells a DaemonSet's pods apart without trusting the controller's labels.
	releaseLabel = "release"
	// rateLimit is the requests a second that either controller may send.
	rateLimit = 500

	imagesPerNode = 30
	envVars       = 12
)

var (
	podBehavior = kubelet.Behavior{Start: 500 * time.Millisecond, Stop: 200 * time.Millisecond}
	// agents are the DaemonSets of most scenarios. The first is the one that is updated.
	agents = []string{"logs", "metrics", "network"}
)

func nodeName(i int) string { return fmt.Sprintf("node-%05d", i) }

func newNode(i int) *corev1.Node {
	return build.Node(nodeName(i)).
		Label(corev1.LabelArchStable, "amd64").
		Label(corev1.LabelInstanceTypeStable, "standard-8").
		Label(corev1.LabelTopologyRegion, "north").
		Label(corev1.LabelTopologyZone, fmt.Sprintf("north-%d", i%3)).
		With(func(node *corev1.Node) {
			for image := range imagesPerNode {
				name := fmt.Sprintf("registry.example/team/service-%02d", image)
				node.Status.Images = append(node.Status.Images, corev1.ContainerImage{
					Names:     []string{fmt.Sprintf("%s@sha256:%x", name, sha256.Sum256([]byte(name))), name + ":v1.2.3"},
					SizeBytes: 100 * mebibyte,
				})
			}
		}).Object()
}

// ordinary gives a pod a dozen variables and a volume.
func ordinary(spec *corev1.PodSpec) {
	container := &spec.Containers[0]
	for i := range envVars {
		container.Env = append(container.Env, corev1.EnvVar{Name: fmt.Sprintf("SETTING_%02d", i), Value: fmt.Sprintf("the value of setting %d", i)})
	}
	container.VolumeMounts = []corev1.VolumeMount{{Name: "logs", MountPath: "/var/log", ReadOnly: true}}
	spec.Volumes = []corev1.Volume{{Name: "logs", VolumeSource: corev1.VolumeSource{HostPath: &corev1.HostPathVolumeSource{Path: "/var/log"}}}}
}

func newDaemonSet(name string) *build.DaemonSetBuilder {
	return withRelease(build.DaemonSet(namespace, name).CPU("10m").Pod(ordinary).MaxSurge("1%"), 0)
}

func newDaemonSets(names []string) []*build.DaemonSetBuilder {
	var all []*build.DaemonSetBuilder
	for _, name := range names {
		all = append(all, newDaemonSet(name))
	}
	return all
}

func tagOf(release int) string   { return fmt.Sprintf("v%d", release) }
func imageOf(release int) string { return "registry.example/agent:" + tagOf(release) }

func withRelease(b *build.DaemonSetBuilder, release int) *build.DaemonSetBuilder {
	return b.Image(imageOf(release)).With(func(ds *appsv1.DaemonSet) { ds.Spec.Template.Labels[releaseLabel] = tagOf(release) })
}

// newForeignPod is never bound, so that the simulated kubelets leave it alone.
func newForeignPod(i int) *corev1.Pod {
	pod := &corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: fmt.Sprintf("web-%06d", i), Labels: map[string]string{build.AppLabel: fmt.Sprintf("web-%d", i%500)}},
		Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "web", Image: "registry.example/web:v1"}}},
	}
	ordinary(&pod.Spec)
	return pod
}

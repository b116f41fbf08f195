package revisions

import (
	"bytes"
	"io"
	"net/http"
	"testing"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/baton-k8s/baton/internal/lean"
)

func TestALeanDeleteKeepsItsOptionsAndErrors(t *testing.T) {
	const image, grace = "example.com/only-in-the-spec", int64(7)
	f := newFixture(t)
	config, err := f.BatonConfig()
	f.Must(err)
	var answer bytes.Buffer
	config.Wrap(func(next http.RoundTripper) http.RoundTripper {
		return roundTripper(func(r *http.Request) (*http.Response, error) {
			response, err := next.RoundTrip(r)
			if err == nil {
				answer.Reset()
				response.Body = struct {
					io.Reader
					io.Closer
				}{io.TeeReader(response.Body, &answer), response.Body}
			}
			return response, err
		})
	})
	transport, err := rest.HTTPClientFor(config)
	f.Must(err)
	client, err := lean.NewClient(config, transport, nil)
	f.Must(err)
	// No kubelet ends a pod on this node, so it stays to be looked at.
	pod := f.CreatePod(&corev1.Pod{
		ObjectMeta: metav1.ObjectMeta{Name: "agent"},
		Spec:       corev1.PodSpec{NodeName: "absent", Containers: []corev1.Container{{Name: "agent", Image: image}}},
	})
	pods := client.CoreV1().Pods(f.Namespace)
	stored := func() *corev1.Pod {
		got, err := f.Client.CoreV1().Pods(f.Namespace).Get(t.Context(), pod.Name, metav1.GetOptions{})
		f.Must(err)
		return got
	}

	for name, refused := range map[string]struct {
		pod     string
		options *metav1.DeleteOptions
		is      func(error) bool
	}{
		"another pod of the name": {pod.Name, metav1.NewPreconditionDeleteOptions("another"), apierrors.IsConflict},
		"a pod that has changed":  {pod.Name, metav1.NewRVDeletionPrecondition("1"), apierrors.IsConflict},
		"a pod that is gone":      {"gone", &metav1.DeleteOptions{}, apierrors.IsNotFound},
	} {
		err := pods.Delete(t.Context(), refused.pod, *refused.options)
		if !refused.is(err) || apierrors.IsUnexpectedServerError(err) || stored().DeletionTimestamp != nil {
			t.Fatalf("%s: got %v, and the pod is to go at %v", name, err, stored().DeletionTimestamp)
		}
	}

	f.Must(pods.Delete(t.Context(), pod.Name, metav1.DeleteOptions{Preconditions: metav1.NewUIDPreconditions(string(pod.UID)), GracePeriodSeconds: new(grace)}))
	if got := stored().DeletionGracePeriodSeconds; got == nil || *got != grace {
		t.Errorf("the pod has the grace period %v, want %d", got, grace)
	}
	if got := answer.Bytes(); !bytes.Contains(got, []byte(pod.UID)) || bytes.Contains(got, []byte(image)) {
		t.Errorf("the answer is not the pod's metadata alone: %q", got)
	}
}

package scenario

import (
	"fmt"
	"maps"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// The Services of a blue-green release.
const (
	ActiveService  = "active"
	PreviewService = "preview"
)

// Selector returns the labels by which the DaemonSet, and an unpinned Service, select pods.
func (s *Scenario) Selector() map[string]string { return s.Agent().Object().Spec.Selector.MatchLabels }

// CreateServices creates both Services, opted in to the DaemonRollout.
func (s *Scenario) CreateServices() {
	s.T.Helper()
	for _, name := range []string{ActiveService, PreviewService} {
		_, err := s.Client.CoreV1().Services(s.Namespace).Create(s.T.Context(), &corev1.Service{
			ObjectMeta: metav1.ObjectMeta{Name: name, Annotations: map[string]string{v1alpha1.AnnotationRollout: Agent}},
			Spec:       corev1.ServiceSpec{ClusterIP: corev1.ClusterIPNone, Selector: s.Selector()},
		}, metav1.CreateOptions{})
		s.Must(err)
	}
}

// Service reads a Service.
func (s *Scenario) Service(name string) *corev1.Service {
	s.T.Helper()
	service, err := s.Client.CoreV1().Services(s.Namespace).Get(s.T.Context(), name, metav1.GetOptions{})
	s.Must(err)
	return service
}

// WaitPinned waits until a Service selects only the pods of a revision.
func (s *Scenario) WaitPinned(name, revision string) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("Service %s to select %q", name, revision), func() error {
		if got := s.Service(name).Spec.Selector; got[HashLabel] != revision {
			return fmt.Errorf("selector = %v", got)
		}
		return nil
	})
}

// WaitServicesRestored waits until both Services are unpinned, and checks that nothing of the pin is left.
func (s *Scenario) WaitServicesRestored() {
	s.T.Helper()
	for _, name := range []string{ActiveService, PreviewService} {
		s.WaitPinned(name, "")
		if got := s.Service(name); !maps.Equal(got.Spec.Selector, s.Selector()) || len(got.Labels) > 0 || got.Annotations[v1alpha1.AnnotationPinnedBy] != "" {
			s.T.Errorf("Service %s is left with %v, %v and %v", name, got.Spec.Selector, got.Labels, got.Annotations)
		}
	}
}

package watches

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
)

// Scheduling tells when the scheduler has dealt with a new pod of one DaemonSet.
// The zero value is ready for use.
type Scheduling struct {
	mu      sync.Mutex
	awaited map[string]chan struct{}
}

// Await is called before the pod is created, since the watch may be quicker than the answer.
// dealtWith is closed once the pod is out of the scheduler's queue. forget must be called.
func (s *Scheduling) Await(pod string) (dealtWith <-chan struct{}, forget func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.awaited == nil {
		s.awaited = map[string]chan struct{}{}
	}
	signal := make(chan struct{})
	s.awaited[pod] = signal
	return signal, func() {
		s.mu.Lock()
		defer s.mu.Unlock()
		if s.awaited[pod] == signal {
			delete(s.awaited, pod)
		}
	}
}

func (s *Scheduling) saw(pods ...seenPod) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, p := range pods {
		if signal, ok := s.awaited[p.Name]; ok && !p.queued {
			close(signal)
			delete(s.awaited, p.Name)
		}
	}
}

// awaitsScheduler is false for a pod that is gated or unschedulable too.
func awaitsScheduler(pod *corev1.Pod) bool {
	return pod.Spec.NodeName == "" && pod.DeletionTimestamp == nil &&
		!slices.ContainsFunc(pod.Status.Conditions, func(c corev1.PodCondition) bool { return c.Type == corev1.PodScheduled })
}

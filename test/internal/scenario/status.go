package scenario

import (
	"fmt"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
)

// Counts are the node counts of a DaemonSet's status.
type Counts struct{ Desired, Current, Updated, Ready, Available, Unavailable, Misscheduled int32 }

// Settled returns the counts of a DaemonSet at rest.
func Settled(desired, misscheduled int32) Counts {
	return Counts{Desired: desired, Current: desired, Updated: desired, Ready: desired, Available: desired, Misscheduled: misscheduled}
}

// WaitCounts waits for exactly these counts.
func (s *Scenario) WaitCounts(want Counts) {
	s.T.Helper()
	s.WaitStatus(Agent, fmt.Sprintf("the counts %+v", want), func(status appsv1.DaemonSetStatus) bool {
		return want == Counts{
			Desired: status.DesiredNumberScheduled, Current: status.CurrentNumberScheduled, Updated: status.UpdatedNumberScheduled,
			Ready: status.NumberReady, Available: status.NumberAvailable, Unavailable: status.NumberUnavailable, Misscheduled: status.NumberMisscheduled,
		}
	})
}

// ConditionOf returns a condition of a status, or the zero value.
func ConditionOf(status appsv1.DaemonSetStatus, kind appsv1.DaemonSetConditionType) appsv1.DaemonSetCondition {
	for _, condition := range status.Conditions {
		if condition.Type == kind {
			return condition
		}
	}
	return appsv1.DaemonSetCondition{}
}

// WaitConditionReason waits for a condition's status and reason, and for words in its message.
func (s *Scenario) WaitConditionReason(kind appsv1.DaemonSetConditionType, is bool, reason wellknown.ConditionReason, words ...string) appsv1.DaemonSetCondition {
	s.T.Helper()
	var found appsv1.DaemonSetCondition
	s.WaitStatus(Agent, fmt.Sprintf("%s=%t for the reason %s, naming %q", kind, is, reason, words), func(status appsv1.DaemonSetStatus) bool {
		found = ConditionOf(status, kind)
		return strings.EqualFold(string(found.Status), strconv.FormatBool(is)) && found.Reason == string(reason) && Contains(found.Message, words...) == nil
	})
	return found
}

// WaitBlocked waits until Blocked gives a cause, and words in its message.
func (s *Scenario) WaitBlocked(cause string, words ...string) {
	s.T.Helper()
	s.WaitConditionReason(wellknown.ConditionBlocked, true, wellknown.ConditionReason(cause), words...)
}

// WaitUnblocked waits until no node is blocked.
func (s *Scenario) WaitUnblocked() {
	s.T.Helper()
	s.WaitCondition(Agent, wellknown.ConditionBlocked, corev1.ConditionFalse)
}

// WaitReason waits until any condition of a DaemonSet has a reason, and returns its
// message. The generation need not be observed: nobody may be running the DaemonSet.
func (s *Scenario) WaitReason(name string, reason wellknown.ConditionReason) string {
	s.T.Helper()
	var message string
	s.Eventually("the reason "+string(reason), func() error {
		conditions := s.Get(name).Status.Conditions
		for _, condition := range conditions {
			if condition.Reason == string(reason) {
				message = condition.Message
				return nil
			}
		}
		return fmt.Errorf("the conditions are %v", conditions)
	})
	return message
}

// WaitEventOfType waits for an event on the DaemonSet, and checks its type and words in its message.
func (s *Scenario) WaitEventOfType(reason wellknown.EventReason, kind string, words ...string) {
	s.T.Helper()
	if event := s.WaitEvent(Agent, string(reason)); event.Type != kind || Contains(event.Message, words...) != nil {
		s.T.Errorf("event %s is %s: %q; want %s with %q", reason, event.Type, event.Message, kind, words)
	}
}

package scenario

import (
	"fmt"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/internal/request"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	batonclient "github.com/baton-k8s/baton/staging/client/versioned/typed/baton/v1alpha1"
	"github.com/baton-k8s/baton/test/cluster/build"
)

// Rollouts returns a client for the namespace's DaemonRollouts.
func (s *Scenario) Rollouts() batonclient.DaemonRolloutInterface {
	s.T.Helper()
	client, err := batonclient.NewForConfig(s.Config)
	s.Must(err)
	return client.DaemonRollouts(s.Namespace)
}

// ApplyRollout applies the DaemonRollout. It takes the inside of a spec in YAML's flow style.
func (s *Scenario) ApplyRollout(spec string) error {
	return s.Apply(s.T.Context(), fmt.Sprintf(
		"apiVersion: baton.dev/v1alpha1\nkind: DaemonRollout\nmetadata: {namespace: %s, name: %s}\nspec: {%s}", s.Namespace, Agent, spec))
}

// DeleteRollout deletes the DaemonRollout.
func (s *Scenario) DeleteRollout() {
	s.T.Helper()
	s.Must(s.Rollouts().Delete(s.T.Context(), Agent, metav1.DeleteOptions{}))
}

// InstallStaged creates a DaemonRollout, the Services of a blue-green one, and the
// DaemonSet with a budget of two nodes. It waits until the first install is complete.
func (s *Scenario) InstallStaged(spec string, changes ...func(*build.DaemonSetBuilder)) {
	s.T.Helper()
	if strings.Contains(spec, "blueGreen") {
		s.CreateServices()
	}
	s.Must(s.ApplyRollout(spec))
	ds := s.Agent().MaxUnavailable("2")
	for _, change := range changes {
		change(ds)
	}
	s.Create(ds)
	s.WaitComplete()
}

// RolloutStatus reads the DaemonRollout's status.
func (s *Scenario) RolloutStatus() v1alpha1.DaemonRolloutStatus {
	s.T.Helper()
	rollout, err := s.Rollouts().Get(s.T.Context(), Agent, metav1.GetOptions{})
	s.Must(err)
	return rollout.Status
}

// Ask requests an action for the revision and step that the release is at.
func (s *Scenario) Ask(action v1alpha1.Action) {
	s.T.Helper()
	s.Must(request.Send(s.T.Context(), s.Rollouts(), Agent, request.For(s.RolloutStatus().Release, action)))
}

// WaitPhase waits for a phase and message in a status that is up to date.
func (s *Scenario) WaitPhase(phase v1alpha1.Phase, message string) (status v1alpha1.DaemonRolloutStatus) {
	s.T.Helper()
	rollouts := s.Rollouts()
	s.Eventually(fmt.Sprintf("phase %s with %q", phase, message), func() error {
		ds, dsErr := s.Client.AppsV1().DaemonSets(s.Namespace).Get(s.T.Context(), Agent, metav1.GetOptions{})
		rollout, err := rollouts.Get(s.T.Context(), Agent, metav1.GetOptions{})
		if err != nil {
			return err
		}
		status = rollout.Status
		current := status.ObservedGeneration == rollout.Generation && status.Request == nil &&
			(dsErr != nil || status.Revision == "" || status.DaemonSetUID == ds.UID && status.TemplateGeneration == podtemplate.Generation(ds))
		if !current || status.Phase != phase || !strings.Contains(status.Message, message) {
			return fmt.Errorf("%s at %s, current: %t, %+v: %s", status.Phase, status.Stage, current, status.Nodes, status.Message)
		}
		return nil
	})
	return status
}

// WaitHeldAt waits until a canary release is held at a step.
func (s *Scenario) WaitHeldAt(step int) v1alpha1.DaemonRolloutStatus {
	s.T.Helper()
	return s.WaitPhase(v1alpha1.PhaseHeld, fmt.Sprintf("step %d of", step))
}

// WaitComplete waits until the release is complete and the DaemonSet is rolled out.
func (s *Scenario) WaitComplete() {
	s.T.Helper()
	s.WaitPhase(v1alpha1.PhaseComplete, "")
	s.WaitRolledOut(Agent)
}

// WaitAborted waits until the release is aborted and its nodes are back, and checks the reason.
func (s *Scenario) WaitAborted(want v1alpha1.AbortReason) {
	s.T.Helper()
	if got := s.WaitPhase(v1alpha1.PhaseAborted, "nodes are back").Abort; got.Reason != want {
		s.T.Errorf("aborted for %s (%s), want %s", got.Reason, got.Message, want)
	}
}

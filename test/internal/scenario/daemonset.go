package scenario

import (
	"fmt"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
)

// Agent starts the scenario's DaemonSet, addressed to the controller that is to
// run it, and with a grace period that no test outlasts.
func (s *Scenario) Agent() *build.DaemonSetBuilder {
	ds := s.DaemonSet(Agent).Pod(func(spec *corev1.PodSpec) { spec.TerminationGracePeriodSeconds = new(int64(3600)) })
	if s.RunBy == BatonBesideStock {
		ds.Managed()
	}
	if s.hasOwnManager {
		ds.With(func(ds *appsv1.DaemonSet) { ds.Labels = map[string]string{ownManagerLabel: s.Namespace} })
	}
	return ds
}

// Install creates the DaemonSet, and waits until every node runs it and, under
// Baton, its revision is the stable one.
func (s *Scenario) Install(ds *build.DaemonSetBuilder) {
	s.T.Helper()
	s.WaitFinished(s.Create(ds).Spec.Template.Spec.Containers[0].Image)
	if s.RunBy != Stock {
		s.WaitStable()
	}
}

// WaitFinished waits until status and pods agree that every node runs an image.
func (s *Scenario) WaitFinished(image string) {
	s.T.Helper()
	s.WaitCensus(Census{tagOf(image): len(s.Nodes)})
	s.WaitRolledOut(Agent)
}

// WaitStable waits until the newest revision is marked as stable.
func (s *Scenario) WaitStable() {
	s.T.Helper()
	s.Eventually("the newest revision to be marked stable", func() error {
		revisions := s.Revisions(Agent)
		if len(revisions) == 0 || revisions[len(revisions)-1].Annotations[wellknown.AnnotationStable] == "" {
			return fmt.Errorf("of %d revisions, the newest has no mark", len(revisions))
		}
		return nil
	})
}

// Edit changes the DaemonSet in one write.
func (s *Scenario) Edit(change func(*build.DaemonSetBuilder)) *appsv1.DaemonSet {
	s.T.Helper()
	return s.Update(Agent, change)
}

// Annotate sets an annotation of the DaemonSet. An empty value removes it.
func (s *Scenario) Annotate(key, value string) {
	s.T.Helper()
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Annotate(key, value) })
}

// SetImage changes the template's image and nothing else.
func (s *Scenario) SetImage(image string) *appsv1.DaemonSet {
	s.T.Helper()
	return s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(image) })
}

// RollTo sets an image and waits until it is rolled out.
func (s *Scenario) RollTo(image string) {
	s.T.Helper()
	s.SetImage(image)
	s.WaitRolledOut(Agent)
}

// Release changes the template to an image whose pods fare as told.
func (s *Scenario) Release(image string, behavior kubelet.Behavior) {
	s.T.Helper()
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image(image).Behave(behavior) })
}

// ReleaseNext is Release with an image that is named after the next generation.
func (s *Scenario) ReleaseNext(behavior kubelet.Behavior) {
	s.T.Helper()
	s.Release(fmt.Sprint("agent:v", s.Get(Agent).Generation+1), behavior)
}

// EditStatus changes the DaemonSet's status, as another writer would.
func (s *Scenario) EditStatus(change func(*appsv1.DaemonSetStatus)) {
	s.T.Helper()
	s.Eventually("a status write", func() error {
		ds := s.Get(Agent)
		change(&ds.Status)
		_, err := s.Client.AppsV1().DaemonSets(s.Namespace).UpdateStatus(s.T.Context(), ds, metav1.UpdateOptions{})
		return err
	})
}

// Orphan deletes the DaemonSet without its pods and revisions, and waits until it is gone.
func (s *Scenario) Orphan() {
	s.T.Helper()
	s.Delete(Agent, metav1.DeletePropagationOrphan)
	s.Eventually("the DaemonSet to go", func() error {
		_, err := s.Client.AppsV1().DaemonSets(s.Namespace).Get(s.T.Context(), Agent, metav1.GetOptions{})
		return Diff(true, apierrors.IsNotFound(err))
	})
}

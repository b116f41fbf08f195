package dropin

import (
	"errors"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestOrphansAreAdoptedWithoutARestart(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(3)
	s.Install(s.DaemonSet(agent).Image("agent:v0"))
	s.RollTo("agent:v1")
	watch := s.Record(agent)
	s.Orphan()

	ds := s.Create(s.DaemonSet(agent))
	s.Eventually("adoption", func() (err error) {
		for _, pod := range s.Pods(agent) {
			err = errors.Join(err, scenario.Diff(ownedBy(ds), pod.OwnerReferences))
		}
		for _, revision := range s.Revisions(agent) {
			err = errors.Join(err, scenario.Diff(ownedBy(ds), revision.OwnerReferences))
		}
		return err
	})
	s.WaitCounts(scenario.Settled(3, 0))
	s.WaitWrites(watch, scenario.Writes{})
	scenario.Expect(t, "revisions", 2, len(s.Revisions(agent)))
}

func TestOrphanThatAppearsLaterIsAdopted(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	watch := s.Record(agent)
	s.PatchPod(s.Pods(agent)[0].Name, `{"metadata":{"ownerReferences":null}}`)
	s.Eventually("adoption", func() error { return scenario.Diff(ownedBy(s.Get(agent)), s.Pods(agent)[0].OwnerReferences) })
	s.WaitWrites(watch, scenario.Writes{})
}

func TestPodThatStopsMatchingIsReleasedAndReplaced(t *testing.T) {
	s := newScenario(t)
	node := s.AddNode()
	s.Install(s.DaemonSet(agent))
	s.PatchPod(s.Pods(agent)[0].Name, `{"metadata":{"labels":{"app":"debug"}}}`)
	s.WaitPodsOn(node)
	s.WaitRolledOut(agent)
	s.Eventually("the release", func() error { return scenario.Diff(nil, s.Pods("debug")[0].OwnerReferences) })
	scenario.Expect(t, "the released pod serves", true, podwatch.Serving(s.Pods("debug")[0]))
}

func TestAnotherControllersPodIsNeverTouched(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	owner, err := s.Client.CoreV1().ConfigMaps(s.Namespace).Create(t.Context(),
		&corev1.ConfigMap{ObjectMeta: metav1.ObjectMeta{Name: "owner"}}, metav1.CreateOptions{})
	s.Must(err)
	foreign := createTwin(s, s.Pods(agent)[0], "foreign", func(pod *corev1.Pod) {
		pod.OwnerReferences = []metav1.OwnerReference{*metav1.NewControllerRef(owner, corev1.SchemeGroupVersion.WithKind("ConfigMap"))}
	})

	watch := s.Record(agent)
	s.SetImage("agent:v2")
	s.WaitWrites(watch, scenario.Writes{Creates: 1, Deletes: 1})
	s.WaitCounts(scenario.Settled(1, 0))
	after, err := s.Client.CoreV1().Pods(s.Namespace).Get(t.Context(), foreign.Name, metav1.GetOptions{})
	s.Must(err)
	scenario.Expect(t, "metadata", foreign.ObjectMeta, after.ObjectMeta, setByServer)
}

package dropin

import (
	"encoding/json"
	"fmt"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const changeCause = "kubernetes.io/change-cause"

// waitHistory waits for revisions, each written as its number and image.
func waitHistory(s *scenario.Scenario, want ...string) {
	s.T.Helper()
	s.Eventually("the history", func() error {
		var got []string
		for _, revision := range s.Revisions(agent) {
			var patch appsv1.DaemonSet
			s.Must(json.Unmarshal(revision.Data.Raw, &patch))
			got = append(got, fmt.Sprint(revision.Revision, " ", patch.Spec.Template.Spec.Containers[0].Image))
		}
		return scenario.Diff(want, got)
	})
}

func TestRollbackRenumbersTheOldRevision(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	first := s.Revisions(agent)[0]
	scenario.Expect(t, "name", agent+"-"+first.Labels[scenario.HashLabel], first.Name)

	s.RollTo("agent:v2")
	s.RollTo("agent:v1")
	waitHistory(s, "2 agent:v2", "3 agent:v1")
	scenario.Expect(t, "the object", first.UID, s.Revisions(agent)[1].UID)
	labels := s.Pods(agent)[0].Labels
	scenario.Expect(t, "hash and generation", []string{first.Labels[scenario.HashLabel], "3"}, []string{labels[scenario.HashLabel], labels["pod-template-generation"]})
}

func TestHistoryKeepsTheLimitAndRevisionsInUse(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent).With(func(ds *appsv1.DaemonSet) { ds.Spec.RevisionHistoryLimit = ptr.To[int32](1) }))
	s.RollTo("agent:v2")
	s.RollTo("agent:v3")
	waitHistory(s, "2 agent:v2", "3 agent:v3")

	for _, image := range []string{"agent:v4", "agent:v5"} {
		s.Edit(func(ds *build.DaemonSetBuilder) { ds.OnDelete().Image(image) })
		s.WaitCounts(scenario.Counts{Desired: 1, Current: 1, Ready: 1, Available: 1})
	}
	waitHistory(s, "3 agent:v3", "5 agent:v5")
}

func TestRevisionNameClashRaisesTheCollisionCount(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	taken := s.Revisions(agent)[0].Name
	s.Delete(agent, metav1.DeletePropagationBackground)
	s.Eventually("the name to be free", func() error {
		_, err := s.Client.AppsV1().ControllerRevisions(s.Namespace).Create(t.Context(), &appsv1.ControllerRevision{
			ObjectMeta: metav1.ObjectMeta{Name: taken},
			Data:       runtime.RawExtension{Raw: []byte(`{"a":"stranger"}`)},
		}, metav1.CreateOptions{})
		return err
	})
	s.WaitPodsOn()

	s.Install(s.DaemonSet(agent))
	scenario.Expect(t, "collisionCount", ptr.To[int32](1), s.Get(agent).Status.CollisionCount)
	waitHistory(s, "1 agent:v1")
}

func TestPodWithAnUnknownHashIsCurrentByItsGeneration(t *testing.T) {
	s := newScenario(t)
	s.AddNode()
	s.Install(s.DaemonSet(agent))
	watch := s.Record(agent)
	pod := s.Pods(agent)[0].Name
	s.PatchPod(pod, `{"metadata":{"labels":{"controller-revision-hash":"unknown"}}}`)
	s.WaitWrites(watch, scenario.Writes{})
	s.PatchPod(pod, `{"metadata":{"labels":{"pod-template-generation":"0"}}}`)
	s.WaitWrites(watch, scenario.Writes{Creates: 1, Deletes: 1})
}

func TestKubectlRollout(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(3)
	rollout := func(args ...string) string {
		return s.Kubectl(append(append([]string{"rollout"}, args...), "daemonset/"+agent)...)
	}
	expectRolledOut := func(image string) {
		t.Helper()
		if out := rollout("status"); !strings.Contains(out, "successfully rolled out") {
			t.Errorf("rollout status printed %q", out)
		}
		serving := 0
		for _, pod := range s.Pods(agent) {
			if pod.DeletionTimestamp == nil && scenario.ImageOf(pod) == image {
				serving++
			}
		}
		scenario.Expect(t, "pods of "+image+" when rollout status returned", 3, serving)
	}

	s.Create(s.DaemonSet(agent).MaxSurge("1").Annotate(changeCause, "first"))
	expectRolledOut("agent:v1")
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image("agent:v2").Annotate(changeCause, "second") })
	expectRolledOut("agent:v2")

	scenario.Expect(t, "history", strings.Fields("daemonset.apps/agent REVISION CHANGE-CAUSE 1 first 2 second"), strings.Fields(rollout("history")))
	if out := rollout("history", "--revision=1"); !strings.Contains(out, "agent:v1") {
		t.Errorf("revision 1 is shown as %q", out)
	}
	// kubectl says so only if the revision's bytes are those that it would have written.
	if out := rollout("undo", "--to-revision=2"); !strings.Contains(out, "skipped rollback") {
		t.Errorf("undo to the current revision printed %q", out)
	}
	rollout("undo")
	expectRolledOut("agent:v1")
	waitHistory(s, "2 agent:v2", "3 agent:v1")

	s.WaitRolledOut(agent)
	watch := s.Record(agent)
	rollout("restart")
	expectRolledOut("agent:v1")
	s.WaitRolledOut(agent)
	scenario.Expect(t, "writes of a restart", scenario.Writes{Creates: 3, Deletes: 3}, scenario.WritesOf(watch))
	scenario.Expect(t, "uncovered nodes", nil, watch.Figures().Uncovered)
}

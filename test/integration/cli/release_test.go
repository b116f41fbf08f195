package cli

import (
	"slices"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// releaseIsRefused also checks that the attempt leaves no trace.
func (s *scene) releaseIsRefused() {
	s.T.Helper()
	before := s.Get(agent)
	s.start("release agent").ends(1, "--manage=all")
	after := s.Get(agent)
	scenario.Expect(s.T, "annotations", before.Annotations, after.Annotations)
	scenario.Expect(s.T, "status", before.Status, after.Status)
}

func TestReleaseUnderManageAllIsRefusedUntilBatonIsGone(t *testing.T) {
	t.Parallel()
	s := &scene{scenario.New(t, cluster.New(t, cluster.Options{}), 1)}
	manager := s.StartManager()
	s.Create(s.DaemonSet("other"))
	s.WaitRolledOut("other")
	s.Install(s.Agent().Managed().Policy(wellknown.AtMostOne))
	s.Annotate(wellknown.AnnotationProgressDeadline, "soon")
	s.WaitConditionReason(wellknown.ConditionStalled, true, wellknown.ReasonInvalidSettings)
	s.releaseIsRefused()

	s.Must(manager.Stop())
	s.Kubectl("create", "deployment", "baton", "--image=baton")
	s.Kubectl("label", "deployment", "baton", "app.kubernetes.io/name=baton")
	s.releaseIsRefused()

	s.Kubectl("delete", "deployment", "baton")
	s.start("release agent").ends(0, "conditions are cleared", "nothing enforces the pod policy AtMostOne")
	s.start("release other --uninstalled").ends(0, "conditions are cleared")
	scenario.Expect(t, "conditions", 0, len(s.Get(agent).Status.Conditions)+len(s.Get("other").Status.Conditions))
	scenario.Expect(t, "the pod policy", "AtMostOne", s.Get(agent).Annotations[wellknown.AnnotationPodPolicy])
}

func TestReleaseIsRefusedWhenAClaimHasOutlivedAChangeOfMode(t *testing.T) {
	t.Parallel()
	s := &scene{scenario.New(t, cluster.New(t, cluster.Options{}), 1)}
	s.RunBy = scenario.BatonBesideStock
	s.Must(scenario.InstallClaimPolicy(t.Context(), s.Cluster))
	manager := s.StartManager("--manage=annotated")
	s.Install(s.Agent().Policy(wellknown.AtMostOne))
	changeMode := func(flag string, marked bool) {
		s.Must(manager.Stop())
		manager.StartWith(flag)
		s.Eventually("the mark of the mode", func() error {
			return scenario.Diff(marked, slices.ContainsFunc(s.Revisions(agent), func(r appsv1.ControllerRevision) bool {
				return metav1.HasAnnotation(r.ObjectMeta, wellknown.AnnotationManagerMode)
			}))
		})
	}
	changeMode("--manage=all", true)
	s.releaseIsRefused()
	changeMode("--manage=annotated", false)
	s.start("release agent").ends(0, "released to the stock controller")
}

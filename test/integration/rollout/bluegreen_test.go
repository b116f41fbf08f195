package rollout

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	admissionv1 "k8s.io/api/admissionregistration/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const (
	blueGreen     = "blueGreen: {activeService: active, previewService: preview, scaleDownDelay: 2s}"
	slowBlueGreen = "blueGreen: {activeService: active, previewService: preview, scaleDownDelay: 1h}"
)

func previewed(s *scenario.Scenario, image string) v1alpha1.DaemonRolloutStatus {
	s.T.Helper()
	s.SetImage(image)
	return s.WaitPhase(v1alpha1.PhaseHeld, "preview")
}

func switched(s *scenario.Scenario) {
	s.T.Helper()
	s.Ask(v1alpha1.ActionPromote)
	s.WaitPhase(v1alpha1.PhaseProgressing, "has switched")
}

func TestBlueGreenSwitchesAllTrafficAtOnce(t *testing.T) {
	t.Parallel()
	for _, policy := range []wellknown.PodPolicy{wellknown.BestEffort, wellknown.AtLeastOne} {
		t.Run(string(policy), func(t *testing.T) {
			s := installed(t, 4, blueGreen, func(ds *build.DaemonSetBuilder) { ds.Policy(policy) })
			traffic := s.RecordTraffic()
			status := previewed(s, v2)
			s.WaitPinned(scenario.PreviewService, status.Revision)
			s.AddNode()
			s.WaitStill(scenario.Census{"v1 v2": 5})
			if got := s.Get(agent).Status.UpdatedNumberScheduled; got != 0 {
				t.Errorf("the DaemonSet counts %d nodes as updated before the switch", got)
			}
			if err := s.ApplyRollout(oneCanary); err == nil || !strings.Contains(err.Error(), "abort the release first") {
				t.Errorf("changing the strategy in a preview: %v", err)
			}
			s.Ask(v1alpha1.ActionPromote)
			s.WaitComplete()
			s.WaitServicesRestored()
			traffic(v1, v2)
		})
	}
}

func TestAutoPromotionWaitsForEveryLiveNode(t *testing.T) {
	s := installed(t, 3, "blueGreen: {activeService: active, autoPromoteAfter: 0s, scaleDownDelay: 0s}")
	traffic, slow := s.RecordTraffic(), s.Pods(agent)[0]
	s.Freeze(slow.Spec.NodeName)
	s.SetImage(v2)
	s.WaitPhase(v1alpha1.PhaseProgressing, "2 of 3")
	s.WaitStill(scenario.Census{"v1 v2": 2, "v1 v2:unready": 1})
	s.BringUp(slow.Spec.NodeName)
	s.WaitComplete()
	traffic(v1, v2)
}

func TestLeavingABlueGreenReleaseKeepsTheServiceBacked(t *testing.T) {
	t.Parallel()
	abort := func(s *scenario.Scenario) { s.Ask(v1alpha1.ActionAbort) }
	for title, tc := range map[string]struct {
		leave   func(*scenario.Scenario)
		end     string
		traffic []string
	}{
		"abort":                  {abort, "v1", []string{v1}},
		"abort after the switch": {func(s *scenario.Scenario) { switched(s); abort(s) }, "v1", []string{v1, v2, v1}},
		"undo":                   {func(s *scenario.Scenario) { s.SetImage(v1) }, "v1", []string{v1}},
		"undo after the switch":  {func(s *scenario.Scenario) { switched(s); s.SetImage(v1) }, "v1", []string{v1, v2, v1}},
		"deletion":               {(*scenario.Scenario).DeleteRollout, "v2", nil},
		"new template after the switch": {func(s *scenario.Scenario) {
			switched(s)
			previewed(s, v3)
			s.WaitCensus(scenario.Census{"v2 v3": 3})
			abort(s)
		}, "v2", []string{v1, v2}},
	} {
		t.Run(title, func(t *testing.T) {
			s := installed(t, 3, slowBlueGreen)
			traffic := s.RecordTraffic()
			previewed(s, v2)
			tc.leave(s)
			s.WaitCensus(scenario.Census{tc.end: 3})
			s.WaitServicesRestored()
			traffic(tc.traffic...)
		})
	}
}

func TestBadPreviewAbortsWithoutTraffic(t *testing.T) {
	s := installed(t, 3, blueGreen)
	traffic := s.RecordTraffic()
	s.Release(v2, kubelet.Behavior{Fault: kubelet.CrashLoop})
	s.WaitAborted(v1alpha1.AbortRestarts)
	s.WaitCensus(scenario.Census{"v1": 3})
	s.WaitServicesRestored()
	traffic(v1)
}

func TestBlueGreenIsRefusedWherePodsCannotShareANode(t *testing.T) {
	t.Parallel()
	for why, change := range map[string]func(*build.DaemonSetBuilder){
		"AtMostOne": func(ds *build.DaemonSetBuilder) { ds.Policy(wellknown.AtMostOne) },
		"9100":      func(ds *build.DaemonSetBuilder) { ds.HostPort(9100) },
	} {
		t.Run(why, func(t *testing.T) {
			s := scenario.Parallel(t, shared, 2)
			s.CreateServices()
			ds := s.DaemonSet(agent)
			change(ds)
			s.Create(ds)
			s.WaitRolledOut(agent)
			s.Must(s.ApplyRollout(blueGreen))
			s.SetImage(v2)
			s.WaitPhase(v1alpha1.PhaseInvalid, why)
			s.WaitStill(scenario.Census{"v1": 2})

			// The way out that the message names.
			s.Must(s.ApplyRollout(oneCanary))
			s.WaitHeldAt(1)
			s.WaitServicesRestored()
		})
	}
}

func TestServiceMustOptIn(t *testing.T) {
	s := installed(t, 2, blueGreen)
	s.Kubectl("annotate", "service", "active", v1alpha1.AnnotationRollout+"=another", "--overwrite")
	untouched := s.Service(scenario.ActiveService).ResourceVersion
	s.SetImage(v2)
	s.WaitPhase(v1alpha1.PhaseInvalid, "Service active has not opted in")
	s.WaitStill(scenario.Census{"v1": 2})
	if s.Service(scenario.ActiveService).ResourceVersion != untouched {
		t.Error("the Service was written")
	}
	s.Kubectl("annotate", "service", "active", v1alpha1.AnnotationRollout+"="+agent, "--overwrite")
	s.WaitPhase(v1alpha1.PhaseHeld, "preview")
}

func TestPinOutlastsAServerSideApply(t *testing.T) {
	s := installed(t, 2, blueGreen)
	selector, err := json.Marshal(s.Selector())
	s.Must(err)
	manifest := filepath.Join(t.TempDir(), "service.yaml")
	s.Must(os.WriteFile(manifest, []byte("apiVersion: v1\nkind: Service\nmetadata: {name: active}\nspec: {selector: "+string(selector)+"}"), 0o600))
	apply := []string{"apply", "--namespace", s.Namespace, "--server-side", "--filename", manifest}

	status := previewed(s, v2)
	if _, err := s.Cluster.Kubectl(t.Context(), apply...); err == nil || !strings.Contains(err.Error(), "conflict") {
		t.Errorf("applying a pinned Service: %v, want a conflict", err)
	}
	s.Kubectl(append(apply, "--force-conflicts")...)
	s.WaitPinned(scenario.ActiveService, status.StableRevision)

	s.Ask(v1alpha1.ActionAbort)
	s.WaitServicesRestored()
	s.Kubectl(apply...)
}

func TestOldPodsStayWhileTheSwitchIsDenied(t *testing.T) {
	s := installed(t, 2, blueGreen)
	traffic := s.RecordTraffic()
	previewed(s, v2)
	lift := s.Deny(admissionv1.Update, "services", func() error {
		_, err := s.Client.CoreV1().Services(s.Namespace).Update(t.Context(), s.Service(scenario.ActiveService), metav1.UpdateOptions{})
		return err
	})

	s.Ask(v1alpha1.ActionPromote)
	s.Eventually("the denial in status", func() error {
		if got := s.RolloutStatus(); got.Phase != v1alpha1.PhaseInvalid || !strings.Contains(got.Message, scenario.Denial) {
			return fmt.Errorf("%s: %s", got.Phase, got.Message)
		}
		return nil
	})
	s.Consistently("both pods", 2*scenario.Quiet, s.Has(scenario.Census{"v1 v2": 2}))
	lift()
	s.WaitComplete()
	traffic(v1, v2)
}

package rollout

import (
	"fmt"
	"os"
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"sigs.k8s.io/yaml"

	"github.com/baton-k8s/baton/test/internal/scenario"
)

func patchStatus(s *scenario.Scenario, status string) error {
	patch, err := yaml.YAMLToJSON([]byte("status: {" + status + "}"))
	s.Must(err)
	_, err = s.Rollouts().Patch(s.T.Context(), scenario.Agent, types.MergePatchType, patch, metav1.PatchOptions{}, "status")
	return err
}

func TestAPIRefusesWhatCannotBeDecoded(t *testing.T) {
	s := scenario.Parallel(t, shared, 0)
	expectRefused := func(text string, err error) {
		if err == nil || !strings.Contains(err.Error(), "is invalid") {
			t.Errorf("{%s}: error = %v, want a refusal by the API server", text, err)
		}
	}
	for _, spec := range []string{
		oneCanary + ", abortOn: {restarts: 3000000000}",
		oneCanary + ", analysis: [{name: a, query: q, provider: main, max: '1', failureLimit: 2147483648}]",
		"canary: {steps: [{nodes: -3000000000}]}",
		"canary: {steps: [{nodes: '1000000'}]}",
		"canary: {steps: [{nodes: 0%}]}",
		"canary: {steps: [{nodes: 1.5%}]}",
		"canary: {steps: [{nodes: half}]}",
		"canary: {steps: [{nodes: 1, pause: {duration: 9999999h}}]}",
	} {
		expectRefused(spec, s.ApplyRollout(spec))
	}

	s.Must(s.ApplyRollout(oneCanary))
	for _, status := range []string{
		"step: 3000000000",
		"step: -3000000000",
		"share: 3000000000",
		"share: -3000000000",
		"templateGeneration: 1e19",
		"nodes: {eligible: 3000000000, wanted: 0, updated: 0, available: 0}",
		"request: {action: Promote, revision: a, step: 3000000000}",
		"analysis: [{name: a, result: Failed, failures: 3000000000}]",
		"startedAt: '2026-01-01T00:00:00Z'",
		"abort: {reason: Requested, message: m, at: '2026-01-01t00:00:00.000000z'}",
	} {
		expectRefused(status, patchStatus(s, status))
	}
}

func TestLargestValuesAreAcceptedAndDecoded(t *testing.T) {
	s := scenario.Parallel(t, shared, 0)
	s.Must(s.ApplyRollout(`abortOn: {restarts: 2147483647},
  canary: {steps: [{nodes: 999999}, {nodes: '999999'}, {nodes: 1%}, {nodes: 99%}, {nodes: 100%, pause: {duration: 99999h99999h99999h99999h99999h9h}}]},
  analysis: [{name: a, query: q, provider: main, max: '1', failureLimit: 2147483647}]`))
	s.Must(patchStatus(s, "step: 2147483647, share: 2147483647, startedAt: '9999-12-31T23:59:59.999999+02:00'"))
}

// API servers do not all enforce a format, so a new field needs bounds of its own.
func TestEveryInt32InTheSchemaIsBounded(t *testing.T) {
	data, err := os.ReadFile(crds)
	if err != nil {
		t.Fatal(err)
	}
	var crd any
	if err := yaml.Unmarshal(data, &crd); err != nil {
		t.Fatal(err)
	}
	var visit func(path string, node any)
	visit = func(path string, node any) {
		switch node := node.(type) {
		case []any:
			for i, item := range node {
				visit(fmt.Sprintf("%s[%d]", path, i), item)
			}
		case map[string]any:
			if node["format"] == "int32" && (node["minimum"] == nil || node["maximum"] == nil) {
				t.Errorf("%s needs a Minimum and a Maximum marker", path)
			}
			for key, value := range node {
				visit(path+"."+key, value)
			}
		}
	}
	visit("", crd)
}

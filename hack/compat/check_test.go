package main

import (
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// The test renames one thing of each kind in a copy of the checkout. A new name
// is also an addition, and the copy has no Git history.
func TestEachKindOfBreakInTheCheckoutIsCaught(t *testing.T) {
	checkout := t.TempDir()
	for _, folder := range []string{"cmd", "deploy", "internal", "pkg", "staging", "test"} {
		must(t, os.CopyFS(filepath.Join(checkout, folder), os.DirFS(filepath.Join("../..", folder))))
	}
	for _, name := range []string{"go.mod", "go.sum"} {
		data, err := os.ReadFile(filepath.Join("../..", name))
		must(t, err)
		must(t, os.WriteFile(filepath.Join(checkout, name), data, 0o600))
	}
	for _, edit := range []struct{ folder, old, edited string }{
		{"test/cluster/programs", "func E2E(", "func Specs("},
		{"cmd", `"concurrent-daemonset-syncs"`, `"workers"`},
		{"pkg/cli", `"filename", "f"`, `"filename", "F"`},
		{"pkg/cli", `"tolerate"`, `"allow"`},
		{"pkg/cli", `"resume NAME"`, `"unpause NAME"`},
		{"pkg/cli", `json:"fix,`, `json:"remedy,`},
		{"pkg/cli", `json:"skipped"`, `json:"skipped,omitempty"`},
		{"pkg/cli/internal/exit", "= 70", "= 71"},
		{"pkg", `"node_join_to_pod_seconds"`, `"join_seconds"`},
		{"pkg/webhook", `{"answer"}`, `{"verdict"}`},
		{"deploy/chart", `"logLevel"`, `"verbosity"`},
		{"deploy/manifests", " spreadBy:", " spreadOver:"},
	} {
		replaceUnder(t, filepath.Join(checkout, edit.folder), edit.old, edit.edited)
	}

	breaks, err := check(checkout, "baseline")
	must(t, err)
	var got []string
	for _, line := range breaks {
		if !strings.HasPrefix(line, "gone: flag kubectl-baton resume ") {
			got = append(got, line)
		}
	}
	want := []string{
		"test/cluster/programs: E2E: removed",
		"gone: chart-value $.logLevel",
		"gone: chart-value $.logLevel is optional",
		"gone: chart-value $.logLevel takes integer",
		"gone: command kubectl-baton resume",
		"gone: exit-code TimedOut is 70",
		"gone: field v1alpha1 DaemonRollout.spec.canary.spreadBy",
		"gone: field v1alpha1 DaemonRollout.spec.canary.spreadBy is optional",
		"gone: field v1alpha1 DaemonRollout.spec.canary.spreadBy takes string",
		"gone: flag baton-controller-manager --concurrent-daemonset-syncs=VALUE",
		"gone: flag kubectl-baton check -f for --filename=VALUE",
		"gone: flag kubectl-baton wait --tolerate=VALUE",
		"gone: metric baton_admission_answers_total has label answer",
		"gone: metric baton_node_join_to_pod_seconds",
		"gone: output check $.skipped is never left out",
		"gone: output doctor $.findings[].fix is string",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("breaks (-want +got):\n%s", diff)
	}
}

func replaceUnder(t *testing.T, folder, old, edited string) {
	t.Helper()
	found := false
	must(t, filepath.WalkDir(folder, func(path string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		data, err := os.ReadFile(path)
		if err != nil || !strings.Contains(string(data), old) {
			return err
		}
		found = true
		return os.WriteFile(path, []byte(strings.ReplaceAll(string(data), old, edited)), 0o600)
	}))
	if !found {
		t.Fatalf("no file under %s has %s; pick something else to break", folder, old)
	}
}

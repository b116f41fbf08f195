package manager

import (
	"bytes"
	"os"
	"path/filepath"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"sigs.k8s.io/yaml"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/programs"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestExamplesAreAdmittedAndKeepTheirPromise(t *testing.T) {
	t.Parallel()
	for file, tc := range map[string]struct {
		warned []string
		surges bool
	}{
		"node-local-service.yaml": {surges: true},
		"reuseport.yaml":          {surges: true, warned: []string{"SO_REUSEPORT"}},
		"file-lock.yaml":          {},
	} {
		t.Run(file, func(t *testing.T) {
			t.Parallel()
			s := shared.Sandbox(t)
			guard(t, s, "--manage=annotated")
			s.AddNodes(2)
			root, err := programs.Root()
			s.Must(err)
			path := filepath.Join(root, "examples", file)
			s.Kubectl("apply", "--dry-run=server", "--validate=strict", "--filename="+path)

			// The DaemonSet comes last. It is kept off the other tests' nodes.
			text, err := os.ReadFile(path)
			s.Must(err)
			documents := bytes.Split(text, []byte("\n---\n"))
			var ds appsv1.DaemonSet
			s.Must(yaml.UnmarshalStrict(documents[len(documents)-1], &ds))
			ds.Spec.Template.Spec.NodeSelector = map[string]string{cluster.SandboxLabel: s.Namespace}
			text, err = yaml.Marshal(ds)
			s.Must(err)
			warnings, err := submit(t.Context(), s, ds.Name, text, stored)
			s.Must(err)
			if len(warnings) != len(tc.warned) {
				t.Fatalf("warnings = %q, want %q", warnings, tc.warned)
			}
			for i, want := range tc.warned {
				s.Must(scenario.Contains(warnings[i], want))
			}

			s.WaitRolledOut(ds.Name)
			watch := s.Record(ds.Name)
			s.Kubectl("rollout", "restart", "daemonset/"+ds.Name)
			s.WaitRolledOut(ds.Name)
			if got := watch.Figures(); (got.MostDoubled > 0) != tc.surges || (len(got.Uncovered) == 0) != tc.surges {
				t.Errorf("figures = %+v, want a surge: %t", got, tc.surges)
			}
		})
	}
}

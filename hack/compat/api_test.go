package main

import (
	"os"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/tools/txtar"
)

const releasedLibrary = `
-- go.mod --
module example.test/m
go 1.26.0
-- internal/state/state.go --
package state
type Progress struct{ Updated int }
type Key struct{ Name string }
type Gate interface{ Open() bool }
func Unreachable() {}
-- small/small.go --
package small
const Third, Letter, Limit = 1.0 / 3, 'a', 10
-- cmd/tool/main.go --
package main
func Helper() {}
func main() {}
-- plan/plan.go --
package plan
import ("io"; "example.test/m/internal/state")
type Spec struct { Key state.Key; Gate state.Gate; base; count int }
type base struct{}
func (base) Promoted() {}
type Sink interface{ io.Writer }
type List[T comparable] struct{ Items []T }
func (l *List[T]) Add(T) {}
type Names = List[string]
func First[T ~int | ~string](items ...T) T { return items[0] }
func Report() state.Progress { return state.Progress{} }
`

func loadLibrary(t *testing.T, text string, dependencies []string) *module {
	t.Helper()
	files, err := txtar.FS(txtar.Parse([]byte(text)))
	must(t, err)
	dir := t.TempDir()
	must(t, os.CopyFS(dir, files))
	code, err := loadModule(dir, dependencies)
	must(t, err)
	return code
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func TestOnlyChangesThatBreakAnImporterFail(t *testing.T) {
	declared, err := declareAPI(loadLibrary(t, releasedLibrary, nil))
	must(t, err)
	api, err := parseAPI(declared)
	must(t, err)

	for name, tc := range map[string]struct {
		old, edited string
		want        []string
	}{
		"a new function":                        {old: "func Report", edited: "func More() {}\nfunc Report"},
		"a new field":                           {old: "count int", edited: "count int; More bool"},
		"new fields of an internal type":        {old: "Updated int", edited: "Updated, More int; Nodes []string"},
		"a new method of an internal interface": {old: "Open() bool", edited: "Open() bool; Close()"},
		"internal code that is out of reach":    {old: "Unreachable", edited: "renamed"},
		"a command's code":                      {old: "Helper", edited: "helper"},

		"a function removed": {"func Report", "func report", []string{"plan: Report: removed"}},
		"a package removed":  {"-- small/", "-- internal/small/", []string{"small: package removed"}},
		"a constant changed": {"'a', 10", "'a', 11", []string{"small: Limit: value changed from 10 to 11"}},
		"a promoted method removed": {"Promoted", "promoted",
			[]string{"plan: base.Promoted, method set of *Spec: removed", "plan: base.Promoted, method set of Spec: removed"}},
		"an interface grown": {"io.Writer", "io.Writer; Flush()", []string{"plan: Sink.Flush: added"}},
		"a reachable internal field removed": {"Updated int", "updated int",
			[]string{"internal/state: Progress.Updated: removed"}},
		"== lost through an internal type": {"Name string", "Name string; Parts []string",
			[]string{"plan: Spec: old is comparable, new is not"}},
	} {
		t.Run(name, func(t *testing.T) {
			if !strings.Contains(releasedLibrary, tc.old) {
				t.Fatalf("the library has no %q to edit", tc.old)
			}
			got, err := api.breaksIn(loadLibrary(t, strings.Replace(releasedLibrary, tc.old, tc.edited, 1), api.dependencies()))
			must(t, err)
			if diff := cmp.Diff(tc.want, got); diff != "" {
				t.Errorf("breaks (-want +got):\n%s", diff)
			}
		})
	}
}

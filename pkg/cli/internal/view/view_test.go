package view

import (
	"fmt"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"

	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/text"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// statusOf has a node for each character of a map.
func statusOf(nodeMap string) *survey.Status {
	s := &survey.Status{
		Summary:  survey.Summary{Namespace: "infra", Name: "agent", Controller: survey.Baton, PodPolicy: "AtLeastOne", Phase: survey.Progressing},
		Revision: "bbb", StableRevision: "aaa", Budgets: []survey.Budget{{Name: "surge", Used: 2, Limit: 2}},
	}
	for i, glyph := range nodeMap {
		node := survey.Node{Name: fmt.Sprint("n", i)}
		for cell, look := range looks {
			if look.glyph == string(glyph) {
				node.State = cell
			}
		}
		if node.State == survey.Blocked {
			node.Cause, node.Message, node.WayOut = "CrashLoop", fmt.Sprint("exit code ", i), "read the log"
		}
		s.Nodes = append(s.Nodes, node)
	}
	return s
}

func TestFiveNodes(t *testing.T) {
	s := statusOf("##^!.")
	s.Release = &survey.Release{
		Steps:    []survey.Step{{Description: "1 node", State: survey.StepDone}, {Description: "all nodes", State: survey.StepCurrent}},
		Analysis: []v1alpha1.AnalysisStatus{{Name: "errors", Result: v1alpha1.AnalysisFailed, Value: "0.2", Failures: 1}},
	}
	want := `DaemonSet infra/agent: Progressing
[================                         ] 2/5 updated  40%

Revision  bbb (stable: aaa), pod policy AtLeastOne
Budgets   surge 2 of 2
Steps     [x] 1. 1 node
          [>] 2. all nodes
Analysis  errors: Failed, value 0.2, 1 failure

# # ^ ! .

# 2 new   . 1 old   ^ 1 surging   ! 1 blocked

CrashLoop on 1 node
  n3: exit code 3
  Way out: read the log`
	if diff := cmp.Diff(want, strings.Join(Status(s, Style{Columns: 60}, 0), "\n")); diff != "" {
		t.Error(diff)
	}
}

func TestAnOverdrawnBudgetSaysByHowMuch(t *testing.T) {
	s := statusOf("#!!!")
	s.Budgets = append(s.Budgets, survey.Budget{Name: "unavailable", Used: 3, Limit: 1})
	want := "Budgets   surge 2 of 2, unavailable 3 of 1 (2 over the budget)\n"
	if got := strings.Join(Status(s, Style{Columns: 80}, 0), "\n"); !strings.Contains(got, want) {
		t.Errorf("%q is missing from:\n%s", want, got)
	}
}

func TestTheHeadSaysWhatNodesWaitFor(t *testing.T) {
	s := statusOf("#...")
	s.Waits = []survey.Wait{{Message: "2 nodes wait for zone b"}, {Message: "1 node is held by baton.dev/hold-nodes"}}
	want := "Waiting   2 nodes wait for zone b\n          1 node is held by baton.dev/hold-nodes\n"
	if got := strings.Join(Status(s, Style{Columns: 80}, 0), "\n"); !strings.Contains(got, want) {
		t.Errorf("%q is missing from:\n%s", want, got)
	}
}

func TestFiveThousandNodesFitAWindowAndHideNoTrouble(t *testing.T) {
	s := statusOf(strings.Repeat("#", 1000) + "!" + strings.Repeat("#", 999) + strings.Repeat("!", 2000) + strings.Repeat(".", 1000))
	lines := Status(s, Style{Columns: 80, Colour: true}, 23)
	if len(lines) > 23 {
		t.Errorf("got %d lines", len(lines))
	}
	for i := range lines {
		if lines[i] = text.Line(lines[i]); len(lines[i]) > 80 {
			t.Errorf("too wide: %s", lines[i])
		}
	}
	for _, want := range []string{"#!#", "(each cell is the worst of", "CrashLoop on 2001 nodes", "and 1993 more"} {
		if got := strings.Join(lines, ""); !strings.Contains(got, want) {
			t.Errorf("%q is missing from:\n%s", want, strings.Join(lines, "\n"))
		}
	}
}

func TestAMapThatMayScrollHasACellForEveryNode(t *testing.T) {
	if got := strings.Join(Style{}.nodeMap(statusOf(strings.Repeat("#.", 2500)), 0), ""); got != strings.Repeat("#.", 2500) {
		t.Errorf("got %s", got)
	}
}

func TestColourAddsNoMeaningAndForeignTextNoEscapes(t *testing.T) {
	s := statusOf("#.^+x!")
	s.Message, s.Notes, s.Nodes[5].Message = "a\x1b[2Jb", []string{"c\ad"}, "e\rf"
	plain, coloured := Status(s, Style{Columns: 80}, 0), Status(s, Style{Columns: 80, Colour: true}, 0)
	if slices.Equal(plain, coloured) {
		t.Error("there is no colour")
	}
	for i := range coloured {
		coloured[i] = text.Line(coloured[i])
	}
	if diff := cmp.Diff(plain, coloured); diff != "" {
		t.Error(diff)
	}
}

func TestJournalTellsEachChangeOnce(t *testing.T) {
	var journal Journal
	var got []string
	for second, nodeMap := range []string{"...", "^..", "#..", "#..", "#!.", "#^.", "#!."} {
		got = append(got, journal.Next(statusOf(nodeMap), time.Date(2026, 1, 1, 9, 0, second, 0, time.UTC))...)
	}
	want := []string{
		"09:00:00 Progressing: 0 new, 3 old",
		"09:00:02 Progressing: 1 new, 2 old",
		"09:00:04 Progressing: 1 new, 1 old, 1 blocked",
		"09:00:04 CrashLoop on n1: exit code 1. Way out: read the log",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestAFrameReplacesTheOneBefore(t *testing.T) {
	var out strings.Builder
	screen := &Screen{out: &out, drawn: []string{"one", "two"}}
	if err := screen.Print([]string{"three"}); err != nil {
		t.Fatal(err)
	}
	if want := "\r\x1b[2A\x1b[Jthree\n"; out.String() != want {
		t.Errorf("got %q, want %q", out.String(), want)
	}
}

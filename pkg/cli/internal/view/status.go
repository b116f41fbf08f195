// Package view draws a rollout for people. Everything is ASCII and reads the
// same without colour.
package view

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/text"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

const (
	// labelWidth is the width of the left column of the facts.
	labelWidth = 10
	// nodesPerCause is how many nodes are described in full for each cause.
	nodesPerCause = 3
	// maxMessage has room for a trouble's detail and the name of its container.
	maxMessage = 400
)

// Status draws a rollout. If rows is not 0, the map is folded to fit in them.
func Status(s *survey.Status, style Style, rows int) []string {
	head := slices.Concat(headline(s, style), []string{style.bar(s), ""}, facts(s, style), []string{""})
	tail := attention(s, style)
	if len(s.Nodes) == 0 {
		return slices.Concat(head, []string{"No node matches the template."}, tail)
	}
	legend := style.legend(s)
	mapRows := 0
	if rows > 0 {
		mapRows = max(rows-len(head)-len(legend)-len(tail), minMapRows)
	}
	return slices.Concat(head, style.nodeMap(s, mapRows), legend, tail)
}

func headline(s *survey.Status, style Style) []string {
	lines := text.Wrap("", fmt.Sprintf("DaemonSet %s/%s: %s", s.Namespace, s.Name, s.Phase), style.Columns)
	for i := range lines {
		lines[i] = style.paint(bold, lines[i])
	}
	if s.Message != "" {
		lines = append(lines, text.Wrap("", s.Message, style.Columns)...)
	}
	return lines
}

func facts(s *survey.Status, style Style) []string {
	var lines []string
	add := func(label string, values ...string) {
		for _, value := range values {
			lines = append(lines, text.Wrap(fmt.Sprintf("%-*s", labelWidth, label), value, style.Columns)...)
			label = ""
		}
	}
	revision := cmp.Or(s.Revision, "none yet")
	if s.StableRevision != "" && s.StableRevision != s.Revision {
		revision += " (stable: " + s.StableRevision + ")"
	}
	switch s.Controller {
	case survey.Baton:
		revision += ", pod policy " + string(s.PodPolicy)
	case survey.Stock:
		revision += ", run by the stock controller"
	case survey.NoController:
	}
	add("Revision", revision)
	add("Changes", changes(s.Changes)...)
	add("Abort", aborted(s)...)

	var budgets []string
	for _, b := range s.Budgets {
		budgets = append(budgets, budget(b))
	}
	if len(budgets) > 0 {
		add("Budgets", strings.Join(budgets, ", "))
	}
	if s.Pulls != nil {
		add("Pre-pull", fmt.Sprintf("%s; at most %s", pulls(s.Pulls), text.Count(s.Pulls.Width, "node")))
	}
	add("Waiting", s.WaitMessages()...)
	if s.Release != nil {
		add("Steps", steps(s.Release.Steps)...)
		add("Analysis", analysis(s.Release.Analysis)...)
	}
	return lines
}

// budget can be overdrawn by nodes that have lost their pod for reasons of their own.
func budget(b survey.Budget) string {
	line := fmt.Sprintf("%s %d of %d", b.Name, b.Used, b.Limit)
	if b.Used > b.Limit {
		line += fmt.Sprintf(" (%d over the budget)", b.Used-b.Limit)
	}
	return line
}

func pulls(p *survey.Pulls) string {
	line := fmt.Sprintf("%d pulling, %d ready for their turn", p.Pulling, p.Ready)
	if p.Failing > 0 {
		line += fmt.Sprintf(", %d failing", p.Failing)
	}
	return line
}

func steps(steps []survey.Step) []string {
	marks := map[survey.StepState]string{survey.StepDone: "[x]", survey.StepSkipped: "[-]", survey.StepCurrent: "[>]", survey.StepAborted: "[!]", survey.StepAhead: "[ ]"}
	lines := make([]string, len(steps))
	for i, step := range steps {
		lines[i] = fmt.Sprintf("%s %d. %s", marks[step.State], i+1, step.Description)
	}
	return lines
}

func analysis(results []v1alpha1.AnalysisStatus) []string {
	lines := make([]string, len(results))
	for i, a := range results {
		lines[i] = fmt.Sprintf("%s: %s", a.Name, a.Result)
		if a.Value != "" {
			lines[i] += ", value " + a.Value
		}
		if a.Failures > 0 {
			lines[i] += ", " + text.Count(int(a.Failures), "failure")
		}
		if a.Message != "" {
			lines[i] += ": " + a.Message
		}
	}
	return lines
}

// attention lists the nodes in trouble by cause, so that 5,000 with the same
// trouble take no more room than four.
func attention(s *survey.Status, style Style) []string {
	var lines []string
	for _, group := range byCause(s.Nodes) {
		first := group[0]
		lines = append(lines, "", style.paint(colourOf(first.State), fmt.Sprintf("%s on %s", text.Line(first.Cause), text.Count(len(group), "node"))))
		shown := min(len(group), nodesPerCause)
		if len(group) > 1 && !slices.ContainsFunc(group, func(node survey.Node) bool { return node.Message != first.Message }) {
			shown = 0
		}
		for _, node := range group[:shown] {
			lines = append(lines, text.Wrap("  ", node.Name+": "+text.Shorten(node.Message, maxMessage), style.Columns)...)
		}
		if rest := group[shown:]; shown == 0 {
			lines = append(lines, text.Wrap("  ", namesOf(rest)+": "+text.Shorten(first.Message, maxMessage), style.Columns)...)
		} else if len(rest) > 0 {
			lines = append(lines, text.Wrap("  ", "also "+namesOf(rest), style.Columns)...)
		}
		lines = append(lines, text.Wrap("  Way out: ", first.WayOut, style.Columns)...)
	}
	for _, note := range s.Notes {
		lines = append(append(lines, ""), text.Wrap("Controller: ", note, style.Columns)...)
	}
	return lines
}

// byCause groups the nodes that need attention: doomed pods first, down nodes last, and else by number.
func byCause(nodes []survey.Node) [][]survey.Node {
	var groups [][]survey.Node
	for _, node := range nodes {
		if node.Cause == "" {
			continue
		}
		i := slices.IndexFunc(groups, func(group []survey.Node) bool { return group[0].Cause == node.Cause && group[0].WayOut == node.WayOut })
		if i < 0 {
			i, groups = len(groups), append(groups, nil)
		}
		groups[i] = append(groups[i], node)
	}
	weight := func(group []survey.Node) int {
		switch {
		case group[0].Doomed:
			return len(nodes) + len(group)
		case group[0].State == survey.Down:
			return 0
		}
		return len(group)
	}
	slices.SortStableFunc(groups, func(a, b []survey.Node) int { return cmp.Compare(weight(b), weight(a)) })
	return groups
}

func namesOf(nodes []survey.Node) string {
	names := make([]string, len(nodes))
	for i, node := range nodes {
		names[i] = node.Name
	}
	return text.Some(names, 5)
}

package main

import (
	"encoding/xml"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestAGoalIsJudgedOnlyByFiguresThatWereTaken(t *testing.T) {
	both := comparison{stock: {memory: 90}, baton: {memory: 20}}
	for name, test := range map[string]struct {
		got    comparison
		goal   goal
		want   []string
		missed bool
	}{
		"ratio met":       {both, timesLess(4.5), []string{"90", "20", "4.50×", "≥ 4.5×: met"}, false},
		"ratio missed":    {both, timesLess(5), []string{"90", "20", "4.50×", "≥ 5×: MISSED"}, true},
		"ceiling met":     {both, atMost(20), []string{"90", "20", "4.50×", "≤ 20: met"}, false},
		"ceiling missed":  {comparison{baton: {memory: 20}}, atMost(19), []string{"", "20", "", "≤ 19: MISSED"}, true},
		"without stock's": {comparison{baton: {memory: 20}}, timesLess(5), []string{"", "20", "", ""}, false},
		"no goal":         {both, goal{}, []string{"90", "20", "4.50×", ""}, false},
	} {
		t.Run(name, func(t *testing.T) {
			r := &report{}
			r.add("setting", test.got, map[measure]goal{memory: test.goal}, memory)
			if diff := cmp.Diff(test.want, r.rows[0].cells()[2:]); diff != "" {
				t.Errorf("cells (-want +got):\n%s", diff)
			}
			if err := r.verdict(); (err != nil) != test.missed {
				t.Errorf("verdict = %v, want missed = %v", err, test.missed)
			}
		})
	}
}

func TestPercentileTakesTheNearestRank(t *testing.T) {
	values := []float64{4, 1, 3, 2}
	if diff := cmp.Diff([]float64{2, 4}, []float64{percentile(values, 50), percentile(values, 99)}); diff != "" {
		t.Errorf("p50 and p99 (-want +got):\n%s", diff)
	}
}

func TestOneSlowRoundDoesNotDecideAVariantsGoal(t *testing.T) {
	for name, test := range map[string]struct {
		cpu    []float64
		missed bool
	}{
		"one of three": {[]float64{10, 20, 10.5}, false},
		"two of three": {[]float64{20, 10, 12}, true},
	} {
		t.Run(name, func(t *testing.T) {
			var samples []figures
			for _, cpu := range test.cpu {
				samples = append(samples, figures{updating.cpu(): cpu, statusWrites: 1})
			}
			r := &report{}
			r.addVariants("setting", 1000, figures{updating.cpu(): 10, statusWrites: 1}, map[string][]figures{"canary": samples})
			if err := r.verdict(); (err != nil) != test.missed {
				t.Errorf("verdict = %v, want missed = %v", err, test.missed)
			}
		})
	}
}

func TestChartScalesBarsToTheLargestOfTheUpdateScenario(t *testing.T) {
	var drawn struct {
		Rects []struct {
			Width string `xml:"width,attr"`
		} `xml:"rect"`
	}
	cpu := updating.cpu()
	plain := figures{cpu: 25, cpuPerNode: 1}
	r := &report{}
	r.add("10 nodes", comparison{stock: {cpu: 100}, baton: plain}, nil, cpu)
	r.addVariants("10 nodes", 10, plain, map[string][]figures{bareVariant: {{cpu: 30}}, "canary": {{cpu: 26}}})
	r.add("10 nodes", comparison{baton: plain}, nil, cpuPerNode)
	r.add("another scenario", comparison{stock: {cpu: 900}, baton: {cpu: 30}}, nil, cpu)
	if err := xml.Unmarshal([]byte(chart(r.rows)), &drawn); err != nil {
		t.Fatal(err)
	}
	var widths []string
	const backgroundAndLegend = 3
	for _, rect := range drawn.Rects[backgroundAndLegend:] {
		widths = append(widths, rect.Width)
	}
	if diff := cmp.Diff([]string{"160", "40"}, widths); diff != "" {
		t.Errorf("bars (-want +got):\n%s", diff)
	}
}

func TestBadFlagsAreRefusedBeforeAnythingRuns(t *testing.T) {
	for args, want := range map[string]string{
		"--scenarios=updat":          `no scenario "updat"`,
		"--scenarios=":               "--scenarios is empty",
		"--variants=canry":           `no variant "canry"`,
		"update":                     "unexpected argument",
		"--sizes=10,0":               "1 or more",
		"--rounds=0":                 "1 or more",
		"--soak=1s":                  "1m0s or more",
		"--chart=a.svg --baton-only": "drop --baton-only",
	} {
		if _, err := parse(strings.Fields(args)); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%s: error %v, want one with %q", args, err, want)
		}
	}
}

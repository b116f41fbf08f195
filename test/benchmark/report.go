package main

import (
	"fmt"
	"maps"
	"math"
	"runtime"
	"slices"
	"strconv"
	"strings"
	"text/tabwriter"
	"time"
)

// measure names a figure and its unit. Less is better, unless it is a rate.
type measure string

const (
	updating phase = "Update"
	joining  phase = "Joins"
	creating phase = "Creation"

	statusWrites measure = "Status writes"
	joinMedian   measure = "Join to pods, p50 s"
	joinTail     measure = "Join to pods, p99 s"
	memory       measure = "Memory, MiB"
	firstWrite   measure = "Start to first write, s"
)

// figures are what one controller achieved.
type figures map[measure]float64

func (f figures) String() string {
	var all []string
	for _, m := range slices.Sorted(maps.Keys(f)) {
		all = append(all, fmt.Sprintf("%s = %s", m, rounded(f[m])))
	}
	return strings.Join(all, "; ")
}

// comparison lacks a controller that was not run.
type comparison map[controller]figures

// goal is what Baton must reach. The zero value asks for nothing.
type goal struct {
	// times is the least that stock's figure may be, divided by Baton's.
	times float64
	// most is the greatest that Baton's figure may be.
	most *float64
}

func timesLess(times float64) goal { return goal{times: times} }
func atMost(most float64) goal     { return goal{most: &most} }

// row is a line of the table. A figure that was not taken is NaN.
type row struct {
	setting      string
	measure      measure
	stock, baton float64
	goal         goal
}

func (r row) missed() bool {
	return r.stock < r.baton*r.goal.times || r.goal.most != nil && r.baton > *r.goal.most
}

func (r row) cells() []string {
	var ratio, want string
	if r.stock > 0 && r.baton > 0 {
		ratio = rounded(r.stock/r.baton) + "×"
	}
	switch {
	case r.goal.most != nil:
		want = "≤ " + rounded(*r.goal.most)
	case r.goal.times > 0 && !math.IsNaN(r.stock):
		want = fmt.Sprintf("≥ %g×", r.goal.times)
	}
	switch {
	case r.missed():
		want += ": MISSED"
	case want != "":
		want += ": met"
	}
	return []string{r.setting, string(r.measure), rounded(r.stock), rounded(r.baton), ratio, want}
}

type report struct {
	rows []row
	// notes say what else the machine was doing.
	notes []string
}

// add makes a row of each of the measures.
func (r *report) add(setting string, c comparison, goals map[measure]goal, measures ...measure) {
	for _, m := range measures {
		of := func(who controller) float64 {
			if value, ok := c[who][m]; ok {
				return value
			}
			return math.NaN()
		}
		r.rows = append(r.rows, row{setting, m, of(stock), of(baton), goals[m]})
	}
}

// addRatios makes a row of each measure of a run of Baton's, and of its ratio to another run.
// most has the greatest ratios that will do.
func (r *report) addRatios(setting string, got, base figures, baseName string, most map[measure]float64, measures ...measure) {
	for _, m := range measures {
		ratio, want := measure(fmt.Sprintf("%s, ÷ %s", m, baseName)), map[measure]goal{}
		if limit, ok := most[m]; ok {
			want[ratio] = atMost(limit)
		}
		r.add(setting, comparison{baton: {m: got[m], ratio: got[m] / base[m]}}, want, m, ratio)
	}
}

// measure runs a scenario, and notes how far other programs disturbed it.
func (r *report) measure(name string, run func() error) error {
	began := time.Now()
	before, err := othersCPU()
	if err != nil {
		return err
	}
	if err := run(); err != nil {
		return err
	}
	after, err := othersCPU()
	took := time.Since(began)
	r.notes = append(r.notes, fmt.Sprintf("%s took %v, while other programs used %.2f of %d cores.",
		name, took.Round(time.Second), max(0, after-before)/took.Seconds(), runtime.NumCPU()))
	return err
}

// table is Markdown that also lines up in a terminal.
func (r *report) table() string {
	var text strings.Builder
	columns := tabwriter.NewWriter(&text, 0, 0, 1, ' ', 0)
	line := func(cells ...string) { _, _ = fmt.Fprintf(columns, "| %s\t|\n", strings.Join(cells, "\t| ")) }
	line("Setting", "Measure", "Stock", "Baton", "Stock/Baton", "Goal")
	line(slices.Repeat([]string{"---"}, 6)...)
	for _, next := range r.rows {
		line(next.cells()...)
	}
	_ = columns.Flush() // A strings.Builder takes everything.
	return text.String() + "\n" + strings.Join(r.notes, "\n") + "\n"
}

func (r *report) verdict() error {
	var missed []string
	for _, next := range r.rows {
		if next.missed() {
			missed = append(missed, fmt.Sprintf("%s (%s)", next.measure, next.setting))
		}
	}
	if len(missed) > 0 {
		return fmt.Errorf("goals were missed: %s", strings.Join(missed, "; "))
	}
	return nil
}

// rounded keeps three digits, and all of a whole number.
func rounded(value float64) string {
	switch size := math.Abs(value); {
	case math.IsNaN(value):
		return ""
	case size >= 100 || value == math.Trunc(value):
		return strconv.FormatFloat(value, 'f', 0, 64)
	case size >= 10:
		return strconv.FormatFloat(value, 'f', 1, 64)
	case size >= 1:
		return strconv.FormatFloat(value, 'f', 2, 64)
	}
	return strconv.FormatFloat(value, 'f', 3, 64)
}

// percentile takes the nearest rank, so that the p99 of 50 values is the worst.
func percentile(values []float64, p float64) float64 {
	rank := int(math.Ceil(p / 100 * float64(len(values))))
	return slices.Sorted(slices.Values(values))[max(rank, 1)-1]
}

// medians takes each measure by itself. All samples have the same measures.
func medians(samples []figures) figures {
	values := map[measure][]float64{}
	for _, sample := range samples {
		for m, value := range sample {
			values[m] = append(values[m], value)
		}
	}
	out := figures{}
	for m := range values {
		out[m] = percentile(values[m], 50)
	}
	return out
}

package steps

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// minInterval keeps a DaemonRollout from flooding its provider.
const minInterval = time.Second

// Measurement is a provider's answer to one query.
type Measurement struct {
	// Generation is that of the spec that the query came from.
	Generation int64
	// At is when the query was sent.
	At     time.Time
	Values []float64
	Err    error
}

// analysing is true from the first step's nodes being available to the end.
func (m *machine) analysing() bool {
	s := &m.Status
	return m.underWay() && s.Promotion != v1alpha1.ActionPromoteFull &&
		(s.ReachedAt != nil || s.Step > 1 || s.Stage == v1alpha1.StageFull)
}

// takeMeasurements gives status one entry for each query, in the spec's order,
// and judges each new measurement once.
func (m *machine) takeMeasurements() {
	s := &m.Status
	if !m.underWay() {
		return
	}
	known := s.Analysis
	s.Analysis = nil
	for _, query := range m.spec.Analysis {
		entry := v1alpha1.AnalysisStatus{Name: query.Name, Result: v1alpha1.AnalysisPending}
		if i := slices.IndexFunc(known, func(a v1alpha1.AnalysisStatus) bool { return a.Name == query.Name }); i >= 0 {
			entry = known[i]
		}
		if s.ObservedGeneration != m.generation {
			entry.Result, entry.Value, entry.Message = v1alpha1.AnalysisPending, "", ""
		}
		if got, ok := m.Measurements[query.Name]; ok && m.analysing() && m.isNews(got, entry) {
			entry.MeasuredAt = &metav1.MicroTime{Time: got.At.Truncate(time.Microsecond)}
			entry.Result, entry.Value, entry.Message = judge(query, got)
			if entry.Result == v1alpha1.AnalysisFailed {
				entry.Failures++
			}
		}
		s.Analysis = append(s.Analysis, entry)
	}
}

// isNews is false for a measurement that was counted already, or that was made
// for another spec, attempt or step.
func (m *machine) isNews(got Measurement, entry v1alpha1.AnalysisStatus) bool {
	at := got.At.Truncate(time.Microsecond)
	for _, since := range []*metav1.MicroTime{m.Status.StartedAt, m.Status.ReachedAt, entry.MeasuredAt} {
		if since != nil && !at.After(since.Time) {
			return false
		}
	}
	return got.Generation == m.generation
}

// judge lets a sample that is out of range count even if another is NaN. Like
// NaN, an infinity comes from a division by zero, and proves nothing good.
func judge(query v1alpha1.Analysis, got Measurement) (result v1alpha1.AnalysisResult, value, message string) {
	if got.Err != nil {
		return v1alpha1.AnalysisInconclusive, "", shorten(got.Err.Error())
	}
	if len(got.Values) == 0 {
		return v1alpha1.AnalysisInconclusive, "", "the query returned no data"
	}
	low, high := bound(query.Min, math.Inf(-1)), bound(query.Max, math.Inf(1))
	for _, v := range got.Values {
		switch {
		case v < low:
			return v1alpha1.AnalysisFailed, format(v), fmt.Sprintf("%s is below the minimum of %s", format(v), query.Min)
		case v > high:
			return v1alpha1.AnalysisFailed, format(v), fmt.Sprintf("%s is above the maximum of %s", format(v), query.Max)
		}
	}
	for _, v := range got.Values {
		if math.IsNaN(v) || math.IsInf(v, 0) {
			return v1alpha1.AnalysisInconclusive, format(v), "the query returned " + format(v)
		}
	}
	return v1alpha1.AnalysisPassed, format(got.Values[0]), ""
}

// bound reads a limit. The CRD admits only numbers, so an error means none is set.
func bound(limit v1alpha1.Decimal, unset float64) float64 {
	v, err := strconv.ParseFloat(string(limit), 64)
	if err != nil {
		return unset
	}
	return v
}

func format(v float64) string { return strconv.FormatFloat(v, 'g', -1, 64) }

// expirePasses makes a step earn its own: what passed on fewer nodes says
// nothing about these.
func (m *machine) expirePasses() {
	for i := range m.Status.Analysis {
		if entry := &m.Status.Analysis[i]; entry.Result == v1alpha1.AnalysisPassed {
			entry.Result = v1alpha1.AnalysisPending
		}
	}
}

// due reports whether query i has to be measured before it can be trusted.
func (m *machine) due(i int) bool {
	entry := m.Status.Analysis[i]
	return entry.Result == v1alpha1.AnalysisPending || entry.MeasuredAt == nil ||
		m.passed(entry.MeasuredAt.Add(atLeast(minInterval, m.spec.Analysis[i].Interval)))
}

// doubt says why the analysis does not let a step end. It is zero if it does.
func (m *machine) doubt() verdict {
	var v verdict
	if !m.analysing() {
		return v
	}
	for i, entry := range m.Status.Analysis {
		switch {
		case entry.Result == v1alpha1.AnalysisFailed || entry.Result == v1alpha1.AnalysisInconclusive:
			return verdict{v1alpha1.PhaseHeld, reasonAnalysisHolds, fmt.Sprintf("held by analysis %q: %s", entry.Name, entry.Message)}
		case v.reason == "" && m.due(i) && !m.justMeasured(entry):
			v = verdict{v1alpha1.PhaseProgressing, reasonMeasuring, fmt.Sprintf("measuring %q", entry.Name)}
		}
	}
	return v
}

// justMeasured is true for a pass that is overdue only because providers are
// slower than its interval, and that would otherwise never count. One from
// before a restart of the manager is not among the measurements.
func (m *machine) justMeasured(entry v1alpha1.AnalysisStatus) bool {
	got, ok := m.Measurements[entry.Name]
	return ok && entry.Result == v1alpha1.AnalysisPassed && entry.MeasuredAt != nil &&
		got.At.Truncate(time.Microsecond).Equal(entry.MeasuredAt.Time) && m.Now.Sub(got.At) < slowestAnswer
}

// slowestAnswer is twice the longest time-out that a provider can be given.
const slowestAnswer = 2 * time.Minute

func (m *machine) analysisFailure() (v1alpha1.AbortReason, string) {
	for i, entry := range m.Status.Analysis {
		if limit := m.spec.Analysis[i].FailureLimit; entry.Result == v1alpha1.AnalysisFailed && entry.Failures > limit {
			return v1alpha1.AbortAnalysisFailed, fmt.Sprintf("analysis %q failed: %s (failure %d, limit %d)", entry.Name, entry.Message, entry.Failures, limit)
		}
	}
	return "", ""
}

func (m *machine) scheduleMeasurements() {
	if !m.analysing() {
		return
	}
	for i, query := range m.spec.Analysis {
		if m.due(i) {
			m.Measure = append(m.Measure, query)
		}
	}
}

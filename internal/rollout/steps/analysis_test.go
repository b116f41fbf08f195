package steps

import (
	"math"
	"testing"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

func TestInfinityNeverPasses(t *testing.T) {
	onlyMin, onlyMax := v1alpha1.Analysis{Min: "1"}, v1alpha1.Analysis{Max: "1"}
	for name, tc := range map[string]struct {
		query  v1alpha1.Analysis
		values []float64
		want   v1alpha1.AnalysisResult
	}{
		"+Inf against min":   {onlyMin, []float64{math.Inf(1)}, v1alpha1.AnalysisInconclusive},
		"-Inf against max":   {onlyMax, []float64{math.Inf(-1)}, v1alpha1.AnalysisInconclusive},
		"-Inf against min":   {onlyMin, []float64{math.Inf(-1)}, v1alpha1.AnalysisFailed},
		"+Inf against max":   {onlyMax, []float64{math.Inf(1)}, v1alpha1.AnalysisFailed},
		"a pass and +Inf":    {onlyMin, []float64{2, math.Inf(1)}, v1alpha1.AnalysisInconclusive},
		"+Inf and a failure": {onlyMin, []float64{math.Inf(1), 0}, v1alpha1.AnalysisFailed},
	} {
		if got, _, message := judge(tc.query, Measurement{Values: tc.values}); got != tc.want || message == "" {
			t.Errorf("%s: %s with the message %q, want %s and a cause", name, got, message, tc.want)
		}
	}
}

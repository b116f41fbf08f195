package dropin

import (
	"strconv"
	"strings"

	"github.com/baton-k8s/baton/test/internal/scenario"
)

// apiServerMetric sums the series of one of the API server's counters that have a label value.
func apiServerMetric(s *scenario.Scenario, name, label, value string) (sum float64) {
	s.T.Helper()
	text, err := s.Client.Discovery().RESTClient().Get().AbsPath("/metrics").DoRaw(s.T.Context())
	s.Must(err)
	for line := range strings.Lines(string(text)) {
		if series, sample, _ := strings.Cut(line, "} "); strings.HasPrefix(series, name+"{") && strings.Contains(series, label+"="+strconv.Quote(value)) {
			count, err := strconv.ParseFloat(strings.TrimSpace(sample), 64)
			s.Must(err)
			sum += count
		}
	}
	return sum
}

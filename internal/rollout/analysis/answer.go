package analysis

import (
	"encoding/json"
	"errors"
	"fmt"
	"net/http"
	"slices"
	"strconv"
	"strings"
)

// answer is the reply to an instant query. Prometheus' own client is not used to
// read it, because that takes a missing value for 0, which passes most limits.
type answer struct {
	Status    string   `json:"status"`
	ErrorType string   `json:"errorType"`
	Error     string   `json:"error"`
	Warnings  []string `json:"warnings"`
	Data      struct {
		ResultType string          `json:"resultType"`
		Result     json.RawMessage `json:"result"`
	} `json:"data"`
}

type sample struct {
	// Value is a time and a number in quotes.
	Value     []any `json:"value"`
	Histogram []any `json:"histogram"`
}

// readAnswer returns the samples of an answer that is whole, and else an error.
func readAnswer(code int, body []byte) ([]float64, error) {
	var a answer
	err := json.Unmarshal(body, &a)
	warnings := slices.DeleteFunc(a.Warnings, isNote)
	switch {
	case a.Status == "error":
		return nil, fmt.Errorf("%s: %s", a.ErrorType, a.Error)
	case code/100 != 2:
		return nil, fmt.Errorf("it answers %d %s", code, http.StatusText(code))
	case err != nil:
		return nil, malformed(err)
	case a.Status != "success":
		return nil, malformed(fmt.Errorf("the status is %q", a.Status))
	case len(warnings) > 0:
		return nil, fmt.Errorf("it warns, so its answer may be partial: %s", strings.Join(warnings, "; "))
	}
	samples, err := a.samples()
	if err != nil {
		return nil, err
	}
	var values []float64
	for _, s := range samples {
		value, err := s.number()
		if err != nil {
			return nil, err
		}
		values = append(values, value)
	}
	return values, nil
}

// isNote is true for advice on the query, which Thanos sends among the warnings.
func isNote(warning string) bool { return strings.HasPrefix(warning, "PromQL info") }

func (a *answer) samples() (samples []sample, err error) {
	switch a.Data.ResultType {
	case "scalar":
		samples = make([]sample, 1)
		err = json.Unmarshal(a.Data.Result, &samples[0].Value)
	case "vector":
		err = json.Unmarshal(a.Data.Result, &samples)
	case "matrix", "string":
		return nil, errors.New("the query must return a scalar or an instant vector; reduce a range, as with rate or max_over_time")
	default:
		err = fmt.Errorf("the type of the result is %q", a.Data.ResultType)
	}
	if err != nil {
		return nil, malformed(err)
	}
	return samples, nil
}

func (s sample) number() (float64, error) {
	if s.Histogram != nil {
		return 0, errors.New("the query returns a histogram; reduce it, as with histogram_quantile")
	}
	if len(s.Value) != 2 {
		return 0, malformed(errors.New("a sample has no value"))
	}
	text, _ := s.Value[1].(string)
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		return 0, malformed(fmt.Errorf("a sample's value is %v, and not a number in quotes", s.Value[1]))
	}
	return value, nil
}

func malformed(cause error) error {
	return fmt.Errorf("bad_response: %w; check that the url leads to a Prometheus API", cause)
}

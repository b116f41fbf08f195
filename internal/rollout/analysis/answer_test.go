package analysis

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func askServer(t *testing.T, handler http.HandlerFunc) ([]float64, error) {
	t.Helper()
	server := httptest.NewServer(handler)
	defer server.Close()
	return ask(t, "url="+server.URL)
}

func answering(code int, body string) http.HandlerFunc {
	return func(w http.ResponseWriter, _ *http.Request) {
		w.WriteHeader(code)
		_, _ = fmt.Fprint(w, body)
	}
}

func success(resultType, result string) string {
	return fmt.Sprintf(`{"status":"success","data":{"resultType":%q,"result":%s}}`, resultType, result)
}

func TestMalformedAnswersGiveNoSamples(t *testing.T) {
	for _, body := range []string{
		success("vector", `[{"metric":{}}]`),
		success("vector", `[{"value":null}]`),
		success("vector", `[{"value":[]}]`),
		success("vector", `[{"value":[1]}]`),
		success("vector", `[{"value":[1,null]}]`),
		success("vector", `[{"value":[1,""]}]`),
		success("vector", `[{"value":[1,"many"]}]`),
		success("vector", `[{"value":[1,"1","2"]}]`),
		success("vector", `[{"value":[1,"1"]},{}]`),
		success("vector", `{}`),
		success("scalar", `null`),
		success("scalar", `[1]`),
		success("scalar", `[1,null]`),
		success("", `[]`),
		`{"data":{"resultType":"scalar","result":[1,"1"]}}`,
		`{"status":"success"}`,
		`{"status":"success","data":null}`,
		`{` + one + `}{`,
		`[null]`, `null`, ``,
		success("vector", `[null]`),
	} {
		t.Run(body, func(t *testing.T) {
			got, err := askServer(t, answering(http.StatusOK, body))
			if wantError(t, err, "bad_response"); got != nil {
				t.Errorf("samples = %v, want none", got)
			}
		})
	}
}

func TestNotesAreNotWarnings(t *testing.T) {
	const note = `"PromQL info: metric might not be a counter, name does not end in _total/_sum/_count/_bucket"`
	for _, notes := range []string{`"warnings":[` + note + `]`, `"infos":[` + note + `]`} {
		got, err := askServer(t, answering(http.StatusOK, `{`+one+`,`+notes+`}`))
		if diff := cmp.Diff([]float64{1}, got); diff != "" || err != nil {
			t.Errorf("%s: error %v, samples (-want +got):\n%s", notes, err, diff)
		}
	}
	for _, warning := range []string{"store down", "PromQL warning: encountered a mix of histograms and floats"} {
		_, err := askServer(t, answering(http.StatusOK, `{`+one+`,"warnings":[`+note+`,"`+warning+`"]}`))
		wantError(t, err, "may be partial: "+warning)
	}
}

func TestFailuresAreGivenInTheProvidersWords(t *testing.T) {
	for want, handler := range map[string]http.HandlerFunc{
		"execution: too many samples": answering(http.StatusUnprocessableEntity, `{"status":"error","errorType":"execution","error":"too many samples"}`),
		"503":                         answering(http.StatusServiceUnavailable, `{`+one+`}`),
		"histogram_quantile":          answering(http.StatusOK, success("vector", `[{"histogram":[1,{"count":"1","sum":"1"}]}]`)),
	} {
		_, err := askServer(t, handler)
		wantError(t, err, want)
	}
}

func TestProviderThatRefusesPOSTIsAskedWithGET(t *testing.T) {
	got, err := askServer(t, func(w http.ResponseWriter, r *http.Request) {
		if r.Method != http.MethodGet || r.URL.RequestURI() != "/api/v1/query?query=up" {
			w.WriteHeader(http.StatusMethodNotAllowed)
			return
		}
		_, _ = fmt.Fprint(w, success("vector", `[{"value":[1,"0"]},{"value":[1.5,"2e3"]}]`))
	})
	if diff := cmp.Diff([]float64{0, 2000}, got); diff != "" || err != nil {
		t.Errorf("error %v, samples (-want +got):\n%s", err, diff)
	}
}

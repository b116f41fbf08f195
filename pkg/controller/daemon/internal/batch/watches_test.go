package batch

import (
	"bytes"
	"io"
	"net/http"
	"net/http/httptest"
	"testing"
)

// answer is a transport, and the body of its one response.
type answer struct {
	io.Reader
	reads  int
	closed bool
}

func (a *answer) RoundTrip(*http.Request) (*http.Response, error) {
	return &http.Response{Body: a}, nil
}

func (a *answer) Read(p []byte) (int, error) {
	a.reads++
	return a.Reader.Read(p)
}

func (a *answer) Close() error {
	a.closed = true
	return nil
}

func TestOnlyWatchesAreReadAhead(t *testing.T) {
	const events = 10
	event := bytes.Repeat([]byte("pod"), 1500)
	for query, wantReads := range map[string]int{"resourceVersion=7&watch=true": 1, "limit=500": events} {
		inner := &answer{Reader: bytes.NewReader(bytes.Repeat(event, events))}
		response, err := Watches(inner).RoundTrip(httptest.NewRequestWithContext(t.Context(), http.MethodGet, "/api/v1/pods?"+query, nil))
		if err != nil {
			t.Fatal(err)
		}
		for i := range events {
			got := make([]byte, len(event))
			if _, err := io.ReadFull(response.Body, got); err != nil || !bytes.Equal(got, event) {
				t.Fatalf("%s: event %d differs, with error %v", query, i, err)
			}
		}
		if err := response.Body.Close(); err != nil || !inner.closed || inner.reads != wantReads {
			t.Errorf("%s: %d reads, closed: %t, error %v; want %d reads, and closed", query, inner.reads, inner.closed, err, wantReads)
		}
	}
}

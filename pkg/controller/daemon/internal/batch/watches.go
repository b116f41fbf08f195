package batch

import (
	"bufio"
	"io"
	"net/http"
	"strings"
)

// Watches wraps a transport so that a watch takes all that has arrived with one read.
// HTTP/2 acknowledges each read of a few KiB with a write, which is one for each event.
func Watches(inner http.RoundTripper) http.RoundTripper { return watches{inner} }

type watches struct{ inner http.RoundTripper }

func (w watches) RoundTrip(request *http.Request) (*http.Response, error) {
	response, err := w.inner.RoundTrip(request)
	if err == nil && strings.Contains(request.URL.RawQuery, "watch=true") {
		response.Body = body{bufio.NewReaderSize(response.Body, batchSize), response.Body}
	}
	return response, err
}

// WrappedRoundTripper lets client-go find the connections to close.
func (w watches) WrappedRoundTripper() http.RoundTripper { return w.inner }

type body struct {
	io.Reader
	io.Closer
}

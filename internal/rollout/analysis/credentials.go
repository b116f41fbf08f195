package analysis

import (
	"bytes"
	"crypto/tls"
	"fmt"
	"net/http"
	"os"
	"sync"

	"k8s.io/client-go/util/cert"
)

// credentials sends requests with a provider's token and CA. It reads both for
// each request, so either may appear late or be rotated.
type credentials struct {
	tokenFile, caFile string

	mu sync.Mutex
	// transport trusts ca, and keeps its connections until that changes.
	transport *http.Transport
	ca        []byte
}

func (c *credentials) RoundTrip(request *http.Request) (*http.Response, error) {
	transport, err := c.trusting()
	if err != nil {
		return nil, fmt.Errorf("cannot use its ca-file: %w; provide the file, or its Secret", err)
	}
	if c.tokenFile != "" {
		token, err := readFilled(c.tokenFile)
		if err != nil {
			return nil, fmt.Errorf("cannot use its token-file: %w; provide the file, or its Secret", err)
		}
		request = request.Clone(request.Context())
		request.Header.Set("Authorization", "Bearer "+string(token))
	}
	return transport.RoundTrip(request)
}

// trusting returns a transport for the CA that is in the file now.
func (c *credentials) trusting() (http.RoundTripper, error) {
	if c.caFile == "" {
		return http.DefaultTransport, nil
	}
	ca, err := readFilled(c.caFile)
	if err != nil {
		return nil, err
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	if bytes.Equal(ca, c.ca) {
		return c.transport, nil
	}
	roots, err := cert.NewPoolFromBytes(ca)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", c.caFile, err)
	}
	if c.transport != nil {
		c.transport.CloseIdleConnections()
	}
	c.ca, c.transport = ca, http.DefaultTransport.(*http.Transport).Clone()
	c.transport.TLSClientConfig = &tls.Config{RootCAs: roots}
	return c.transport, nil
}

func readFilled(path string) ([]byte, error) {
	data, err := os.ReadFile(path)
	if data = bytes.TrimSpace(data); err == nil && len(data) == 0 {
		err = fmt.Errorf("%s is empty", path)
	}
	return data, err
}

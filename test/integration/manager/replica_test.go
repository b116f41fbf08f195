package manager

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net/http"
	"regexp"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/baton-k8s/baton/test/cluster"
)

var (
	shared *cluster.Cluster
	// sharedLeader holds the shared cluster's Lease throughout. Every other
	// replica there stands by, and so runs no controller.
	sharedLeader *replica
)

const leading = `leader_election_master_status{name="baton-controller-manager"} 1`

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{}, func(ctx context.Context, c *cluster.Cluster) (err error) {
		shared = c
		sharedLeader, err = launch(ctx, c, "--leader-elect-lease-duration=1h", "--leader-elect-renew-deadline=30m")
		if err != nil {
			return err
		}
		return errors.Join(sharedLeader.waitReady(ctx), cluster.Until(ctx, func(ctx context.Context) error { return sharedLeader.reports(ctx, leading) }))
	})
}

// replica is a manager with leader election and both ports on.
type replica struct {
	*cluster.Process
	cluster           *cluster.Cluster
	port, webhookPort int
}

func launch(ctx context.Context, c *cluster.Cluster, flags ...string) (*replica, error) {
	port, portErr := c.FreePort()
	webhookPort, webhookErr := c.FreePort()
	if err := errors.Join(portErr, webhookErr); err != nil {
		return nil, err
	}
	process, err := c.StartBaton(ctx, cluster.BatonOptions{Flags: append([]string{
		"--leader-elect=true", "--secure-port=" + strconv.Itoa(port), "--webhook-secure-port=" + strconv.Itoa(webhookPort),
	}, flags...)})
	return &replica{process, c, port, webhookPort}, err
}

// startReplica returns a ready replica, which lasts as long as the test.
func startReplica(t *testing.T, c *cluster.Cluster, flags ...string) *replica {
	t.Helper()
	r, err := launch(t.Context(), c, flags...)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(r.Kill)
	if err := r.waitReady(t.Context()); err != nil {
		t.Fatalf("%v\n%s", err, r.Log())
	}
	return r
}

// trusting skips verification, as the kubelet's probes do.
var trusting = &http.Client{Timeout: time.Minute, Transport: &http.Transport{
	TLSClientConfig:   &tls.Config{InsecureSkipVerify: true}, // The port has a self-signed certificate.
	DisableKeepAlives: true,
}}

// call is an HTTPS request to a loopback port.
type call struct {
	port                int
	method, path, token string
	body                string
}

// expect returns the body of the answer, which must have the status.
func (c call) expect(ctx context.Context, status int) (string, error) {
	request, err := http.NewRequestWithContext(ctx, c.method, fmt.Sprintf("https://127.0.0.1:%d%s", c.port, c.path), strings.NewReader(c.body))
	if err != nil {
		return "", err
	}
	if c.token != "" {
		request.Header.Set("Authorization", "Bearer "+c.token)
	}
	response, err := trusting.Do(request)
	if err != nil {
		return "", err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err == nil && response.StatusCode != status {
		err = fmt.Errorf("%s answered %d, want %d: %s", c.path, response.StatusCode, status, body)
	}
	return string(body), err
}

func (r *replica) probe(ctx context.Context, path string, status int) error {
	_, err := call{port: r.port, path: path}.expect(ctx, status)
	return err
}

func (r *replica) waitReady(ctx context.Context) error {
	return cluster.Until(ctx, func(ctx context.Context) error { return r.probe(ctx, "/readyz", http.StatusOK) })
}

func (r *replica) metrics(ctx context.Context) (string, error) {
	return call{port: r.port, path: "/metrics", token: r.cluster.Config.BearerToken}.expect(ctx, http.StatusOK)
}

var ownSeries = regexp.MustCompile(`(?m)^baton_.*`)

// reports fails unless the metrics contain each text.
func (r *replica) reports(ctx context.Context, texts ...string) error {
	metrics, err := r.metrics(ctx)
	if err != nil {
		return err
	}
	for _, text := range texts {
		if !strings.Contains(metrics, text) {
			return fmt.Errorf("the metrics lack %q; Baton's own are:\n%s", text, strings.Join(ownSeries.FindAllString(metrics, -1), "\n"))
		}
	}
	return nil
}

// omits fails if the metrics contain text.
func (r *replica) omits(ctx context.Context, text string) error {
	metrics, err := r.metrics(ctx)
	if err == nil && strings.Contains(metrics, text) {
		err = fmt.Errorf("the metrics have %s", text)
	}
	return err
}

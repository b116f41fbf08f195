package revisions

import (
	"bufio"
	"bytes"
	"context"
	"io"
	"net/http"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// No API server that can be run today knows more than Baton's types. So the test
// shows Baton a real field under a name that they lack.
var realField, futureField = []byte(`"subdomain":`), []byte(`"futureField":`)

// newerServer renames the field in the DaemonSets that it sends, and back in the
// pods that it is sent.
func newerServer(next http.RoundTripper) http.RoundTripper {
	return roundTripper(func(r *http.Request) (*http.Response, error) {
		if r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/pods") {
			r = r.Clone(r.Context())
			r.Body, r.GetBody, r.ContentLength = &renamer{bufio.NewReader(r.Body), r.Body, futureField, realField, nil}, nil, -1
		}
		response, err := next.RoundTrip(r)
		if err == nil && strings.Contains(r.URL.Path, "/daemonsets") {
			response.Body = &renamer{bufio.NewReader(response.Body), response.Body, realField, futureField, nil}
		}
		return response, err
	})
}

// renamer works by line, which is how a watch separates its events.
type renamer struct {
	lines *bufio.Reader
	io.Closer
	from, to, pending []byte
}

func (r *renamer) Read(p []byte) (int, error) {
	if len(r.pending) == 0 {
		line, err := r.lines.ReadBytes('\n')
		if len(line) == 0 {
			return 0, err
		}
		r.pending = bytes.ReplaceAll(line, r.from, r.to)
	}
	n := copy(p, r.pending)
	r.pending = r.pending[n:]
	return n, nil
}

// This test is not parallel: its controller must be gone when the others start.
func TestAFieldNewerThanBatonIsStoredRolledOutAndRolledBack(t *testing.T) {
	s := scenario.New(t, shared, 2)
	config, err := s.BatonConfig()
	s.Must(err)
	config.Wrap(newerServer)
	controller, err := daemon.New(daemon.Config{REST: config, Manage: apis.ManageAll, Workers: 1})
	s.Must(err)
	ctx, stop := context.WithCancel(t.Context())
	done := make(chan error)
	go func() { done <- controller.Run(ctx) }()
	defer func() {
		stop()
		if err := <-done; err != nil {
			t.Error(err)
		}
	}()

	s.Install(s.Agent())
	for _, value := range []string{"first", "second", "first"} {
		s.Edit(func(ds *build.DaemonSetBuilder) { ds.Pod(func(spec *corev1.PodSpec) { spec.Subdomain = value }) })
		s.WaitRolledOut("agent")
		for _, pod := range s.Pods("agent") {
			if pod.Spec.Subdomain != value {
				t.Errorf("pod %s has %q, want %q", pod.Name, pod.Spec.Subdomain, value)
			}
		}
		revisions := s.Revisions("agent")
		if data := string(revisions[len(revisions)-1].Data.Raw); !strings.Contains(data, string(futureField)+`"`+value+`"`) {
			t.Errorf("the last revision lacks %q: %s", value, data)
		}
	}
	if n := len(s.Revisions("agent")); n != 3 {
		t.Errorf("%d revisions, want 3", n)
	}
}

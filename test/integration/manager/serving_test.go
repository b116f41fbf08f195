package manager

import (
	"errors"
	"fmt"
	"net/http"
	"os/exec"
	"syscall"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/pkg/webhook"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func (r *replica) checkHealth(t *testing.T) error {
	return errors.Join(
		r.probe(t.Context(), "/healthz", http.StatusOK),
		r.probe(t.Context(), "/livez", http.StatusOK),
		r.probe(t.Context(), "/readyz", http.StatusOK))
}

func TestAStandbyIsHealthyAndKeepsServingWhileItShutsDown(t *testing.T) {
	t.Parallel()
	s := shared.Sandbox(t)
	r := startReplica(t, shared, "--shutdown-delay-duration=1h")
	s.Must(r.checkHealth(t))
	s.Must(r.omits(t.Context(), leading))

	r.Signal(syscall.SIGTERM)
	s.Eventually("readiness to fail", func() error { return r.probe(t.Context(), "/readyz", http.StatusInternalServerError) })
	s.Must(r.probe(t.Context(), "/livez", http.StatusOK))
	_, err := call{port: r.webhookPort, method: http.MethodPost, path: webhook.Path}.expect(t.Context(), http.StatusBadRequest)
	s.Must(err)

	exit, ok := errors.AsType[*exec.ExitError](r.Stop())
	if !ok || exit.String() != "signal: terminated" {
		t.Errorf("after a second SIGTERM: %v, want the process ended by it", exit)
	}
}

func TestMetricsAreForThoseWhomRBACAllows(t *testing.T) {
	t.Parallel()
	s := shared.Sandbox(t)
	s.Kubectl("create", "serviceaccount", "scraper")
	s.Kubectl("create", "clusterrolebinding", s.Namespace, "--clusterrole=baton-metrics-reader", "--serviceaccount="+s.Namespace+":scraper")
	tokenOf := func(account string) string {
		config, err := s.ServiceAccountConfig(t.Context(), s.Namespace, account)
		s.Must(err)
		return config.BearerToken
	}
	for _, tc := range []struct {
		token, says string
		status      int
	}{
		{tokenOf("scraper"), "process_start_time_seconds", http.StatusOK},
		{tokenOf("default"), s.Namespace + ":default", http.StatusForbidden},
		{"mistyped", "does not accept", http.StatusUnauthorized},
		{"", "bearer token", http.StatusUnauthorized},
	} {
		s.Eventually(fmt.Sprint("status ", tc.status), func() error {
			body, err := call{port: sharedLeader.port, path: "/metrics", token: tc.token}.expect(t.Context(), tc.status)
			return errors.Join(err, scenario.Contains(body, tc.says))
		})
	}

	scraper := call{port: sharedLeader.port, path: "/metrics", token: tokenOf("scraper")}
	_, err := scraper.expect(t.Context(), http.StatusOK)
	s.Must(err)
	s.Must(s.Client.RbacV1().ClusterRoleBindings().Delete(t.Context(), s.Namespace, metav1.DeleteOptions{}))
	s.Eventually("the remembered decision to lapse", func() error {
		_, err := scraper.expect(t.Context(), http.StatusForbidden)
		return err
	})
}

package manager

import (
	"bytes"
	"context"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"path/filepath"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const certificateExpiry = "baton_webhook_certificate_expiration_timestamp_seconds "

// handshake returns the certificate on a port, if bundle vouches for it. It takes
// a new connection, where the API server would reuse an old one.
func handshake(ctx context.Context, s *cluster.Sandbox, port int, bundle []byte) (*x509.Certificate, error) {
	roots := x509.NewCertPool()
	roots.AppendCertsFromPEM(bundle)
	dialer := tls.Dialer{Config: &tls.Config{RootCAs: roots, ServerName: serviceHost(s), MinVersion: tls.VersionTLS12}}
	conn, err := dialer.DialContext(ctx, "tcp", fmt.Sprintf("127.0.0.1:%d", port))
	if err != nil {
		return nil, err
	}
	defer conn.Close()
	return conn.(*tls.Conn).ConnectionState().PeerCertificates[0], nil
}

func TestCertificateFilesMayComeLateAndChange(t *testing.T) {
	t.Parallel()
	s := shared.Sandbox(t)
	late, early := filepath.Join(t.TempDir(), "late"), t.TempDir()
	s.Must(newKeyPair(s, time.Hour).save(early))
	r := startReplica(t, shared, "--webhook-cert-dir="+late,
		"--tls-cert-file="+filepath.Join(early, "tls.crt"), "--tls-private-key-file="+filepath.Join(early, "tls.key"))
	s.Must(r.reports(t.Context(), certificateExpiry+"0\n"))

	for _, remaining := range []time.Duration{time.Hour, 2 * time.Hour} {
		pair := newKeyPair(s, remaining)
		s.Must(errors.Join(pair.save(late), pair.save(early)))
		for _, port := range []int{r.port, r.webhookPort} {
			s.Eventually("the new certificate", func() error {
				served, err := handshake(t.Context(), s, port, pair.certificate)
				if err != nil {
					return err
				}
				return r.reports(t.Context(), fmt.Sprintf("%s%g\n", certificateExpiry, float64(served.NotAfter.Unix())))
			})
		}
	}
}

func TestReplicasRenewTheirCertificateWithoutAGap(t *testing.T) {
	t.Parallel()
	// These are the only names that the shipped roles give access to.
	const secretName, configurationName = "baton-webhook-cert", "baton"
	ctx, s := t.Context(), shared.Sandbox(t)
	secrets := s.Client.CoreV1().Secrets(metav1.NamespaceSystem)
	flags := []string{
		"--webhook-cert-secret=kube-system/" + secretName, "--webhook-service=" + s.Namespace + "/webhook",
		"--webhook-configuration=" + configurationName, "--webhook-cert-lifetime=3m",
	}
	replicas := []*replica{startReplica(t, shared, flags...), startReplica(t, shared, flags...)}
	s.Eventually("a word about the missing Secret", func() error { return scenario.Contains(replicas[0].Log(), "create it empty") })

	// served lists each replica's certificate, if the API server would accept it.
	served := func() (certificates []*x509.Certificate, err error) {
		configuration, err := s.Client.AdmissionregistrationV1().ValidatingWebhookConfigurations().Get(ctx, configurationName, metav1.GetOptions{})
		if err != nil {
			return nil, err
		}
		for i, r := range replicas {
			certificate, err := handshake(ctx, s, r.webhookPort, configuration.Webhooks[i].ClientConfig.CABundle)
			if err != nil {
				return nil, err
			}
			certificates = append(certificates, certificate)
		}
		return certificates, webhookAnswers(ctx, s)
	}
	// waitForAnother waits until both replicas serve one certificate other than old.
	waitForAnother := func(old *x509.Certificate, onGap func(error)) (current *x509.Certificate) {
		t.Helper()
		s.Eventually("both replicas to serve a new certificate", func() error {
			got, err := served()
			if err != nil {
				onGap(err)
				return err
			}
			if current = got[0]; current.Equal(old) || !current.Equal(got[1]) {
				return errors.New("one still serves the old")
			}
			return nil
		})
		return current
	}
	tolerate := func(error) {}

	t.Log("An empty Secret is filled.")
	register(t, s, configurationName, nil, replicas...)
	secret := &corev1.Secret{ObjectMeta: metav1.ObjectMeta{Name: secretName}}
	_, err := secrets.Create(ctx, secret, metav1.CreateOptions{})
	s.Must(err)
	t.Cleanup(func() { s.Must(secrets.Delete(context.Background(), secretName, metav1.DeleteOptions{})) })
	first := waitForAnother(nil, tolerate)

	t.Log("A wiped caBundle is filled again, for the same certificate.")
	s.Kubectl("patch", "validatingwebhookconfiguration", configurationName, "--type=json", `--patch=[{"op":"remove","path":"/webhooks/1/clientConfig/caBundle"}]`)
	if got := waitForAnother(nil, tolerate); !got.Equal(first) {
		t.Error("the certificate changed")
	}

	t.Log("A certificate in its last third is renewed, and no call fails meanwhile.")
	aging := newKeyPair(s, 70*time.Second)
	secret.Data = map[string][]byte{corev1.TLSCertKey: aging.certificate, corev1.TLSPrivateKeyKey: aging.key}
	_, err = secrets.Update(ctx, secret, metav1.UpdateOptions{})
	s.Must(err)
	old := waitForAnother(first, tolerate)
	waitForAnother(old, s.Must)

	secret, err = secrets.Get(ctx, secretName, metav1.GetOptions{})
	s.Must(err)
	if bytes.Equal(secret.Data[corev1.TLSPrivateKeyKey], aging.key) || len(secret.Data) != 3 {
		t.Errorf("after the renewal the Secret has the old key, or %d entries and not 3", len(secret.Data))
	}
}

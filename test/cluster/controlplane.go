package cluster

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"
	"k8s.io/client-go/util/keyutil"

	"github.com/baton-k8s/baton/test/cluster/kubelet"
)

const etcdFolder = "etcd"

// The node lifecycle controller is left out: it would need a lease from every
// simulated node. Fleet.Down stands in for it.
var baseControllers = []string{
	"garbage-collector-controller",
	"namespace-controller",
	"pod-garbage-collector-controller",
	"resourcequota-controller",
	"root-ca-certificate-publisher-controller",
	"serviceaccount-controller",
}

func (c *Cluster) startControlPlane(ctx context.Context, options Options) error {
	etcdURL, err := c.startEtcd()
	if err != nil {
		return err
	}
	c.EtcdURL = etcdURL
	if err := c.startAPIServer(ctx, etcdURL, options); err != nil {
		return err
	}
	controllers := strings.Join(append(options.Controllers, baseControllers...), ",")
	manager, err := c.startComponent(c.Programs.ControllerManager, "--controllers="+controllers)
	if err != nil {
		return err
	}
	if !options.Kubelets.Bind {
		if _, err := c.startComponent(c.Programs.Scheduler); err != nil {
			return err
		}
	}
	if options.Stock {
		if _, err := c.StartStock(); err != nil {
			return err
		}
	}
	if err := c.startKubelets(options.Kubelets); err != nil {
		return err
	}
	return untilUnless(ctx, manager.crash, func(ctx context.Context) error {
		_, err := c.Client.CoreV1().ServiceAccounts(metav1.NamespaceDefault).Get(ctx, "default", metav1.GetOptions{})
		return err
	})
}

// startKubelets gives their pod watch a connection of its own. No real watch shares one with
// the writes of all kubelets, behind whose answers it would fall back until the API server closed it.
func (c *Cluster) startKubelets(options kubelet.Options) error {
	apart := rest.CopyConfig(c.Config)
	apart.Dial = (&net.Dialer{}).DialContext
	watcher, watcherErr := newClient(apart, "kubelet")
	client, err := newClient(c.Config, "kubelet")
	if err = errors.Join(watcherErr, err); err != nil {
		return err
	}
	options.PodWatcher = cmp.Or(options.PodWatcher, watcher)
	c.Kubelets, err = kubelet.Start(c.lifetime, client, options)
	return err
}

// StartStock runs Kubernetes' DaemonSet controller, alone in a
// kube-controller-manager of its own. Later flags override earlier ones.
func (c *Cluster) StartStock(flags ...string) (*Process, error) {
	return c.startComponent(c.Programs.ControllerManager, append([]string{"--controllers=daemonset-controller"}, flags...)...)
}

func (c *Cluster) startComponent(path string, flags ...string) (*Process, error) {
	return c.StartProcess(path, append(clientFlags(c.Kubeconfig), flags...)...)
}

// clientFlags are understood alike by Kubernetes' components and Baton's manager.
func clientFlags(kubeconfig string) []string {
	return []string{
		"--kubeconfig=" + kubeconfig, "--kube-api-qps=500", "--kube-api-burst=500",
		"--leader-elect=false", "--bind-address=127.0.0.1", "--secure-port=0",
	}
}

func (c *Cluster) startEtcd() (string, error) {
	clientPort, clientErr := c.FreePort()
	peerPort, peerErr := c.FreePort()
	if err := errors.Join(clientErr, peerErr); err != nil {
		return "", err
	}
	clientURL, peerURL := "http://"+loopback(clientPort), "http://"+loopback(peerPort)
	_, err := c.StartProcess(c.Programs.Etcd,
		"--data-dir="+filepath.Join(c.Dir, etcdFolder), "--unsafe-no-fsync", "--log-level=warn",
		"--listen-client-urls="+clientURL, "--advertise-client-urls="+clientURL,
		"--listen-peer-urls="+peerURL, "--initial-advertise-peer-urls="+peerURL, "--initial-cluster=default="+peerURL)
	return clientURL, err
}

func (c *Cluster) startAPIServer(ctx context.Context, etcdURL string, options Options) error {
	port, portErr := c.FreePort()
	servingCert, servingKey, certErr := cert.GenerateSelfSignedCertKey("127.0.0.1", nil, nil)
	signingKey, keyErr := keyutil.MakeEllipticPrivateKeyPEM()
	if err := errors.Join(portErr, certErr, keyErr); err != nil {
		return err
	}
	token := rand.Text()
	flags := []string{
		"--etcd-servers=" + etcdURL,
		"--bind-address=127.0.0.1", "--advertise-address=127.0.0.1", "--secure-port=" + strconv.Itoa(port),
		"--endpoint-reconciler-type=none", "--service-cluster-ip-range=10.96.0.0/16",
		"--authorization-mode=RBAC", "--service-account-issuer=https://kubernetes.default.svc", "--allow-privileged",
		// The first would taint new nodes until the node lifecycle controller saw
		// them; the second is what makes a missing finalizers permission show.
		"--disable-admission-plugins=TaintNodesByCondition", "--enable-admission-plugins=OwnerReferencesPermissionEnforcement",
	}
	for flag, content := range map[string][]byte{
		"tls-cert-file":                    servingCert,
		"tls-private-key-file":             servingKey,
		"service-account-key-file":         signingKey,
		"service-account-signing-key-file": signingKey,
		"token-auth-file":                  []byte(token + ",admin,admin,system:masters\n"),
	} {
		path := filepath.Join(c.Dir, flag)
		if err := os.WriteFile(path, content, 0o600); err != nil {
			return err
		}
		flags = append(flags, "--"+flag+"="+path)
	}
	if options.Restartable {
		flags = append(flags, "--watch-cache-sizes=pods#0")
	}

	c.Config = &rest.Config{
		Host: "https://" + loopback(port), BearerToken: token, QPS: -1,
		TLSClientConfig: rest.TLSClientConfig{CAData: servingCert},
	}
	var err error
	if c.Client, err = newClient(c.Config, "test"); err != nil {
		return err
	}
	if c.Kubeconfig, err = c.WriteKubeconfig(c.Config); err != nil {
		return err
	}
	return c.runAPIServer(ctx, append(flags, options.APIServerFlags...))
}

func (c *Cluster) runAPIServer(ctx context.Context, flags []string) error {
	server, err := c.StartProcess(c.Programs.APIServer, flags...)
	if err != nil {
		return err
	}
	c.apiServer = server
	err = untilUnless(ctx, server.crash, func(ctx context.Context) error {
		return c.Client.Discovery().RESTClient().Get().AbsPath("/readyz").Do(ctx).Error()
	})
	if err != nil {
		return fmt.Errorf("waiting for kube-apiserver: %w", err)
	}
	return nil
}

// APIServerPID returns the API server's process ID.
func (c *Cluster) APIServerPID() int { return c.apiServer.PID() }

// APIServerLog returns all that the API server has printed.
func (c *Cluster) APIServerLog() string { return c.apiServer.Log() }

// KillAPIServer ends the API server abruptly. It stays away until RestartAPIServer.
func (c *Cluster) KillAPIServer() { c.apiServer.Kill() }

// RestartAPIServer kills the API server if it runs, starts it at the same
// address, and waits until it is ready.
func (c *Cluster) RestartAPIServer(ctx context.Context) error {
	c.KillAPIServer()
	return c.runAPIServer(ctx, c.apiServer.cmd.Args[1:])
}

package cluster

import (
	"context"
	"errors"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/wait"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/rest"

	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/programs"
)

const (
	// Patience is the longest that anything is waited for. It allows for a loaded machine.
	Patience = 2 * time.Minute

	// A long wait polls less often, or the polls would slow down what it waits for.
	pollInterval, longestPoll = 100 * time.Millisecond, 400 * time.Millisecond
)

// Options configure a cluster. The zero value suits most tests.
type Options struct {
	// Version is the release of Kubernetes.
	Version programs.Version
	// Stock starts the stock DaemonSet controller, as StartStock does.
	Stock bool
	// Kubelets configure the simulated kubelets. With Bind, no scheduler runs.
	Kubelets kubelet.Options
	// Restartable serves pod watches from etcd and not from the API server's
	// cache, so that a recording has no gap across RestartAPIServer.
	Restartable bool
	// Measured leaves the control plane's Go runtime as it is. Otherwise it trades memory for CPU.
	Measured bool
	// APIServerFlags are added to those of kube-apiserver.
	APIServerFlags []string
	// Controllers are run besides those of garbage collection, namespaces,
	// service accounts and quotas, for example "endpointslice-controller".
	Controllers []string
}

// Cluster is a running control plane.
type Cluster struct {
	// Config, Client and Kubeconfig are an administrator's, without a rate limit.
	Config     *rest.Config
	Client     kubernetes.Interface
	Kubeconfig string
	Kubelets   *kubelet.Fleet
	Programs   programs.Set
	// Dir holds the programs' logs and data.
	Dir string
	// EtcdURL is where the API server's storage listens.
	EtcdURL string

	lifetime  context.Context
	cancel    context.CancelFunc
	apiServer *Process
	measured  bool
	identity  func() (*rest.Config, error)

	mu        sync.Mutex
	processes []*Process
	stopped   bool
	keepLogs  bool
}

// Start runs a cluster until Stop. ctx bounds only the start.
func Start(ctx context.Context, options Options) (*Cluster, error) {
	found, err := programs.Find(ctx, options.Version)
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "baton-cluster-")
	if err != nil {
		return nil, err
	}
	c := &Cluster{Programs: found, Dir: dir, measured: options.Measured}
	c.lifetime, c.cancel = context.WithCancel(context.WithoutCancel(ctx))
	c.identity = sync.OnceValues(func() (*rest.Config, error) { return c.installIdentity(c.lifetime) })
	if err := c.startControlPlane(ctx, options); err != nil {
		_ = c.Stop() // err already names a program that crashed.
		return nil, err
	}
	return c, nil
}

// Stop ends all programs and removes their files. It fails if one of them had
// crashed or reported a data race, and then keeps the logs.
func (c *Cluster) Stop() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.stopped {
		return nil
	}
	c.stopped = true
	c.cancel()
	var err error
	for _, p := range slices.Backward(c.processes) {
		err = errors.Join(err, p.finish())
	}
	if err != nil || c.keepLogs {
		fmt.Fprintln(os.Stderr, "The cluster's logs are in", c.Dir)
		return errors.Join(err, os.RemoveAll(filepath.Join(c.Dir, etcdFolder)))
	}
	return os.RemoveAll(c.Dir)
}

// KeepLogs makes Stop leave the logs in place and say where they are.
func (c *Cluster) KeepLogs() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.keepLogs = true
}

func newClient(config *rest.Config, userAgent string) (kubernetes.Interface, error) {
	config = rest.CopyConfig(config)
	config.ContentType, config.UserAgent = runtime.ContentTypeProtobuf, userAgent
	// As the scheduler does. The API server would compress each event of a watch until it
	// first closed that watch, which would charge a controller for not getting it closed.
	config.DisableCompression = true
	return kubernetes.NewForConfig(config)
}

// Until calls check until it returns nil. When ctx or Patience ends first, it
// returns the last error.
func Until(ctx context.Context, check func(context.Context) error) error {
	return untilUnless(ctx, func() error { return nil }, check)
}

func untilUnless(ctx context.Context, hopeless func() error, check func(context.Context) error) error {
	var last error
	ctx, cancel := context.WithTimeout(ctx, Patience)
	defer cancel()
	polls := wait.Backoff{Duration: pollInterval, Factor: 1.2, Steps: math.MaxInt, Cap: longestPoll}
	err := polls.DelayFunc().Until(ctx, true, true, func(ctx context.Context) (bool, error) {
		err := check(ctx)
		if err == nil {
			return true, nil
		}
		if ctx.Err() == nil {
			last = err
		}
		return false, hopeless()
	})
	if err != nil {
		return errors.Join(last, err)
	}
	return nil
}

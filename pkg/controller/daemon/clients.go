package daemon

import (
	"cmp"
	"net/http"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes"
	"k8s.io/client-go/metadata"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/baton-k8s/baton/internal/lean"
	"github.com/baton-k8s/baton/internal/stock"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/batch"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
)

// clients share one rate limit.
type clients struct {
	typed kubernetes.Interface
	// lean is for pods and nodes that are only condensed.
	lean kubernetes.Interface
	// batched is lean for watches, and for answers that may come a little late. It has a connection of its own.
	batched  kubernetes.Interface
	dynamic  dynamic.Interface
	metadata metadata.Interface

	throttle *throttle.Throttle
	// batchedTransport is not shared with other controllers, because it dials in its own way.
	batchedTransport http.RoundTripper
}

func newClients(config *rest.Config, batchPeriod time.Duration) (*clients, error) {
	config = rest.CopyConfig(config)
	c := &clients{throttle: throttle.New(limiterFor(config))}
	config.RateLimiter = c.throttle
	config.UserAgent = cmp.Or(config.UserAgent, rest.DefaultKubernetesUserAgent())
	transport, err := rest.HTTPClientFor(config)
	if err != nil {
		return nil, err
	}
	if c.typed, err = kubernetes.NewForConfigAndClient(config, transport); err != nil {
		return nil, err
	}
	if c.lean, err = lean.NewClient(config, transport, stock.FieldManagers()); err != nil {
		return nil, err
	}
	if c.dynamic, err = dynamic.NewForConfigAndClient(config, transport); err != nil {
		return nil, err
	}
	if c.metadata, err = metadata.NewForConfigAndClient(config, transport); err != nil {
		return nil, err
	}
	config.Dial = batch.Dial(config.Dial, func() time.Duration { return c.throttle.Load().Period(batchPeriod) })
	config.Wrap(batch.Watches)
	if transport, err = rest.HTTPClientFor(config); err != nil {
		return nil, err
	}
	c.batchedTransport = transport.Transport
	if c.batched, err = lean.NewClient(config, transport, stock.FieldManagers()); err != nil {
		return nil, err
	}
	return c, nil
}

func limiterFor(config *rest.Config) flowcontrol.RateLimiter {
	switch {
	case config.RateLimiter != nil:
		return config.RateLimiter
	case config.QPS < 0:
		return throttle.Unlimited()
	}
	return flowcontrol.NewTokenBucketRateLimiter(cmp.Or(config.QPS, rest.DefaultQPS), cmp.Or(config.Burst, rest.DefaultBurst))
}

func (c *clients) close() {
	c.throttle.Close()
	utilnet.CloseIdleConnectionsFor(c.batchedTransport)
}

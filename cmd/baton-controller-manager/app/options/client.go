package options

import (
	"errors"
	"fmt"

	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/clientcmd"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Client says how to reach the API server.
type Client struct {
	Kubeconfig string
	Master     string
	QPS        float32
	Burst      int
}

func (c *Client) addFlags(fs *pflag.FlagSet) {
	fs.StringVar(&c.Kubeconfig, "kubeconfig", c.Kubeconfig,
		"Path of a kubeconfig file. Without it, the pod's service account is used; $KUBECONFIG and ~/.kube/config never are.")
	fs.StringVar(&c.Master, "master", c.Master, "Address of the API server. It replaces the one in the kubeconfig or the pod's environment.")
	fs.Float32Var(&c.QPS, "kube-api-qps", c.QPS, "Requests per second that a controller may send to the API server; -1 for no limit.")
	fs.IntVar(&c.Burst, "kube-api-burst", c.Burst, "Requests that a controller may send at once before --kube-api-qps applies.")
}

// Config reads the credentials, and checks all that can be checked without
// asking the API server.
func (c *Client) Config() (*rest.Config, error) {
	config, err := c.load()
	if err == nil {
		_, _, err = rest.DefaultServerUrlFor(config)
	}
	if err == nil {
		_, err = rest.HTTPClientFor(config)
	}
	switch {
	case err == nil:
		config.QPS, config.Burst = c.QPS, c.Burst
		// Otherwise the API server compresses each event of a watch that began with a list.
		config.DisableCompression = true
		return config, nil
	case c.Kubeconfig != "":
		return nil, fmt.Errorf("cannot use --kubeconfig %q: %w", c.Kubeconfig, err)
	case c.Master != "":
		return nil, fmt.Errorf("cannot use --master %q: %w", c.Master, err)
	}
	return nil, fmt.Errorf("no cluster to run against: pass --kubeconfig, or run in a pod with a service account token: %w", err)
}

// load never falls back from one source to another: a program that replaces
// pods on every node must not find a cluster by accident.
func (c *Client) load() (*rest.Config, error) {
	if c.Kubeconfig == "" {
		config, err := rest.InClusterConfig()
		if c.Master == "" {
			return config, err
		}
		if errors.Is(err, rest.ErrNotInCluster) {
			config, err = &rest.Config{}, nil
		}
		if err != nil {
			return nil, err
		}
		config.Host = c.Master
		return config, nil
	}
	rules := &clientcmd.ClientConfigLoadingRules{ExplicitPath: c.Kubeconfig}
	file, err := rules.Load()
	if err != nil {
		return nil, err
	}
	overrides := &clientcmd.ConfigOverrides{ClusterInfo: clientcmdapi.Cluster{Server: c.Master}}
	config, err := clientcmd.NewNonInteractiveClientConfig(*file, "", overrides, rules).ClientConfig()
	if clientcmd.IsEmptyConfig(err) {
		return nil, errors.New("it selects no cluster; give it a current-context whose cluster has a server")
	}
	return config, err
}

// Package options holds the manager's flags, their defaults and their checks.
package options

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/config"
	configoptions "k8s.io/component-base/config/options"
	logsapi "k8s.io/component-base/logs/api/v1"
	_ "k8s.io/component-base/logs/json/register" // Adds --logging-format=json.

	"github.com/baton-k8s/baton/internal/rollout/analysis"
	"github.com/baton-k8s/baton/pkg/apis"
)

// Name is the program's name, and that of its Lease and its field manager.
const Name = "baton-controller-manager"

// Options is everything that can be set on the command line.
type Options struct {
	Manage           apis.ManageMode
	Network          apis.Network
	Workers          int
	WatchBatchPeriod time.Duration
	Providers        analysis.Providers
	Client           Client
	LeaderElection   config.LeaderElectionConfiguration
	Serving          Serving
	Logs             *logsapi.LoggingConfiguration
}

// New returns the defaults.
func New() *Options {
	return &Options{
		Manage:           apis.ManageAll,
		Workers:          4,
		WatchBatchPeriod: 25 * time.Millisecond,
		Client:           Client{QPS: 100, Burst: 200},
		LeaderElection: config.LeaderElectionConfiguration{
			LeaderElect:       true,
			LeaseDuration:     metav1.Duration{Duration: 15 * time.Second},
			RenewDeadline:     metav1.Duration{Duration: 10 * time.Second},
			RetryPeriod:       metav1.Duration{Duration: 2 * time.Second},
			ResourceLock:      resourcelock.LeasesResourceLock,
			ResourceName:      Name,
			ResourceNamespace: metav1.NamespaceSystem,
		},
		Serving: defaultServing(),
		Logs:    logsapi.NewLoggingConfiguration(),
	}
}

// Flags returns flags that write to o, in the sections of the help text.
func (o *Options) Flags() cliflag.NamedFlagSets {
	var sections cliflag.NamedFlagSets
	fs := sections.FlagSet("controller")
	fs.Var(&o.Manage, "manage", "Which DaemonSets to run: \"all\", which needs the stock DaemonSet controller turned off, "+
		"or \"annotated\", for those with baton.dev/managed: \"true\".")
	fs.Var(&o.Network, "network", "Where the manager's pods run: \"host\" or \"pod\". On the pod network, the webhook warns when Baton is given a CNI or kube-proxy.")
	fs.IntVar(&o.Workers, "concurrent-daemonset-syncs", o.Workers, "How many DaemonSets are planned at the same time.")
	fs.DurationVar(&o.WatchBatchPeriod, "watch-batch-period", o.WatchBatchPeriod,
		"How long pod and node events, and the answers to an update's requests, may wait to be read together while Baton is busy. "+
			"It saves CPU. 0 reads each at once, and the most is "+longestBatchPeriod.String()+".")
	fs.Var(&o.Providers, "analysis-provider", analysis.FlagUsage)
	o.Client.addFlags(sections.FlagSet("API server"))
	configoptions.BindLeaderElectionFlags(&o.LeaderElection, sections.FlagSet("leader election"))
	o.Serving.addFlags(sections.FlagSet("serving"), sections.FlagSet("webhook"))

	logging := sections.FlagSet("logging")
	logsapi.AddFlags(o.Logs, logging)
	// These need a feature gate, and the manager has no --feature-gates.
	logging.VisitAll(func(f *pflag.Flag) { f.Hidden = strings.HasPrefix(f.Usage, "[Alpha]") })
	return sections
}

// Validate returns the first mistake in the flags. It reads no file.
func (o *Options) Validate() error {
	if o.Workers < 1 || o.Workers > maxWorkers {
		return fmt.Errorf("--concurrent-daemonset-syncs is %d; use a number from 1 to %d", o.Workers, maxWorkers)
	}
	if o.WatchBatchPeriod < 0 || o.WatchBatchPeriod > longestBatchPeriod {
		return fmt.Errorf("--watch-batch-period is %v; use a duration from 0 to %v", o.WatchBatchPeriod, longestBatchPeriod)
	}
	if qps := float64(o.Client.QPS); math.IsNaN(qps) || math.IsInf(qps, 0) || qps == 0 {
		return fmt.Errorf("--kube-api-qps is %v; use a positive rate, or -1 for no limit", qps)
	}
	if o.Client.QPS > 0 && o.Client.Burst < 1 {
		return fmt.Errorf("--kube-api-burst is %d; use 1 or more", o.Client.Burst)
	}
	if err := validateLeaderElection(&o.LeaderElection); err != nil {
		return err
	}
	return o.Serving.validate()
}

const (
	maxWorkers = 1000
	// longestBatchPeriod keeps a long list, which may pause at each refill of the socket, from taking minutes.
	longestBatchPeriod = 100 * time.Millisecond
)

func validateLeaderElection(l *config.LeaderElectionConfiguration) error {
	lease, renew, retry := l.LeaseDuration.Duration, l.RenewDeadline.Duration, l.RetryPeriod.Duration
	switch {
	case !l.LeaderElect:
		return nil
	case l.ResourceLock != resourcelock.LeasesResourceLock:
		return fmt.Errorf("--leader-elect-resource-lock is %q; only %q is supported", l.ResourceLock, resourcelock.LeasesResourceLock)
	case retry <= 0:
		return fmt.Errorf("--leader-elect-retry-period is %v; use a positive duration", retry)
	case float64(renew) <= leaderelection.JitterFactor*float64(retry):
		return fmt.Errorf("--leader-elect-renew-deadline (%v) must be more than %v times --leader-elect-retry-period (%v)",
			renew, leaderelection.JitterFactor, retry)
	case lease.Truncate(time.Second) <= renew:
		return fmt.Errorf("--leader-elect-lease-duration (%v), in whole seconds, must be more than --leader-elect-renew-deadline (%v)", lease, renew)
	}
	if err := problem(validation.IsDNS1123Subdomain(l.ResourceName)); err != nil {
		return fmt.Errorf("--leader-elect-resource-name is %q: %w", l.ResourceName, err)
	}
	if err := problem(validation.IsDNS1123Label(l.ResourceNamespace)); err != nil {
		return fmt.Errorf("--leader-elect-resource-namespace is %q: %w", l.ResourceNamespace, err)
	}
	return nil
}

// problem turns the result of a check from package validation into an error.
func problem(messages []string) error {
	if len(messages) == 0 {
		return nil
	}
	return errors.New(strings.Join(messages, "; "))
}

package main

import (
	"context"
	"fmt"
	"os"
	"regexp"
	"strings"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/tools/leaderelection"
	"k8s.io/client-go/tools/leaderelection/resourcelock"
	"k8s.io/component-base/metrics/legacyregistry"

	"github.com/baton-k8s/baton/cmd/baton-controller-manager/app"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/cli"
	"github.com/baton-k8s/baton/pkg/controller/daemon"
	"github.com/baton-k8s/baton/pkg/controller/rollout"
	"github.com/baton-k8s/baton/pkg/webhook"
)

// init prints the promises of both programs, and ends the manager before it starts.
func init() {
	for _, root := range []*cobra.Command{app.NewCommand(), cli.ProbeCommand()} {
		root.InitDefaultHelpCmd()
		if root.HasSubCommands() {
			root.InitDefaultCompletionCmd()
		}
		probeCommand(root.Name(), root)
	}
	if err := probeMetrics(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	os.Exit(0)
}

func probeCommand(path string, cmd *cobra.Command) {
	fmt.Println("command", path)
	cmd.InitDefaultHelpFlag()
	cmd.InitDefaultVersionFlag()
	// Cobra has merged the inherited flags into these by now.
	cmd.Flags().VisitAll(func(f *pflag.Flag) {
		name := "--" + f.Name
		if f.NoOptDefVal == "" {
			name += "=VALUE"
		}
		fmt.Println("flag", path, name)
		if f.Shorthand != "" {
			fmt.Println("flag", path, "-"+f.Shorthand, "for", name)
		}
	})
	for _, sub := range cmd.Commands() {
		for _, name := range append([]string{sub.Name()}, sub.Aliases...) {
			probeCommand(path+" "+name, sub)
		}
	}
}

// probeMetrics builds what registers metrics. Nothing is run, so nothing connects.
func probeMetrics() error {
	client := &rest.Config{Host: "https://127.0.0.1:0"}
	rollouts, err := rollout.New(rollout.Config{REST: client, Manage: apis.ManageAll})
	if err != nil {
		return err
	}
	if _, err := daemon.New(daemon.Config{REST: client, Manage: apis.ManageAll, Workers: 1, Gate: rollouts}); err != nil {
		return err
	}
	webhook.NewHandler(apis.ManageAll)
	if _, err := leaderelection.NewLeaderElector(leaderelection.LeaderElectionConfig{
		Lock:          &resourcelock.LeaseLock{LockConfig: resourcelock.ResourceLockConfig{Identity: "probe"}},
		LeaseDuration: time.Hour, RenewDeadline: time.Minute, RetryPeriod: time.Second,
		Callbacks: leaderelection.LeaderCallbacks{OnStartedLeading: func(context.Context) {}, OnStoppedLeading: func() {}},
	}); err != nil {
		return err
	}

	descriptions := make(chan *prometheus.Desc)
	go func() {
		defer close(descriptions)
		legacyregistry.Registerer().(prometheus.Collector).Describe(descriptions)
	}()
	// A description shows its parts only as text.
	parts := regexp.MustCompile(`fqName: "(\w+)".*variableLabels: \{(.*)\}\}$`)
	// The others vary with Go and the operating system, or come along with a library.
	promised := regexp.MustCompile(`^(baton|leader_election|rest_client|workqueue)_`)
	for description := range descriptions {
		match := parts.FindStringSubmatch(description.String())
		if match == nil {
			return fmt.Errorf("cannot find a name and labels in %s", description)
		}
		name, labels := match[1], match[2]
		if !promised.MatchString(name) {
			continue
		}
		fmt.Println("metric", name)
		for label := range strings.FieldsFuncSeq(labels, func(r rune) bool { return r == ',' }) {
			fmt.Println("metric", name, "has label", label)
		}
	}
	return nil
}

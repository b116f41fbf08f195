// Package app wires the manager's flags to its controllers and servers.
package app

import (
	"context"
	"fmt"
	"os"
	"os/signal"
	"syscall"

	"github.com/spf13/cobra"
	cliflag "k8s.io/component-base/cli/flag"
	"k8s.io/component-base/featuregate"
	logsapi "k8s.io/component-base/logs/api/v1"
	"k8s.io/component-base/term"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/cmd/baton-controller-manager/app/options"
	"github.com/baton-k8s/baton/internal/version"
)

// NewCommand returns the manager's command line.
func NewCommand() *cobra.Command {
	opts := options.New()
	cmd := &cobra.Command{
		Use: options.Name,
		Long: "Baton runs apps/v1 DaemonSets in place of, or beside, the stock DaemonSet controller.\n" +
			"The elected leader runs the controllers; every replica serves the admission webhook.",
		Version:      version.String(),
		SilenceUsage: true,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) > 0 {
				return fmt.Errorf("unexpected argument %q: there are only flags, and a switch is written like --leader-elect=false", args[0])
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, _ []string) error {
			if err := opts.Validate(); err != nil {
				return err
			}
			if err := startLogging(opts.Logs); err != nil {
				return err
			}
			avoidWakeUps(klog.Background())
			ctx, restoreSignals := signal.NotifyContext(cmd.Context(), os.Interrupt, syscall.SIGTERM)
			defer restoreSignals()
			// A second signal ends the process without waiting.
			context.AfterFunc(ctx, restoreSignals)
			return run(ctx, opts)
		},
	}
	cmd.SetVersionTemplate("{{.Name}} {{.Version}}\n")
	cmd.SetFlagErrorFunc(func(_ *cobra.Command, err error) error { return fmt.Errorf("%w; see --help", err) })

	sections := opts.Flags()
	sections.FlagSet("other").Bool("version", false, "Print the version and exit.")
	sections.FlagSet("other").BoolP("help", "h", false, "Print this text and exit.")
	for _, fs := range sections.FlagSets {
		cmd.Flags().AddFlagSet(fs)
	}
	// Without a terminal the width is zero, which turns wrapping off.
	width, _, _ := term.TerminalSize(cmd.OutOrStdout())
	cliflag.SetUsageAndHelpFunc(cmd, sections, width)
	return cmd
}

func startLogging(config *logsapi.LoggingConfiguration) error {
	features := featuregate.NewFeatureGate()
	if err := logsapi.AddFeatureGates(features); err != nil {
		return err
	}
	if err := logsapi.ValidateAndApply(config, features); err != nil {
		return fmt.Errorf("the logging flags are not valid: %w; see --help", err)
	}
	return nil
}

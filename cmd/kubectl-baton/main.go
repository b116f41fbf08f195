// Command kubectl-baton is Baton's kubectl plugin.
package main

import (
	"context"
	"os"
	"os/signal"
	"path/filepath"
	"runtime/debug"
	"strings"
	"syscall"

	"github.com/go-logr/logr"
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	_ "k8s.io/client-go/plugin/pkg/client/auth" // for kubeconfigs that name an auth provider
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/pkg/cli"
)

func main() {
	// The commands report what matters in their own words; client-go's log
	// would repeat it and tear up the live view.
	klog.SetLogger(logr.Discard())

	// A command that follows a rollout makes garbage at each look, and by default
	// the heap would grow to twice its picture of the cluster.
	if os.Getenv("GOGC") == "" {
		debug.SetGCPercent(50)
	}

	// Kubectl completes a plugin's arguments by running a program of this name,
	// which can then be a link to the plugin.
	args := os.Args[1:]
	if strings.HasPrefix(filepath.Base(os.Args[0]), "kubectl_complete-") {
		args = append([]string{cobra.ShellCompRequestCmd}, args...)
	}

	ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
	// A second signal ends a command that is blocked on its input.
	context.AfterFunc(ctx, stop)
	os.Exit(cli.Run(ctx, args, genericiooptions.IOStreams{In: os.Stdin, Out: os.Stdout, ErrOut: os.Stderr}))
}

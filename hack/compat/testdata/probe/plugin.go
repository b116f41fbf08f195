package cli

import (
	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
)

// ProbeCommand returns the plugin's command tree.
func ProbeCommand() *cobra.Command {
	return newRootCommand(newSession(genericiooptions.NewTestIOStreamsDiscard()))
}

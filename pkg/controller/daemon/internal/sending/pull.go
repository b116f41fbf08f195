package sending

import (
	"context"
	"fmt"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/internal/puller"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// pull creates a puller. A node whose puller is refused goes on without one, so the
// refusal counts only if the new pod itself would be admitted: a rule about images
// refuses both.
func (w writer) pull(ctx context.Context, a plan.Action) error {
	err := puller.Create(ctx, w.pods(), puller.New(w.ds, w.history, a.Running, a.Node))
	if err == nil || !failure(a.Verb, err).Lasting {
		return err
	}
	// Quota is the last to be asked, and the old pod's share of it is about to be free.
	if own := w.builder.DryRun(ctx, w.lean, a.Node); own != nil && !daemonpod.ExceedsQuota(own) {
		return newPodRefusedError{own}
	}
	return err
}

// newPodRefusedError is why a dry run of a node's new pod has failed.
type newPodRefusedError struct{ cause error }

func (e newPodRefusedError) Error() string {
	return fmt.Sprintf("the old pod stays, because the new one would be refused: %v", e.cause)
}

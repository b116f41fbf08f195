package plan

import "github.com/baton-k8s/baton/internal/release"

// canaryOnly keeps nodes that were not picked on their old pod while there is no
// stable revision. With one, that is what they want, and they may move to it.
func canaryOnly(v *view, _ step) closed {
	if v.stage == release.Canary && !v.node.movingToGoal && v.History.Stable == nil {
		return closed{reason: reasonNotACanary}
	}
	return open
}

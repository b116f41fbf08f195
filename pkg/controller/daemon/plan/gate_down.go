package plan

import "github.com/baton-k8s/baton/internal/release"

const reasonNodeDown Reason = "NodeDown"

// skipDownNode leaves a down node its pod under baton.dev/skip-down-nodes. A node
// that an earlier release has taken down needs the next one most.
func skipDownNode(v *view, _ step) closed {
	if v.skipped() && (v.stage == release.Preview || !v.brokenByEarlierRelease(v.oldPod)) {
		return closed{reason: reasonNodeDown}
	}
	return open
}

// skipped is true for a node that updates leave alone. It costs no budget.
func (v *view) skipped() bool { return v.Policy.SkipDownNodes && !v.node.up() && v.turn == "" }

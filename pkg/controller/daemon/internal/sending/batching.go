package sending

import (
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/throttle"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// batchedFrom has the requests that an update makes for every node, and the load from
// which their answers are read in batches.
var batchedFrom = map[plan.Verb]throttle.Load{
	// What follows these is the kubelet's work, so no wave waits for the answer.
	plan.Create: throttle.Busy, plan.Pull: throttle.Busy, plan.RemovePuller: throttle.Busy,
	// A node's next step waits for these.
	plan.Delete: throttle.Backlogged, plan.Inspect: throttle.Backlogged,
}

func answerCanWait(a plan.Action, load throttle.Load) bool {
	from, listed := batchedFrom[a.Verb]
	return listed && !a.Urgent && load >= from
}

package survey

import (
	"slices"

	corev1 "k8s.io/api/core/v1"

	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// notReadyNodes tells a node that is down from one that may be NotReady for want of
// this very pod, as every node is until its network plugin runs.
type notReadyNodes struct {
	readiness map[string]observe.Readiness
	// isFirstInstall is true if the DaemonSet has had no other template, and
	// noneWasReady if no node has been Ready since before it got this one.
	isFirstInstall, noneWasReady bool
	// needsNoNetwork is true if the pod can start on a node without a network plugin.
	needsNoNetwork bool
}

func notReadyNodesIn(snapshot *observe.Snapshot, history *revision.History, hasOldPods bool, states []plan.NodeStatus) notReadyNodes {
	began := history.Target.Applied.At
	if began.IsZero() {
		began = history.Target.Created
	}
	return notReadyNodes{
		readiness:      snapshot.Readiness,
		isFirstInstall: history.Target.Number <= 1 && !hasOldPods,
		noneWasReady: !slices.ContainsFunc(states, func(node plan.NodeStatus) bool {
			return node.Up && !snapshot.Readiness[node.Name].Since.After(began)
		}),
		needsNoNetwork: snapshot.DaemonSet.Spec.Template.Spec.HostNetwork,
	}
}

// awaitsPod is asked of a node that is not Ready. newPod may be nil.
func (n notReadyNodes) awaitsPod(name string, newPod *corev1.Pod) bool {
	readiness := n.readiness[name]
	switch {
	case readiness.Silent:
		return false
	case readiness.LacksNetwork && n.needsNoNetwork:
		return true
	case newPod != nil && readiness.Since.After(newPod.CreationTimestamp.Time):
		// It was Ready without the pod.
		return false
	}
	return n.isFirstInstall || n.noneWasReady
}

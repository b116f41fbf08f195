package scenario

import (
	"time"

	"github.com/baton-k8s/baton/test/cluster/kubelet"
)

// Ways in which pods often fare.
var (
	// Normal sets nothing: a pod is Ready at once, and gone as soon as it is deleted.
	Normal = kubelet.Behavior{}
	// Healthy, on a node or a pod, overrides a fault of the template.
	Healthy    = kubelet.Behavior{Fault: kubelet.Healthy}
	NeverReady = kubelet.Behavior{Fault: kubelet.Unready}
	SlowToStop = kubelet.Behavior{Stop: time.Second}
	// NeverStops holds a deleted pod until LetStop.
	NeverStops = kubelet.Behavior{Stop: time.Hour}
)

// Heal makes every pod on the nodes Ready, whatever its template says.
func (s *Scenario) Heal(nodes ...string) {
	for _, node := range nodes {
		s.Kubelets.SetNode(node, Healthy)
	}
}

// LetStop lets the pods go that NeverStops holds on the nodes, now and later.
func (s *Scenario) LetStop(nodes ...string) {
	for _, node := range nodes {
		s.Kubelets.SetNode(node, kubelet.Behavior{Stop: time.Millisecond})
	}
}

// Freeze keeps the pods on the nodes from starting and stopping until BringUp.
func (s *Scenario) Freeze(nodes ...string) {
	for _, node := range nodes {
		s.Kubelets.Freeze(node)
	}
}

// TakeDown makes a node unreachable until BringUp.
func (s *Scenario) TakeDown(node string) {
	s.T.Helper()
	s.Must(s.Kubelets.Down(s.T.Context(), node))
}

// BringUp undoes Freeze and TakeDown.
func (s *Scenario) BringUp(nodes ...string) {
	s.T.Helper()
	for _, node := range nodes {
		s.Must(s.Kubelets.Up(s.T.Context(), node))
	}
}

package dropin

import (
	"fmt"
	"testing"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

func TestTakingOverAndHandingBackRestartNothing(t *testing.T) {
	t.Parallel()
	s := scenario.New(t, cluster.New(t, cluster.Options{Kubelets: kubelet.Options{Bind: true}}), 0)
	s.RunBy = scenario.Stock
	startStock := func() (*cluster.Process, error) { return s.StartStock() }
	startBaton := func() (*cluster.Process, error) { return s.StartBaton(t.Context(), cluster.BatonOptions{}) }

	controller, err := startStock()
	s.Must(err)
	nodes := int32(len(s.AddNodes(3)))
	s.Install(s.DaemonSet(agent).MaxSurge("1"))
	history := []string{"1 agent:v1"}

	for i, start := range []func() (*cluster.Process, error){startBaton, startStock, startBaton} {
		controller.Kill()
		watch := s.Record(agent)
		controller, err = start()
		s.Must(err)
		// The pod on a new node shows that the next controller is at work.
		s.AddNode()
		nodes++
		s.WaitCounts(scenario.Settled(nodes, 0))
		s.WaitWrites(watch, scenario.Writes{Creates: 1})
		waitHistory(s, history...)
		revisions := s.Revisions(agent)
		for _, pod := range s.Pods(agent) {
			scenario.Expect(t, "hash of "+pod.Name, revisions[i].Labels[scenario.HashLabel], pod.Labels[scenario.HashLabel])
		}

		image := fmt.Sprintf("agent:v%d", i+2)
		s.RollTo(image)
		history = append(history, fmt.Sprint(i+2, " ", image))
	}

	s.Kubectl("rollout", "undo", "daemonset/"+agent, "--to-revision=1")
	s.WaitRolledOut(agent)
	waitHistory(s, append(history[1:], "5 agent:v1")...)
}

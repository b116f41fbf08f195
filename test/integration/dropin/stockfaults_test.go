package dropin

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/watch"

	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/cluster/podwatch"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// Stock lets a fourth node hold two live pods.
func TestMaxSurgeIsATrueCapUnlikeStock(t *testing.T) {
	s := newScenario(t)
	nodes := s.AddNodes(30)
	s.Install(s.DaemonSet(agent).MaxSurge("10%").Behave(kubelet.Behavior{Start: 300 * time.Millisecond, Stop: 200 * time.Millisecond}))
	recording := s.Record(agent)
	s.Freeze(nodes...)
	s.SetImage("agent:v2")
	s.WaitWrites(recording, scenario.Writes{Creates: 3})
	s.BringUp(nodes...)
	s.WaitRolledOut(agent)
	scenario.Expect(t, "figures", podwatch.Figures{MostPods: 2, MostRunning: 2, MostDoubled: 3, Creates: 30, Deletes: 30}, recording.Figures())
}

// Stock loses all ten nodes.
func TestReleaseThatDiesAfterTheHandOverStopsUnlikeStock(t *testing.T) {
	const start = 2 * time.Second
	s := newScenario(t)
	s.AddNodes(10)
	s.Install(s.DaemonSet(agent).MaxSurge("1"))
	recording := s.Record(agent)
	s.Edit(func(ds *build.DaemonSetBuilder) {
		ds.Image("agent:v2").Behave(kubelet.Behavior{Start: start, Fault: kubelet.CrashLoopWhenAlone})
	})
	s.Eventually("the first node to be lost", func() error { return scenario.Diff(true, len(recording.Figures().Uncovered) > 0) })
	// The slot is free between the first hand-over and the first crash, so a second node may have begun.
	s.Consistently("the update to stop", 4*start, func() error {
		if figures := recording.Figures(); figures.Creates > 2 {
			return fmt.Errorf("figures = %+v", figures)
		}
		return nil
	})

	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image("agent:v3").Behave(scenario.Normal) })
	s.WaitRolledOut(agent)
	if lost := recording.Figures().Uncovered; len(lost) > 2 {
		t.Errorf("nodes lost: %v", lost)
	}
}

// Stock finds no pod available under the new minReadySeconds, and deletes all six.
func TestRaisingMinReadySecondsKeepsTheBudgetUnlikeStock(t *testing.T) {
	s := newScenario(t)
	s.AddNodes(6)
	s.Install(s.DaemonSet(agent).MaxUnavailable("1"))
	recording := s.Record(agent)
	s.Edit(func(ds *build.DaemonSetBuilder) { ds.Image("agent:v2").MinReadySeconds(60) })
	s.WaitWrites(recording, scenario.Writes{Creates: 1, Deletes: 1})
}

// Stock creates about 70 pods in the same time.
func TestCreationBacksOffOnANodeThatFailsEveryPodUnlikeStock(t *testing.T) {
	const window, most = 10 * time.Second, 6
	for name, begin := range map[string]func(*build.DaemonSetBuilder){
		"update":       func(ds *build.DaemonSetBuilder) { ds.Image("agent:v2") },
		"steady state": nil,
	} {
		t.Run(name, func(t *testing.T) {
			s := newScenario(t)
			node := s.AddNode()
			s.Install(s.DaemonSet(agent).MaxSurge("1"))
			recording := s.Record(agent)
			old := s.Pods(agent)[0]
			s.Kubelets.SetPod(old, scenario.Healthy)
			s.Kubelets.SetNode(node, kubelet.Behavior{Fault: kubelet.Refused})
			if begin != nil {
				s.Edit(begin)
			} else {
				s.DeletePod(old.Name)
			}
			s.Eventually("a second attempt", func() error { return scenario.Diff(true, scenario.WritesOf(recording).Creates > 1) })
			s.Consistently("creation to back off", window, func() error {
				var creates []time.Time
				for _, event := range recording.Events() {
					if event.Type == watch.Added {
						creates = append(creates, event.At)
					}
				}
				if len(creates) > most && creates[most].Sub(creates[0]) < window {
					return fmt.Errorf("%d pods were created in %s", most+1, creates[most].Sub(creates[0]))
				}
				return nil
			})
			s.Kubelets.SetNode(node, scenario.Normal)
			s.WaitRolledOut(agent)
			if begin != nil {
				scenario.Expect(t, "uncovered nodes", nil, recording.Figures().Uncovered)
			}
		})
	}
}

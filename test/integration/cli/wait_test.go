package cli

import (
	"fmt"
	"net"
	"net/http"
	"net/http/httptest"
	"slices"
	"strings"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
	"github.com/baton-k8s/baton/test/cluster/kubelet"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

// isRolledOut checks, at once, what a pipeline's next step relies on.
func (s *scene) isRolledOut() {
	s.T.Helper()
	ds, n := s.Get(agent), int32(len(s.Nodes))
	if got := ds.Status; got.ObservedGeneration != ds.Generation || got.UpdatedNumberScheduled != n || got.NumberAvailable != n {
		s.T.Errorf("wait returned at generation %d with status %+v", ds.Generation, got)
	}
}

func TestWaitSucceedsOnlyAfterTheLastBatch(t *testing.T) {
	underBoth(t, 3, func(s *scene) {
		s.Create(s.Agent().MinReadySeconds(1))
		s.start("wait ds/agent").ends(0, "rolled out: 3 nodes updated and available")
		s.isRolledOut()

		s.ReleaseNext(scenario.Healthy)
		s.start("wait agent").ends(0)
		s.isRolledOut()

		s.Edit(func(ds *build.DaemonSetBuilder) {
			ds.MaxSurge("1").Image("agent:surged")
			if s.RunBy == scenario.Stock {
				// The stock controller keeps only its earliest timer. If that one fires before
				// a surge pod has been Ready for long enough, it never looks again.
				ds.MinReadySeconds(0)
			}
		})
		s.start("wait agent").ends(0)
		s.isRolledOut()
	})
}

func TestWaitSucceedsOnlyOnceTheRevisionIsStable(t *testing.T) {
	s := underBaton(t, 2)
	s.Install(s.Agent().MaxSurge("100%").Behave(kubelet.Behavior{Stop: 4 * time.Second}))
	s.ReleaseNext(scenario.Healthy)
	s.start("wait agent").ends(0)
	s.start("status agent").ends(0, "Revision  "+s.PodsOn(agent, s.Nodes[0])[0].Labels[appsv1.DefaultDaemonSetUniqueLabelKey]+", pod policy")
}

func TestWaitFailsOnADoomedPodAndThenWaitsForTheFix(t *testing.T) {
	underBoth(t, 2, func(s *scene) {
		s.Install(s.Agent())
		for fault, cause := range map[kubelet.Fault]string{kubelet.CrashLoop: "CrashLoop", kubelet.ImageNotFound: "ImageNotFound", kubelet.BadConfig: "BadConfig"} {
			s.ReleaseNext(kubelet.Behavior{Fault: fault})
			s.start("wait agent").ends(1, "failed: the new pod cannot run on 1 node", cause+" on 1 node", "Way out: ")
		}
		// The doomed pod is still there when this wait begins, but is now an old one.
		s.ReleaseNext(scenario.Healthy)
		s.start("wait agent").ends(0)
	})
}

func TestWaitOutlastsEvictionsAndRegistryErrors(t *testing.T) {
	underBoth(t, 1, func(s *scene) {
		s.Create(s.Agent().Behave(kubelet.Behavior{Fault: kubelet.Manual}))
		wait := s.start("wait agent").says("starting")

		pod := s.WaitNewPodOn(s.Nodes[0])
		pod.Status.ContainerStatuses = []corev1.ContainerStatus{{Name: agent, State: corev1.ContainerState{
			Waiting: &corev1.ContainerStateWaiting{Reason: "ErrImagePull", Message: "503 Service Unavailable"},
		}}}
		s.setStatus(pod)
		s.start("wait agent --timeout 1s").ends(70, "timed out: Progressing")

		s.Kubelets.SetPod(pod, kubelet.Behavior{Fault: kubelet.Evicted})
		s.Eventually("the evicted pod's successor", func() error {
			if s.WaitNewPodOn(s.Nodes[0]).UID == pod.UID {
				return fmt.Errorf("%s is still there", pod.Name)
			}
			return nil
		})
		s.Heal(s.Nodes[0])
		wait.ends(0)
	})
}

func (s *scene) setStatus(pod *corev1.Pod) {
	s.T.Helper()
	pod.ResourceVersion = ""
	_, err := s.Client.CoreV1().Pods(s.Namespace).UpdateStatus(s.T.Context(), pod, metav1.UpdateOptions{})
	s.Must(err)
}

func TestAFailureComesWithEventsAndACleanLog(t *testing.T) {
	s := underBaton(t, 1)
	// The API server fetches logs from the node's address, where this stands in for the kubelet.
	logs := httptest.NewTLSServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if strings.HasSuffix(r.URL.Path, "/setup") {
			_, _ = fmt.Fprint(w, "\x1b[31mno such table\x1b[0m\r\n\x1b]0;title\agiving up\n")
		}
	}))
	defer logs.Close()
	s.UpdateNode(s.Nodes[0], func(node *build.NodeBuilder) {
		node.With(func(n *corev1.Node) {
			n.Status.Addresses = []corev1.NodeAddress{{Type: corev1.NodeInternalIP, Address: "127.0.0.1"}}
			n.Status.DaemonEndpoints.KubeletEndpoint.Port = int32(logs.Listener.Addr().(*net.TCPAddr).Port)
		})
	})
	s.Create(s.Agent().Behave(kubelet.Behavior{Fault: kubelet.Manual}).Pod(func(spec *corev1.PodSpec) {
		spec.InitContainers = []corev1.Container{{Name: "setup", Image: "setup:v1"}}
	}))
	s.WaitEvent(agent, string(wellknown.EventSuccessfulCreate))
	pod := s.WaitNewPodOn(s.Nodes[0])
	_, err := s.Client.CoreV1().Events(s.Namespace).Create(t.Context(), &corev1.Event{
		ObjectMeta:     metav1.ObjectMeta{Name: "back-off"},
		InvolvedObject: corev1.ObjectReference{Kind: "Pod", Namespace: s.Namespace, Name: pod.Name, UID: pod.UID},
		Type:           corev1.EventTypeWarning, Reason: "BackOff", Message: "restarting \x1b[2Jsetup",
	}, metav1.CreateOptions{})
	s.Must(err)

	for reason, cause := range map[string]string{"Error": "CrashLoop", "StartError": "CannotRun"} {
		pod.Status.InitContainerStatuses = []corev1.ContainerStatus{{
			Name: "setup", RestartCount: 1,
			State:                corev1.ContainerState{Waiting: &corev1.ContainerStateWaiting{Reason: "CrashLoopBackOff"}},
			LastTerminationState: corev1.ContainerState{Terminated: &corev1.ContainerStateTerminated{ExitCode: 1, Reason: reason, Message: "\x1b[2Jbad"}},
		}}
		s.setStatus(pod)
		output := s.start("wait agent").ends(1, cause+": container setup", "SuccessfulCreate", "BackOff: restarting setup",
			"Last log lines of container setup", "  | no such table\n  | giving up\n").output()
		if strings.ContainsAny(output, "\x1b\a\r") {
			t.Errorf("control characters in %q", output)
		}
	}

	var result struct {
		Outcome string
		Report  struct{ Pod struct{ Log []string } }
	}
	s.start("wait agent -o json").ends(1).decode(&result)
	if result.Outcome != "Failed" || len(result.Report.Pod.Log) != 2 {
		t.Errorf("got %+v", result)
	}
}

func TestWaitToleratesAsManyBadNodesAsTold(t *testing.T) {
	underBoth(t, 4, func(s *scene) {
		s.Install(s.Agent().MaxSurge("3"))
		s.Release(scenario.V2, kubelet.Behavior{Start: time.Hour})
		// A fault of the node breaks its old pod too, which must not come before the release has reached it.
		s.WaitAtLeast("two new pods", 2, func() int { return len(s.NodesWith(scenario.V2)) })
		bad := s.NodesWith(scenario.V2)[:2]
		for _, node := range s.Nodes {
			if slices.Contains(bad, node) {
				s.Kubelets.SetNode(node, kubelet.Behavior{Start: time.Millisecond, Fault: kubelet.BadConfig})
			} else {
				s.Kubelets.SetNode(node, kubelet.Behavior{Start: time.Millisecond})
			}
		}
		s.start("wait agent --tolerate 2").ends(0, "2 nodes updated and available; tolerated 2 bad nodes")
		s.start("wait agent --tolerate 1").ends(1, "cannot run on 2 nodes")
	})
}

func TestNodesThatJoinLeaveOrWereDownDoNotCount(t *testing.T) {
	underBoth(t, 4, func(s *scene) {
		s.Install(s.Agent().MaxUnavailable("4"))
		down, leaving, staying := s.Nodes[0], s.Nodes[1], s.Nodes[2:]
		s.TakeDown(down)
		s.ReleaseNext(scenario.NeverReady)
		wait := s.start("wait agent").says("3 starting, 1 down")

		s.AddNode()
		wait.says("4 starting")
		s.DeleteNode(leaving)
		s.Heal(staying...)
		wait.ends(0, "2 nodes updated and available; left out 1 down; left out 1 that joined meanwhile")
	})
}

func TestANodeThatGoesDownWithTheNewPodIsNoSuccess(t *testing.T) {
	s := underBaton(t, 2)
	s.Install(s.Agent().MaxUnavailable("2"))
	s.ReleaseNext(scenario.NeverReady)
	s.WaitNewPodOn(s.Nodes[0])
	wait := s.start("wait agent").says("2 starting")
	s.TakeDown(s.Nodes[0])
	s.Heal(s.Nodes[1])
	s.WaitStatus(agent, "the other node", func(status appsv1.DaemonSetStatus) bool { return status.NumberAvailable == 1 })
	wait.says("1 new, 1 down")

	s.Heal(s.Nodes[0])
	s.BringUp(s.Nodes[0])
	wait.ends(0, "rolled out: 2 nodes")
}

func TestWaitReportsOnDeleteForWhatItIs(t *testing.T) {
	underBoth(t, 1, func(s *scene) {
		s.Install(s.Agent().OnDelete())
		s.ReleaseNext(scenario.Healthy)
		wait := s.start("wait agent").says("OnDelete")
		s.start("wait agent --timeout 1").ends(70, "timed out: OnDelete", "until you delete them")
		s.DeletePod(s.Pods(agent)[0].Name)
		wait.ends(0)
	})
}

func TestWaitFailsWhenStalled(t *testing.T) {
	s := underBaton(t, 2)
	s.Install(s.Agent().Annotate(wellknown.AnnotationProgressDeadline, "2s"))
	s.ReleaseNext(scenario.NeverReady)
	s.start("wait agent").ends(1, "agent: Stalled")

	s.Annotate(wellknown.AnnotationProgressDeadline, "soon")
	s.start("wait agent").ends(1, `cannot read "soon"`)

	s.Annotate(wellknown.AnnotationProgressDeadline, "1h")
	s.ReleaseNext(scenario.Healthy)
	s.start("wait agent").ends(0)
}

func TestWaitEndsWhenTheDaemonSetIsDeleted(t *testing.T) {
	s := underBaton(t, 1)
	s.Create(s.Agent().Behave(scenario.NeverReady))
	wait := s.start("wait agent").says("starting")
	s.Delete(agent, metav1.DeletePropagationBackground)
	s.Create(s.Agent())
	wait.ends(1, "agent was deleted")
}

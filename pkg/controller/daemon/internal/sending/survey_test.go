package sending

import (
	"strconv"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	clienttesting "k8s.io/client-go/testing"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

func TestAFailedListEndsTheSurveysThatWait(t *testing.T) {
	const nodes, burst = 1000, 10
	for name, tc := range map[string]struct {
		// works is the field selector of the one list that the API server answers.
		works     string
		mostLists int
	}{
		"every list fails":         {"none", 2},
		"the lists of a node fail": {"spec.nodeName=", 2 * burst},
	} {
		t.Run(name, func(t *testing.T) {
			run(t, func() flowcontrol.RateLimiter { return flowcontrol.NewTokenBucketRateLimiter(1, burst) }, func(s *scene) {
				s.client.PrependReactor("list", "pods", func(a clienttesting.Action) (bool, runtime.Object, error) {
					return a.(clienttesting.ListAction).GetListRestrictions().Fields.String() != tc.works, nil, apierrors.NewTooManyRequests("busy", 1)
				})
				s.sender.startSurveys(s.sender.writerFor(jobtest.DaemonSet()), surveysOfNewNodes(nodes))
				s.Settle()
				s.send()
				// Those that have joined the line get their turn.
				time.Sleep(2 * burst * time.Second)
				s.send()
				failed := 0
				for _, result := range s.results {
					if result != plan.Succeeded {
						failed++
					}
				}
				if lists := len(s.client.Actions()); failed != nodes || lists > tc.mostLists {
					t.Errorf("%d surveys have failed after %d lists, want all %d after at most %d", failed, lists, nodes, tc.mostLists)
				}
			})
		})
	}
}

func TestAnEmptiedNodesSurveyGoesBeforeThoseOfNewNodes(t *testing.T) {
	run(t, onePerSecond, func(s *scene) {
		// A namespace too large to list, so that each node needs a list of its own.
		s.client.PrependReactor("list", "pods", func(clienttesting.Action) (bool, runtime.Object, error) {
			return true, &corev1.PodList{ListMeta: metav1.ListMeta{Continue: "more"}}, nil
		})
		surveys := surveysOfNewNodes(100)
		emptied := &surveys[len(surveys)-1]
		emptied.EndsGap = true
		s.sender.startSurveys(s.sender.writerFor(jobtest.DaemonSet()), surveys)
		for s.Settle(); len(s.results) == 0; s.send() {
			time.Sleep(time.Second / 2)
		}
		s.Expect("the first answer", map[string]plan.Result{emptied.Pod: plan.Succeeded}, s.results)
	})
}

func surveysOfNewNodes(count int) (surveys []plan.Action) {
	for i := range count {
		surveys = append(surveys, plan.Action{Verb: plan.Survey, Node: strconv.Itoa(i), Pod: strconv.Itoa(i), Urgent: true})
	}
	return surveys
}

package sending

import (
	"context"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/daemonpod"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/metrics"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/watches"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

const (
	// manySurveys is from how many it is worth a request to ask how large the namespace is.
	manySurveys = 8
	// podsPerList is how many pods cost the API server about as much as a list for one node.
	podsPerList    = 50
	surveyPageSize = 500
	// sharedReadPatience is how long one request may hold up many nodes.
	sharedReadPatience = 5 * time.Second
)

// openSurvey is a Survey that needs requests of its own.
type openSurvey struct {
	writer writer
	action plan.Action
}

// startSurveys answers the Surveys of one round, with as few requests as it can.
func (s *Sender) startSurveys(w writer, surveys []plan.Action) {
	if len(surveys) == 1 {
		s.start(w, surveys[0])
		return
	}
	s.line.Go(s.config.Inbox.Context(), priorityOf(surveys...), func(ctx context.Context) {
		found := newOccupants(w, surveys)
		whole, err := w.surveyTogether(ctx, found, len(surveys))
		if err != nil && ctx.Err() == nil {
			metrics.CountWriteError(metrics.Operation(plan.Survey.String()), err)
			klog.FromContext(ctx).V(2).Info("Could not list the pods of empty nodes", "err", err)
		}
		w.unboundSurveyed = true
		s.config.Inbox.Post(func(now time.Time) {
			for _, a := range surveys {
				if pod := found.byNode[a.Node]; whole || pod != nil {
					s.config.Fleet.Done(a, plan.Outcome{Pod: pod}, now)
				} else {
					s.surveys[priorityOf(a)] = append(s.surveys[priorityOf(a)], openSurvey{w, a})
				}
			}
			if err != nil {
				s.failOpenSurveys(failure(plan.Survey, err), now)
			}
		})
	})
}

// failOpenSurveys gives one failed list's outcome to all that wait, so that the Fleet
// backs off. Trying each would send thousands of lists to an API server in trouble.
func (s *Sender) failOpenSurveys(outcome plan.Outcome, now time.Time) {
	for _, waiting := range s.surveys {
		for _, open := range waiting {
			s.config.Fleet.Done(open.action, outcome, now)
		}
	}
	clear(s.surveys)
}

// startOpenSurveys leaves half of the room to the creates that earlier ones have allowed,
// and reports whether it has started any.
func (s *Sender) startOpenSurveys() (started bool) {
	for priority, waiting := range s.surveys {
		count := min(len(waiting), (s.line.Room(priority, s.refill)+1)/2)
		for _, open := range waiting[:count] {
			s.start(open.writer, open.action)
		}
		if s.surveys[priority] = waiting[count:]; count == len(waiting) {
			delete(s.surveys, priority)
		}
		started = started || count > 0
	}
	return started
}

// surveyTogether lists the whole namespace if that costs less than a list for each node,
// and reports whether it has. Otherwise, or if that fails, it lists the unbound pods.
func (w writer) surveyTogether(ctx context.Context, found *occupants, nodes int) (whole bool, err error) {
	list := func(options metav1.ListOptions) (*corev1.PodList, error) {
		ctx, cancel := context.WithTimeout(ctx, sharedReadPatience)
		defer cancel()
		page, err := w.pods().List(ctx, options)
		if err == nil {
			found.add(page)
		}
		return page, err
	}
	if nodes >= manySurveys {
		page, err := list(metav1.ListOptions{Limit: 1})
		if err == nil && (page.Continue == "" || page.RemainingItemCount != nil && *page.RemainingItemCount < int64(nodes)*podsPerList) {
			// The pages are all of one moment, so no pod is missed for being bound meanwhile.
			for err == nil && page.Continue != "" {
				page, err = list(metav1.ListOptions{Limit: surveyPageSize, Continue: page.Continue})
			}
			if err == nil {
				return true, nil
			}
		}
	}
	_, err = list(onNode(""))
	return false, err
}

// surveyNode lists the unbound pods first, so that one that is bound between the lists is in either.
func (w writer) surveyNode(ctx context.Context, a plan.Action) (plan.Outcome, error) {
	places := []string{"", a.Node}
	if w.unboundSurveyed {
		places = places[1:]
	}
	found := newOccupants(w, []plan.Action{a})
	for _, place := range places {
		list, err := w.pods().List(ctx, onNode(place))
		if err != nil {
			return plan.Outcome{}, err
		}
		if found.add(list); found.byNode[a.Node] != nil {
			break
		}
	}
	return plan.Outcome{Pod: found.byNode[a.Node]}, nil
}

// occupants collects, for each surveyed node, a pod that has to go first.
type occupants struct {
	writer writer
	// nodeOfName has the surveyed nodes by their fixed names.
	nodeOfName map[string]string
	// byNode has an entry for each of them, which is nil until a pod is found.
	byNode map[string]*plan.Pod
}

func newOccupants(w writer, surveys []plan.Action) *occupants {
	o := &occupants{writer: w, nodeOfName: map[string]string{}, byNode: map[string]*plan.Pod{}}
	for _, a := range surveys {
		o.nodeOfName[a.Pod], o.byNode[a.Node] = a.Node, nil
	}
	return o
}

func (o *occupants) add(list *corev1.PodList) {
	for i := range list.Items {
		pod := &list.Items[i]
		if node, holdsName := o.nodeOfName[pod.Name]; holdsName {
			o.byNode[node] = plan.PodFrom(pod)
		}
		node := daemonpod.NodeOf(pod)
		if other, surveyed := o.byNode[node]; surveyed && other == nil && o.writer.isKin(pod) {
			o.byNode[node] = plan.PodFrom(pod)
		}
	}
}

// isKin is true for a pod of any DaemonSet of this name, and for an orphan that matches. It
// goes by owner name and not by label: an earlier DaemonSet may have had another selector.
func (w writer) isKin(pod *corev1.Pod) bool {
	if metav1.GetControllerOfNoCopy(pod) == nil {
		return w.selector.Matches(labels.Set(pod.Labels))
	}
	owner := watches.ControllingDaemonSet(pod)
	return owner != nil && owner.Name == w.ds.Name
}

package explaining

import (
	"context"
	"errors"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/baton-k8s/baton/internal/podevents"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// world is the fleet and the API server.
type world struct {
	*jobtest.Bench
	explainer *Explainer
	target    release.Hash
	vague     []plan.VaguePod
	refusal   error
	told      int
}

func newWorld(b *jobtest.Bench) *world {
	w := &world{Bench: b}
	read := func(ctx context.Context, pods sets.Set[types.UID]) (podevents.Found, error) {
		return podevents.Read(ctx, w, pods)
	}
	w.explainer = NewExplainer(Config{Read: read, Fleet: w, Inbox: b.Inbox, Bound: inbox.Within(time.Minute), Clock: b.Clock})
	return w
}

func (w *world) VaguePods(time.Time) []plan.VaguePod { return w.vague }

func (w *world) SetEvents(_ string, _ types.UID, events []plan.PodEvent) { w.told += len(events) }

func (w *world) List(context.Context, metav1.ListOptions) (*corev1.EventList, error) {
	return &corev1.EventList{Items: []corev1.Event{{Type: corev1.EventTypeWarning, InvolvedObject: corev1.ObjectReference{UID: "a"}}}}, w.refusal
}

// readsWithin makes a pass every second, and returns at which of them there was a read.
func (w *world) readsWithin(seconds int) (at []int) {
	for second := range seconds {
		w.explainer.Explain(w.target, plan.Summary{Vague: len(w.vague)})
		if w.Settle() {
			at = append(at, second)
		}
		w.Clock.Step(time.Second)
	}
	return at
}

func TestEventsAreReadOnlyForOverduePodsAndEverMoreSeldom(t *testing.T) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		w := newWorld(b)
		b.Expect("without such a pod", []int(nil), w.readsWithin(100))
		w.vague = []plan.VaguePod{{UID: "a"}}
		b.Expect("for one", []int{0, 1, 3, 7, 15, 31, 63, 127, 255, 511, 811}, w.readsWithin(812))
		b.Expect("events given to the fleet", 11, w.told)
		w.vague = append(w.vague, plan.VaguePod{UID: "b"})
		b.Expect("for another", []int{59}, w.readsWithin(100))
		w.target = "next"
		b.Expect("in the next release", []int{0, 1, 3}, w.readsWithin(5))
	})
}

func TestARefusalIsNotAskedForAgainAtOnce(t *testing.T) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		w := newWorld(b)
		w.vague, w.refusal = []plan.VaguePod{{UID: "a"}}, errors.New("forbidden")
		b.Expect("reads", []int{0, 1, 3, 7}, w.readsWithin(10))
		b.Expect("events given to the fleet", 0, w.told)
	})
}

package reporting

import (
	"context"
	"encoding/json"
	"errors"
	"strconv"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/strategicpatch"

	"github.com/baton-k8s/baton/internal/ownership"
	"github.com/baton-k8s/baton/internal/revision"
	"github.com/baton-k8s/baton/internal/troubles"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// board is a Publisher, and two revisions to write on.
type board struct {
	*jobtest.Bench
	Fleet
	publisher *Publisher
	ds        *appsv1.DaemonSet
	history   *revision.History
	stored    map[string]*appsv1.ControllerRevision
	refused   []plan.NodeStatus
	err       error
	writes    int
}

func (b *board) Troubles(time.Time) []plan.NodeStatus { return b.refused }

func (b *board) RevisionsIn(string) []*appsv1.ControllerRevision {
	return []*appsv1.ControllerRevision{b.stored["v1"], b.stored["v2"]}
}

func (b *board) Patch(_ context.Context, name string, _ types.PatchType, patch []byte, _ metav1.PatchOptions, _ ...string) (*appsv1.ControllerRevision, error) {
	if b.writes++; b.err != nil {
		return nil, b.err
	}
	object := &appsv1.ControllerRevision{}
	before, encodeErr := json.Marshal(b.stored[name])
	after, patchErr := strategicpatch.StrategicMergePatch(before, patch, object)
	err := errors.Join(encodeErr, patchErr, json.Unmarshal(after, object))
	object.ResourceVersion, b.stored[name] = strconv.Itoa(1+b.writes), object
	return object.DeepCopy(), err
}

func onBoard(t *testing.T, test func(*board)) {
	jobtest.Run(t, func(bench *jobtest.Bench) {
		b := &board{Bench: bench, ds: jobtest.DaemonSet(), stored: map[string]*appsv1.ControllerRevision{}}
		b.history = &revision.History{Target: &revision.Revision{Name: "v1"}}
		for _, name := range []string{"v1", "v2"} {
			b.stored[name] = &appsv1.ControllerRevision{ObjectMeta: metav1.ObjectMeta{
				Name: name, UID: types.UID(name), ResourceVersion: "1", OwnerReferences: []metav1.OwnerReference{ownership.ControllerRef(b.ds)},
			}}
		}
		b.publisher = NewPublisher(PublisherConfig{
			Client: b, Objects: b, Fleet: b, Slots: NewSlots(), Inbox: b.Inbox, Bound: inbox.Within(time.Minute), Clock: b.Clock,
		})
		test(b)
	})
}

// publish lets time pass, and then has these nodes refused.
func (b *board) publish(after time.Duration, nodes ...string) time.Time {
	b.Clock.Step(after)
	b.refused = nil
	for _, node := range nodes {
		b.refused = append(b.refused, plan.NodeStatus{Name: node, Trouble: &plan.Trouble{Cause: plan.CauseRequestRejected}})
	}
	defer b.Settle()
	return b.publisher.Publish(b.ds, b.history, plan.Summary{Troubled: len(nodes)})
}

func (b *board) names(object, node string) bool {
	_, found := troubles.Read(b.ds, b.stored[object]).Of(node)
	return found
}

func TestTroublesAreWrittenOnlyWhenTheyChangeAndNoOftenerThanTheStatus(t *testing.T) {
	onBoard(t, func(b *board) {
		b.Expect("the next call without troubles", time.Time{}, b.publish(0))
		b.Expect("writes without troubles", 0, b.writes)
		b.publish(0, "a")
		b.Expect("when the second write is due", b.In(statusInterval), b.publish(0, "a", "b"))
		b.publish(statusInterval, "a", "b", "c")
		b.Expect("the next call with the same troubles", time.Time{}, b.publish(time.Hour, "a", "b", "c"))
		b.Expect("writes, and whether the last node is named", []any{2, true}, []any{b.writes, b.names("v1", "c")})

		b.publish(0)
		b.publish(statusInterval)
		b.Expect("annotations after the troubles", 0, len(b.stored["v1"].Annotations))
	})
}

func TestTroublesMoveToTheNextRevisionAndOutlastAFailedWrite(t *testing.T) {
	onBoard(t, func(b *board) {
		b.publish(0, "a")
		b.history, b.err = &revision.History{Target: &revision.Revision{Name: "v2"}}, errors.New("refused")
		b.publish(statusInterval, "a")
		b.err = nil
		b.Expect("when it is tried again", b.In(publishRetry), b.publish(0, "a"))
		b.publish(publishRetry, "a")
		b.Expect("the target names the node first", true, b.names("v2", "a"))
		b.publish(statusInterval, "a")
		b.Expect("the earlier revision still does", false, b.names("v1", "a"))
	})
}

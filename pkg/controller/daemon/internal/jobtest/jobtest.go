// Package jobtest is the surroundings of one job in a unit test.
package jobtest

import (
	"context"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/google/go-cmp/cmp"
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/tools/record"
	"k8s.io/klog/v2"
	testingclock "k8s.io/utils/clock/testing"

	"github.com/baton-k8s/baton/internal/podtemplate"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/events"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
)

// Bench is what most jobs are handed, with a clock that only the test moves.
type Bench struct {
	*testing.T
	Clock  *testingclock.FakeClock
	Inbox  *inbox.Inbox
	Events *events.Recorder

	recorded *record.FakeRecorder
}

// Run runs a test in a synctest bubble, where Settle can tell that all is at rest.
func Run(t *testing.T, test func(*Bench)) {
	t.Helper()
	synctest.Test(t, func(t *testing.T) {
		b := &Bench{T: t, Clock: testingclock.NewFakeClock(time.Date(2026, 1, 1, 12, 0, 0, 0, time.UTC)), recorded: record.NewFakeRecorder(1000)}
		b.Inbox = inbox.New(klog.NewContext(context.Background(), klog.Logger{}), b.Clock, func() {})
		defer b.Inbox.Close()
		b.Events = events.New(b.recorded, b.Clock)
		test(b)
	})
}

// Settle lets background work end or block, reads the inbox, and reports whether
// there was anything in it.
func (b *Bench) Settle() bool {
	synctest.Wait()
	return b.Inbox.Read()
}

// In returns the time a while from now.
func (b *Bench) In(d time.Duration) time.Time { return b.Clock.Now().Add(d) }

// Expect fails the test unless two values are equal.
func (b *Bench) Expect(what string, want, got any) {
	b.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		b.Errorf("%s (-want +got):\n%s", what, diff)
	}
}

// ExpectEvents checks the reasons of the events since the last call.
func (b *Bench) ExpectEvents(want ...string) {
	b.Helper()
	var got []string
	for len(b.recorded.Events) > 0 {
		got = append(got, strings.Fields(<-b.recorded.Events)[1])
	}
	b.Expect("events", want, got)
}

// DaemonSet returns a small one, at its first generation.
func DaemonSet() *appsv1.DaemonSet {
	labels := map[string]string{"app": "agent"}
	return &appsv1.DaemonSet{
		ObjectMeta: metav1.ObjectMeta{
			Namespace: "ns", Name: "agent", UID: "uid", Generation: 1, ResourceVersion: "1",
			Annotations: map[string]string{appsv1.DeprecatedTemplateGeneration: "1"},
		},
		Spec: appsv1.DaemonSetSpec{
			Selector: &metav1.LabelSelector{MatchLabels: labels},
			Template: corev1.PodTemplateSpec{
				ObjectMeta: metav1.ObjectMeta{Labels: labels},
				Spec:       corev1.PodSpec{Containers: []corev1.Container{{Name: "agent", Image: "agent:v1"}}},
			},
		},
	}
}

// Template returns a DaemonSet's template as the watch would give it.
func Template(t testing.TB, ds *appsv1.DaemonSet) *podtemplate.Template {
	t.Helper()
	object, err := runtime.DefaultUnstructuredConverter.ToUnstructured(ds)
	if err != nil {
		t.Fatal(err)
	}
	_, template, err := podtemplate.FromDaemonSet(&unstructured.Unstructured{Object: object})
	if err != nil {
		t.Fatal(err)
	}
	return template
}

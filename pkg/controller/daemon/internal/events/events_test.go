package events

import (
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/client-go/tools/record"
	clocktesting "k8s.io/utils/clock/testing"

	"github.com/baton-k8s/baton/staging/wellknown"
)

func TestRoutineEventsKeepToTheirAllowance(t *testing.T) {
	const tries = 4 * routineBurst
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	var first, second Allowances
	for _, step := range []struct {
		name       string
		after      time.Duration
		allowances *Allowances
		reason     wellknown.EventReason
		want       int
	}{
		{"at first", 0, &first, wellknown.EventSuccessfulCreate, routineBurst},
		{"at once again", 0, &first, wellknown.EventSuccessfulCreate, 0},
		{"another reason", 0, &first, wellknown.EventSuccessfulDelete, routineBurst},
		{"another DaemonSet", 0, &second, wellknown.EventSuccessfulCreate, routineBurst},
		{"later", routineInterval + time.Second, &first, wellknown.EventSuccessfulCreate, 1},
	} {
		clock.Step(step.after)
		recorded := record.NewFakeRecorder(tries)
		r := New(recorded, clock)
		for range tries {
			r.NoteRoutine(step.allowances, &appsv1.DaemonSet{}, step.reason, "message")
		}
		if got := len(recorded.Events); got != step.want {
			t.Errorf("%s: %d events, want %d", step.name, got, step.want)
		}
	}
}

func TestManyDaemonSetsShareAnAllowanceButEachIsMentioned(t *testing.T) {
	const daemonSets, pods = 200, 20
	clock := clocktesting.NewFakeClock(time.Unix(0, 0))
	recorded := record.NewFakeRecorder(daemonSets*pods + 1)
	r, allowances := New(recorded, clock), make([]Allowances, daemonSets)
	for _, step := range []struct {
		name  string
		after time.Duration
		want  int
	}{
		{"at first", 0, daemonSets + sharedBurst},
		{"at once again", 0, 0},
		{"ten seconds later", 10 * time.Second, 10 * sharedPerSecond},
		{"after a quiet spell", routineBurst * routineInterval, daemonSets + sharedBurst},
	} {
		clock.Step(step.after)
		for i := range allowances {
			for range pods {
				r.NoteRoutine(&allowances[i], &appsv1.DaemonSet{}, wellknown.EventSuccessfulCreate, "message")
			}
		}
		r.Warn(&appsv1.DaemonSet{}, wellknown.EventFailedCreate, "message")
		if got := len(recorded.Events); got != step.want+1 {
			t.Errorf("%s: %d events, want %d and the warning", step.name, got, step.want)
		}
		for len(recorded.Events) > 0 {
			<-recorded.Events
		}
	}
}

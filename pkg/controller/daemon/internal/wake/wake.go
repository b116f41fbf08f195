// Package wake is about when to look at a DaemonSet again. The zero time means never.
package wake

import (
	"time"

	"k8s.io/utils/clock"
)

// Earliest returns the sooner of two times.
func Earliest(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}

// Alarm calls a function at the time that was last set. Most passes ask for the
// same time as the last, which a work queue's AddAfter would wake a goroutine for.
type Alarm struct {
	clock clock.WithDelayedExecution
	ring  func()
	timer clock.Timer
	at    time.Time
}

// NewAlarm returns an Alarm that is not set.
func NewAlarm(clock clock.WithDelayedExecution, ring func()) *Alarm {
	return &Alarm{clock: clock, ring: ring}
}

// Set moves the alarm, unless the time is zero.
func (a *Alarm) Set(at time.Time) {
	if at.IsZero() {
		return
	}
	wait := at.Sub(a.clock.Now())
	if at.Equal(a.at) && wait > 0 {
		return
	}
	a.Stop()
	a.timer, a.at = a.clock.AfterFunc(wait, a.ring), at
}

// Stop keeps the Alarm from ringing.
func (a *Alarm) Stop() {
	if a.timer != nil {
		a.timer.Stop()
	}
}

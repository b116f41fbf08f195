package reporting

import (
	"time"

	"golang.org/x/time/rate"
)

// routineStatusRate is how many writes that nobody waits for all DaemonSets together
// get in a second. Without it, many that change at once leave little of the rate
// limit for pods.
const routineStatusRate = 10

// NewSlots returns what spaces out the routine writes of all DaemonSets.
func NewSlots() *rate.Limiter { return rate.NewLimiter(routineStatusRate, routineStatusRate) }

// slot is the time that has been reserved for a routine write. The zero value has none.
type slot struct {
	at time.Time
	// awaited is true while a write waits for that time.
	awaited bool
}

// await returns when the write may be sent, or zero if that is now. Asking again
// does not lose the place in the queue.
func (s *slot) await(shared *rate.Limiter, now time.Time) time.Time {
	if !s.awaited && !now.Before(s.at) {
		s.at = now.Add(shared.ReserveN(now, 1).DelayFrom(now))
	}
	if s.awaited = true; now.Before(s.at) {
		return s.at
	}
	return time.Time{}
}

// stopWaiting keeps a time that is still to come for the next write. The limiter cannot take
// it back, so a new one for each write that is overtaken would lengthen the queue without end.
func (s *slot) stopWaiting() { s.awaited = false }

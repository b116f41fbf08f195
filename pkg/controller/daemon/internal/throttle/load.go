package throttle

import (
	"math"
	"time"
)

// Load says what it would save and cost to read the API server's messages in batches.
type Load int

const (
	// Light is where the pods' own start limits an update.
	Light Load = iota
	// Busy is from busyRate jobs a second.
	Busy
	// Backlogged is Busy with patient jobs that queue, here or in the API server.
	// An answer that is read sooner then only puts the next job in the queue sooner.
	Backlogged

	busyRate = 25
	// mostServedAtOnce is how many patient jobs may be running before they count as queued in the API server.
	mostServedAtOnce = 6
	// paceMemory is longer than a wave of quick pods, so that the Load does not flicker.
	paceMemory = 2 * time.Second
)

// Period is how long messages may wait to be read together. Without a backlog each
// wave of an update waits for an event, and so is longer by a part of the period.
func (l Load) Period(longest time.Duration) time.Duration {
	return [...]time.Duration{Light: 0, Busy: longest / 3, Backlogged: longest}[l]
}

// pace is a moving average of the jobs started in a second.
type pace struct {
	rate    float64
	counted time.Time
}

func (p *pace) at(now time.Time) float64 {
	return p.rate * math.Exp(-now.Sub(p.counted).Seconds()/paceMemory.Seconds())
}

func (p *pace) count(now time.Time) {
	p.rate, p.counted = p.at(now)+1/paceMemory.Seconds(), now
}

// Load returns the present Load.
func (t *Throttle) Load() Load {
	t.mu.Lock()
	defer t.mu.Unlock()
	switch {
	case t.pace.at(time.Now()) < busyRate:
		return Light
	case t.turns[Patient].Len() > 0 || t.recent[Patient] > mostServedAtOnce:
		return Backlogged
	}
	return Busy
}

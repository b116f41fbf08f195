package throttle

import (
	"math"
	"time"
)

// Load says how fast jobs have lately started. The faster they do, the more CPU it
// saves to read the API server's messages in batches, and the less a late one matters.
type Load int

const (
	// Light is where the pods' own start limits an update.
	Light Load = iota
	// Busy is from busyRate jobs a second, and Heavy from heavyRate.
	Busy
	Heavy

	busyRate, heavyRate = 25, 60
	// paceMemory is longer than a wave of quick pods, so that the Load does not flicker.
	paceMemory = 2 * time.Second
)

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
	switch rate := t.pace.at(time.Now()); {
	case rate >= heavyRate:
		return Heavy
	case rate >= busyRate:
		return Busy
	}
	return Light
}

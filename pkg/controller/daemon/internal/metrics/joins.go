package metrics

import (
	"time"
)

// longestJoin keeps a node that only turns eligible much later out of joinLatency.
const longestJoin = 10 * time.Minute

// Joins measures how long new nodes wait for one DaemonSet's pod.
type Joins struct {
	// waiting holds when each node appeared that has not had a pod created yet.
	waiting map[string]time.Time
}

// NewJoins returns a Joins that knows of no node.
func NewJoins() *Joins { return &Joins{waiting: map[string]time.Time{}} }

// Joined starts a node's wait.
func (j *Joins) Joined(node string, at time.Time) { j.waiting[node] = at }

// Left drops it.
func (j *Joins) Left(node string) { delete(j.waiting, node) }

// Served ends it.
func (j *Joins) Served(node string, at time.Time) {
	if joined, ok := j.waiting[node]; ok && at.Sub(joined) < longestJoin {
		joinLatency.Observe(at.Sub(joined).Seconds())
	}
	delete(j.waiting, node)
}

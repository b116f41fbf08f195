package main

import (
	"context"
	"fmt"
	"regexp"
	"slices"
	"time"
)

// These count the watches that the API server has ended for falling behind.
const (
	closedWatches measure = "Watches closed"
	closedOthers  measure = "Watches without a selector closed"
)

// closedWholeWatch is what the API server logs when it closes a watch of all objects of a kind.
var closedWholeWatch = regexp.MustCompile(`Forcing \S+ watcher close .*key: "[^"]*", labels: "", fields: ""`)

var manyGoals = map[measure]goal{creating.server(): timesLess(1), closedOthers: atMost(0)}

// runMany gives each turn a cluster of its own.
func runMany(ctx context.Context, s *settings, r *report) error {
	var names []string
	for i := range s.daemonSets {
		names = append(names, fmt.Sprintf("agent-%03d", i))
	}
	for _, nodes := range s.manyNodes {
		setting := fmt.Sprintf("%d DaemonSets, %d nodes", s.daemonSets, nodes)
		got, err := s.inRounds(setting, func(c controller) (figures, error) {
			return inWorld(ctx, nodes, func(w *world) figures { return w.deployMany(c, names) })
		}, nil, mediansAndClosures)
		if err != nil {
			return err
		}
		r.add(setting, got, manyGoals, creating.cpu(), creating.server(), creating.wall(),
			closedWatches, closedOthers, statusWrites, joining.cpu(), joining.server(), joinMedian, joinTail, memory)
	}
	alone := *s
	alone.batonOnly = true
	return idleBesideCrowd(ctx, &alone, r, slices.Min(s.manyNodes), names)
}

// mediansAndClosures adds up the closed watches, since a median would hide a round that had one.
func mediansAndClosures(rounds []figures) figures {
	got := medians(rounds)
	for _, m := range []measure{closedWatches, closedOthers} {
		got[m] = 0
		for _, round := range rounds {
			got[m] += round[m]
		}
	}
	return got
}

func (w *world) deployMany(c controller, names []string) figures {
	got, m := figures{}, w.start(c, rateLimit)
	defer w.stop(m)
	w.pause(calm)
	w.cost(m, creating, got, func() { w.deploy(newDaemonSets(names)...) })
	got[statusWrites], got[closedWatches] = w.statusWrites(), w.serverCount("apiserver_terminated_watchers_total", "")
	// Other clients' watches have no selector. Nor have the stock controller's, or Baton's
	// of DaemonSets and nodes, so this is an upper bound.
	got[closedOthers] = float64(len(closedWholeWatch.FindAllString(w.cluster.APIServerLog(), -1)))
	const joins, interval = 5, 3 * time.Second
	w.measureJoins(m, joins, interval, names, got)
	got[memory] = m.memory()
	return got
}

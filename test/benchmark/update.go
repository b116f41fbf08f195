package main

import (
	"context"
	"fmt"
	"time"
)

const (
	cpuPerNode   measure = "Update, CPU ms per node"
	memoryPerPod measure = "Memory, KiB per pod"
	// updateMemory is the peak from a start to the end of one update.
	updateMemory measure = "Update, memory MiB"
)

// updateGoals are by number of nodes.
var updateGoals = map[int]map[measure]goal{
	500: {updating.wall(): timesLess(1), updating.server(): timesLess(1)},
	1000: {
		updating.cpu(): timesLess(10), updating.wall(): timesLess(1), updating.server(): timesLess(1),
		joining.cpu(): timesLess(10), memory: timesLess(3), statusWrites: timesLess(4),
	},
	5000: {
		updating.cpu(): timesLess(7.1), updating.wall(): timesLess(1.25), updating.server(): timesLess(1),
		joining.cpu(): timesLess(15), memory: timesLess(5), statusWrites: timesLess(1),
	},
}

func runUpdate(ctx context.Context, s *settings, r *report) error {
	var smallest figures
	for _, nodes := range s.sizes {
		got, err := inWorld(ctx, nodes, func(w *world) figures { return w.compareUpdates(s, r) })
		if err != nil {
			return err
		}
		var flat map[measure]goal
		if smallest == nil {
			smallest = got
		} else {
			flat = map[measure]goal{cpuPerNode: atMost(smallest[cpuPerNode]), memoryPerPod: atMost(smallest[memoryPerPod])}
		}
		r.add(fmt.Sprintf("%d nodes", nodes), comparison{baton: got}, flat, cpuPerNode, memoryPerPod)
	}
	return nil
}

// compareUpdates has each program update the same cluster, and returns the figures of Baton's plain update.
func (w *world) compareUpdates(s *settings, r *report) figures {
	nodes := w.nodes()
	w.setUp(newDaemonSets(agents))
	setting, byVariant := fmt.Sprintf("%d nodes", nodes), map[string][]figures{}
	got, err := s.inRounds(setting,
		func(c controller) (figures, error) { return w.updateJoinRestart(c), w.err },
		func(last bool) error { w.runVariants(s.variants, last, byVariant); return w.err },
		medians)
	if err != nil {
		return nil
	}
	plain := got[baton]
	r.add(setting, got, updateGoals[nodes], updating.cpu(), updating.server(), updating.wall(), statusWrites,
		joining.cpu(), joining.server(), joinMedian, joinTail, memory, updateMemory, firstWrite)
	r.addVariants(setting, nodes, plain, byVariant)
	return plain
}

// updateJoinRestart leaves the cluster with as many nodes as it found.
func (w *world) updateJoinRestart(c controller) figures {
	got, nodes := figures{}, w.nodes()
	first := w.takeOver(c, agents...)
	w.measureUpdate(first, got)
	got[updateMemory] = first.memory()
	w.measureJoins(first, joiners, joinInterval, agents, got)
	w.stop(first)

	// The useful write is a pod for a node that joined while no controller ran.
	a := w.watchArrivals("")
	defer a.stop()
	w.addNodes(1)
	began := time.Now()
	second := w.start(c, rateLimit)
	got[firstWrite] = w.awaitPods(a, nodeName(w.nextNode-1), 1).Sub(began).Seconds()
	for _, name := range agents {
		w.awaitStatus(name)
	}
	w.pause(calm)
	w.stop(second)
	added := w.nodes() - nodes
	w.removeNodes(added)
	w.collectPods(added)

	got[memory] = max(first.memory(), second.memory())
	got[cpuPerNode] = got[updating.cpu()] * 1000 / float64(nodes)
	got[memoryPerPod] = got[memory] * 1024 / float64(nodes*len(agents))
	return got
}

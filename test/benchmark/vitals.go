package main

import (
	"fmt"
	"math"

	dto "github.com/prometheus/client_model/go"
	"k8s.io/client-go/rest"
)

const (
	liveHeap   measure = "Live heap, MiB"
	goroutines measure = "Goroutines"
	series     measure = "Metric series"

	// settledAfter is how many collections empty a sync.Pool, and collections how many are awaited.
	settledAfter, collections = 2, 5
)

// vitals reads a manager at rest. The live heap is known only as of the last collection,
// so it scrapes until the garbage of that has caused some.
func (w *world) vitals(manager rest.Interface) figures {
	families := w.scrape(manager)
	first := func(name string) *dto.Metric {
		if all := families[name].GetMetric(); len(all) > 0 {
			return all[0]
		}
		w.step(func() error { return fmt.Errorf("the manager has no metric %s", name) })
		return nil
	}
	got := figures{liveHeap: math.Inf(1), goroutines: first("go_goroutines").GetGauge().GetValue()}
	for _, family := range families {
		got[series] += float64(len(family.GetMetric()))
	}

	collected := func() uint64 { return first("go_gc_duration_seconds").GetSummary().GetSampleCount() }
	for before := collected(); w.err == nil && collected() < before+collections; {
		if families = w.scrape(manager); collected() >= before+settledAfter {
			got[liveHeap] = min(got[liveHeap], first("go_gc_heap_live_bytes").GetGauge().GetValue()/mebibyte)
		}
	}
	return got
}

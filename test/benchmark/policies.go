package main

import (
	"context"
	"fmt"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
)

// policyWidth is wider than the 1% of update because AtLeastOne adds two seconds to each wave.
const policyWidth = "5%"

// policyCases pair each policy with the strategy that the stock controller, which
// ignores the annotation, comes closest to it with.
var policyCases = []struct {
	policy wellknown.PodPolicy
	surges bool
}{
	{wellknown.BestEffort, true}, {wellknown.AtLeastOne, true},
	{wellknown.BestEffort, false}, {wellknown.AtMostOne, false},
}

func runPolicies(ctx context.Context, s *settings, r *report) error {
	got := make([]comparison, len(policyCases))
	for i := range got {
		got[i] = comparison{}
	}
	for _, c := range s.controllers() {
		all, err := inWorld(ctx, s.nodes, func(w *world) []figures { return w.updateUnderPolicies(c) })
		if err != nil {
			return fmt.Errorf("with %s: %w", c, err)
		}
		for i := range all {
			got[i][c] = all[i]
		}
	}
	for i, p := range policyCases {
		strategy := "maxUnavailable"
		if p.surges {
			strategy = "maxSurge"
		}
		r.add(fmt.Sprintf("%s, %s %s", p.policy, strategy, policyWidth), got[i], nil, updating.cpu(), updating.server(), updating.wall())
	}
	return nil
}

func (w *world) updateUnderPolicies(c controller) []figures {
	m := w.start(c, rateLimit)
	w.deploy(newDaemonSets(agents)...)
	all := make([]figures, len(policyCases))
	for i, p := range policyCases {
		if c == stock && p.policy != wellknown.BestEffort {
			continue
		}
		w.edit(agents[0], func(ds *build.DaemonSetBuilder) {
			if ds.Policy(p.policy).MaxUnavailable(policyWidth); p.surges {
				ds.MaxSurge(policyWidth)
			}
		})
		w.awaitStatus(agents[0])
		all[i] = figures{}
		w.measureUpdate(m, all[i])
	}
	return all
}

const podLists measure = "Pod lists"

// runInstall gives AtMostOne the fuller namespace.
func runInstall(ctx context.Context, s *settings, r *report) error {
	for _, nodes := range s.sizes {
		got, err := inWorld(ctx, nodes, func(w *world) []figures {
			m := w.start(baton, rateLimit)
			w.pause(calm)
			return []figures{w.install(m, agents[0], wellknown.BestEffort), w.install(m, agents[1], wellknown.AtMostOne)}
		})
		if err != nil {
			return err
		}
		measures := []measure{creating.cpu(), creating.server(), creating.wall()}
		r.add(fmt.Sprintf("%d nodes, BestEffort", nodes), comparison{baton: got[0]}, nil, measures...)
		setting := fmt.Sprintf("%d nodes, AtMostOne", nodes)
		r.addRatios(setting, got[1], got[0], "BestEffort", map[measure]float64{creating.server(): 1.5}, measures...)
		r.add(setting, comparison{baton: got[1]}, nil, podLists)
	}
	return nil
}

func (w *world) install(m *meter, name string, policy wellknown.PodPolicy) figures {
	lists := func() float64 { return w.serverCount("apiserver_request_total", "resource=pods,verb=LIST") }
	got, before := figures{}, lists()
	w.cost(m, creating, got, func() { w.deploy(newDaemonSet(name).MaxUnavailable("1%").Policy(policy)) })
	got[podLists] = lists() - before
	return got
}

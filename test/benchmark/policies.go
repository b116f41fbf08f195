package main

import (
	"context"
	"fmt"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
)

// policyWidth is wider than the 1% of update because AtLeastOne adds two seconds to each wave.
const policyWidth = "5%"

// budgetField is the field of a rolling update that is not zero.
type budgetField string

const maxSurge, maxUnavailable budgetField = "maxSurge", "maxUnavailable"

// policyCase pairs a policy with the strategy that the stock controller, which
// ignores the annotation, comes closest to it with.
type policyCase struct {
	policy   wellknown.PodPolicy
	strategy budgetField
}

var policyCases = []policyCase{
	{wellknown.BestEffort, maxSurge}, {wellknown.BestEffort, maxUnavailable},
	{wellknown.AtLeastOne, maxSurge}, {wellknown.AtMostOne, maxUnavailable},
}

// podRequests are those of all clients, the scheduler and the kubelets too.
const podRequests measure = "Pod requests"

func runPolicies(ctx context.Context, s *settings, r *report) error {
	_, err := inWorld(ctx, s.nodes, func(w *world) struct{} {
		w.setUp(newDaemonSets(agents))
		for _, p := range policyCases {
			w.compareUnder(p, *s, r)
		}
		return struct{}{}
	})
	return err
}

func (w *world) compareUnder(p policyCase, s settings, r *report) {
	w.edit(agents[0], func(ds *build.DaemonSetBuilder) {
		if ds.Policy(p.policy).MaxUnavailable(policyWidth); p.strategy == maxSurge {
			ds.MaxSurge(policyWidth)
		}
	})
	s.batonOnly = s.batonOnly || p.policy != wellknown.BestEffort
	setting := fmt.Sprintf("%s, %s %s", p.policy, p.strategy, policyWidth)
	if got, err := s.inRounds(setting, func(c controller) (figures, error) { return w.updateAndCount(c), w.err }, nil, medians); err == nil {
		r.add(setting, got, nil, updating.cpu(), updating.server(), updating.wall(), podRequests, statusWrites)
	}
}

func (w *world) updateAndCount(c controller) figures {
	requests := func() float64 { return w.serverCount("apiserver_request_total", "resource=pods") }
	got, m := figures{}, w.takeOver(c, agents...)
	before := requests()
	w.measureUpdate(m, got)
	got[podRequests] = requests() - before
	w.stop(m)
	return got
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

package main

import (
	"context"
	"errors"
	"fmt"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/test/cluster/build"
)

const (
	idling     phase   = "Idle"
	idleCPU    measure = "Idle, CPU ms a second"
	idleServer measure = "Meanwhile, API server's CPU ms a second"
	adoption   measure = "Adoption, s"

	crowdNodes = 100
	idlePeriod = 20 * time.Second
	// churnInterval is the time between two replacements of a foreign pod.
	churnInterval = 20 * time.Millisecond
)

func runForeign(ctx context.Context, s *settings, r *report) error {
	return idleBesideCrowd(ctx, s, r, crowdNodes, agents)
}

// flatMemory is how much more memory Baton may take beside the crowd, for the noise of its collector.
const flatMemory = 1.1

// idleBesideCrowd measures the controllers at rest, without foreign pods and with them.
func idleBesideCrowd(ctx context.Context, s *settings, r *report, nodes int, daemonSets []string) error {
	_, err := inWorld(ctx, nodes, func(w *world) struct{} {
		w.setUp(newDaemonSets(daemonSets))
		crowd := &crowd{world: w}
		var goals map[measure]goal
		for _, size := range []int{0, s.foreignPods} {
			w.seedPods(size, newForeignPod)
			crowd.next = size
			setting := fmt.Sprintf("%d DaemonSets, %d foreign pods", len(daemonSets), size)
			got, err := s.inRounds(setting, func(c controller) (figures, error) { return crowd.idle(c, daemonSets[len(daemonSets)-1]), w.err }, nil, medians)
			if err != nil {
				break
			}
			r.add(setting, got, goals, memory, idleCPU, idleServer, adoption)
			goals = map[measure]goal{memory: atMost(got[baton][memory] * flatMemory)}
		}
		return struct{}{}
	})
	return err
}

// crowd is the foreign pods, numbered from first up to next. They share the
// DaemonSets' namespace.
type crowd struct {
	*world
	first, next int
}

func (c *crowd) churn(period time.Duration) {
	began := time.Now()
	for due := time.Duration(0); time.Since(began) < period && c.err == nil; due += churnInterval {
		c.pause(time.Until(began.Add(due)))
		if c.first < c.next {
			c.step(func() error {
				pods := c.client.CoreV1().Pods(namespace)
				_, err := pods.Create(c.ctx, newForeignPod(c.next), metav1.CreateOptions{})
				return errors.Join(err, pods.Delete(c.ctx, newForeignPod(c.first).Name, metav1.DeleteOptions{}))
			})
			c.first, c.next = c.first+1, c.next+1
		}
	}
}

func (c *crowd) idle(who controller, daemonSet string) figures {
	m := c.start(who, rateLimit)
	defer c.stop(m)
	// The first adoption shows that the controller has finished starting.
	c.orphanOne(daemonSet)
	c.pause(calm)
	got := figures{}
	c.cost(m, idling, got, func() { c.churn(idlePeriod) })
	perSecond := 1000 / (got[idling.wall()] + calm.Seconds())
	return figures{idleCPU: got[idling.cpu()] * perSecond, idleServer: got[idling.server()] * perSecond, adoption: c.orphanOne(daemonSet), memory: m.memory()}
}

// orphanOne takes the owner from a daemon pod, and returns the seconds until it has one again.
func (w *world) orphanOne(daemonSet string) float64 {
	pods := w.client.CoreV1().Pods(namespace)
	var pod *corev1.Pod
	var began time.Time
	w.step(func() error {
		list, err := pods.List(w.ctx, metav1.ListOptions{LabelSelector: build.AppLabel + "=" + daemonSet})
		if err != nil {
			return err
		}
		if len(list.Items) == 0 {
			return fmt.Errorf("%s has no pod to orphan", daemonSet)
		}
		began = time.Now()
		pod, err = pods.Patch(w.ctx, list.Items[0].Name, types.MergePatchType, []byte(`{"metadata":{"ownerReferences":null}}`), metav1.PatchOptions{})
		return err
	})
	w.until("an orphan to be adopted", func(ctx context.Context) (bool, error) {
		now, err := pods.Get(ctx, pod.Name, metav1.GetOptions{})
		return err == nil && metav1.GetControllerOf(now) != nil, err
	})
	return time.Since(began).Seconds()
}

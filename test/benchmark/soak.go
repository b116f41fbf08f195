package main

import (
	"context"
	"errors"
	"fmt"
	"log"
	"net"
	"os"
	"path/filepath"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/cert"

	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
)

const (
	rounds      measure = "Rounds"
	roundServer measure = "API server's CPU s a round"

	shortestSoak = time.Minute
	soakNodes    = 30
	// soakChurn is how many nodes are replaced in each round.
	soakChurn = 3
	// heapNoise allows for buffers, which keep the size of their largest message.
	heapNoise = 1.02
	// primers is more DaemonSets than the manager's caches of repeated events have room for.
	primers, primersAtOnce = 300, 5
)

// runSoak compares the last third of the samples with the middle one. In the
// first, bounded histories and caches are still filling. A reflector also keeps the
// buffers of its first watch, which shows when it is renewed, within ten minutes.
func runSoak(ctx context.Context, s *settings, r *report) error {
	samples, err := inWorld(ctx, soakNodes, func(w *world) []figures { return w.soak(s.soak) })
	if err != nil {
		return err
	}
	third := len(samples) / 3
	if third == 0 {
		return fmt.Errorf("%d rounds are too few to compare; lengthen --soak", len(samples))
	}
	middle, last := medians(samples[third:2*third]), medians(samples[2*third:])
	r.add("Soak", comparison{baton: {rounds: float64(len(samples))}}, nil, rounds)
	r.add("Soak, first third", comparison{baton: medians(samples[:third])}, nil, liveHeap, goroutines, series, roundServer)
	r.add("Soak, middle third", comparison{baton: middle}, nil, liveHeap, goroutines, series, roundServer)
	r.add("Soak, last third", comparison{baton: last}, map[measure]goal{
		liveHeap: atMost(middle[liveHeap] * heapNoise), goroutines: atMost(middle[goroutines]), series: atMost(middle[series]),
	}, liveHeap, goroutines, series, roundServer)
	return nil
}

// soak returns a sample from the end of each round. No name of a node or of a
// short-lived DaemonSet is used twice, so that whatever is kept by name shows.
func (w *world) soak(period time.Duration) []figures {
	manager := w.startWithMetrics()
	w.fillEventCaches()
	w.stage(blueGreen, agents[0])
	w.stage(canary, agents[2])
	w.deploy(
		newDaemonSet(agents[0]).MaxSurge("20%"),
		newDaemonSet(agents[1]).MaxSurge("20%").Policy(wellknown.AtLeastOne),
		newDaemonSet(agents[2]).MaxUnavailable("20%").Policy(wellknown.AtMostOne))
	var samples []figures
	for end := time.Now().Add(period); time.Now().Before(end) && w.err == nil; {
		server := w.serverCPU()
		for _, name := range agents {
			w.release(name)
		}
		w.removeNodes(soakChurn)
		w.addNodes(soakChurn)
		visitor := fmt.Sprintf("visitor-%d", len(samples))
		w.stage(canary, visitor)
		w.deploy(newDaemonSet(visitor))
		w.remove(visitor)
		w.unstage(visitor)
		for _, name := range agents {
			w.awaitStatus(name)
		}
		w.collectPods(soakChurn)
		for _, name := range agents {
			w.awaitRelease(name)
		}
		w.pause(calm)
		vitals := w.vitals(manager)
		vitals[roundServer] = w.serverCPU() - server
		samples = append(samples, vitals)
		log.Printf("round %d: %v", len(samples), samples[len(samples)-1])
	}
	return samples
}

// fillEventCaches has short-lived DaemonSets do at once what hours of rounds would. Until those
// caches are full the heap rises with each new name, which would hide a leak.
func (w *world) fillEventCaches() {
	onOneNode := func(spec *corev1.PodSpec) {
		spec.NodeSelector = map[string]string{corev1.LabelHostname: nodeName(w.firstNode)}
	}
	for first := 0; first < primers; first += primersAtOnce {
		var names []string
		var all []*build.DaemonSetBuilder
		for i := range primersAtOnce {
			names = append(names, fmt.Sprintf("primer-%d", first+i))
			all = append(all, newDaemonSet(names[i]).Pod(onOneNode))
		}
		w.stage(canary, names...)
		w.create(all...)
		for _, name := range names {
			w.awaitNodes(name, 1)
		}
		for _, name := range names {
			w.remove(name)
		}
		w.unstage(names...)
	}
}

// remove deletes a DaemonSet and, in place of the garbage collector, what it owns.
func (w *world) remove(name string) {
	owned := metav1.ListOptions{LabelSelector: build.AppLabel + "=" + name}
	w.step(func() error {
		return errors.Join(
			w.client.AppsV1().DaemonSets(namespace).Delete(w.ctx, name, metav1.DeleteOptions{}),
			w.client.CoreV1().Pods(namespace).DeleteCollection(w.ctx, metav1.DeleteOptions{}, owned),
			w.client.AppsV1().ControllerRevisions(namespace).DeleteCollection(w.ctx, metav1.DeleteOptions{}, owned))
	})
}

// startWithMetrics runs Baton, and returns a client for its secure port.
func (w *world) startWithMetrics() (manager rest.Interface) {
	const host = "127.0.0.1"
	w.step(func() error {
		port, portErr := w.cluster.FreePort()
		certificate, key, certErr := cert.GenerateSelfSignedCertKey(host, nil, nil)
		pair := filepath.Join(w.cluster.Dir, "metrics.pem")
		if err := errors.Join(portErr, certErr, os.WriteFile(pair, append(key, certificate...), 0o600)); err != nil {
			return err
		}
		config := rest.CopyConfig(w.cluster.Config)
		config.Host, config.CAData = "https://"+net.JoinHostPort(host, strconv.Itoa(port)), certificate
		client, err := discovery.NewDiscoveryClientForConfig(config)
		if err != nil {
			return err
		}
		manager = client.RESTClient()
		w.start(baton, rateLimit, "--secure-port="+strconv.Itoa(port), "--tls-cert-file="+pair, "--tls-private-key-file="+pair)
		return w.err
	})
	return manager
}

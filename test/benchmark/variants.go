package main

import (
	"context"
	"fmt"
	"log"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
	"github.com/baton-k8s/baton/staging/wellknown"
	"github.com/baton-k8s/baton/test/cluster/build"
)

// strategy is the inside of a DaemonRollout's spec. These need no promotion.
type strategy string

const (
	canary strategy = `canary: {spreadBy: topology.kubernetes.io/zone, steps: [{nodes: 1%}, {nodes: 10%}, {nodes: 50%}]}`
	// orderedCanary has no spreadBy, which baton.dev/order-by rules out.
	orderedCanary strategy = `canary: {steps: [{nodes: 1%}, {nodes: 10%}, {nodes: 50%}]}`
	blueGreen     strategy = `blueGreen: {activeService: active, previewService: preview, autoPromoteAfter: 1s, scaleDownDelay: 2s}`

	bareVariant = "bare"
	// lastVariant leaves the nodes cordoned and its settings on, so it runs only once, at the end.
	lastVariant = "all-settings"
)

// variant is another way to update the first agent.
type variant struct {
	name     string
	update   func(*world) figures
	measures []measure
	// goals are the most that it may take as a multiple of the plain update, by number of nodes.
	goals map[int]map[measure]float64
}

var (
	stagedMeasures = []measure{updating.cpu(), updating.server(), updating.wall(), statusWrites}
	stagedGoal     = map[measure]float64{updating.cpu(): 1.1, statusWrites: 2.2}
	stagedGoals    = map[int]map[measure]float64{1000: stagedGoal, 5000: stagedGoal}

	// variants are in the order in which they run.
	variants = []variant{
		{bareVariant, (*world).updateBare, []measure{updating.cpu(), updating.server(), updating.wall()}, nil},
		{"canary", func(w *world) figures { return w.updateStaged(canary) }, stagedMeasures, stagedGoals},
		{"blue-green", func(w *world) figures { return w.updateStaged(blueGreen) }, stagedMeasures, stagedGoals},
		{
			lastVariant, (*world).updateWithAllSettings, []measure{updating.cpu(), updating.server(), updating.wall(), updateMemory},
			map[int]map[measure]float64{5000: {updating.cpu(): 2.5, updateMemory: 1.3}},
		},
	}
)

// bareGoals are the most that Baton may take, as a multiple of what the bare program does.
var bareGoals = map[int]map[measure]float64{5000: {updating.wall(): 1.03}}

func variantNames() (names []string) {
	for _, v := range variants {
		names = append(names, v.name)
	}
	return names
}

// runVariants makes the chosen updates that belong to a round, and adds their figures to samples.
func (w *world) runVariants(names []string, lastRound bool, samples map[string][]figures) {
	for _, v := range variants {
		if slices.Contains(names, v.name) && (lastRound || v.name != lastVariant) {
			got := v.update(w)
			log.Printf("%s: %v", v.name, got)
			samples[v.name] = append(samples[v.name], got)
		}
	}
}

func (r *report) addVariants(setting string, nodes int, plain figures, samples map[string][]figures) {
	for _, v := range variants {
		switch got := medians(samples[v.name]); {
		case len(got) == 0:
		case v.name == bareVariant:
			r.add(setting+", "+string(bare), comparison{baton: got}, nil, v.measures...)
			r.addRatios(setting, plain, got, "bare", bareGoals[nodes], v.measures...)
		default:
			r.addRatios(setting+", "+v.name, got, plain, "plain", v.goals[nodes], v.measures...)
		}
	}
}

// stage gives DaemonSets a DaemonRollout each. Blue-green is for one, which also gets its Services.
func (w *world) stage(how strategy, names ...string) {
	if how == blueGreen {
		for _, service := range []string{"active", "preview"} {
			w.apply(fmt.Sprintf("apiVersion: v1\nkind: Service\nmetadata: {name: %s, annotations: {%s: %s}}\nspec: {clusterIP: None, selector: {%s: %[3]s}}",
				service, v1alpha1.AnnotationRollout, names[0], build.AppLabel))
		}
	}
	var documents []string
	for _, name := range names {
		documents = append(documents, fmt.Sprintf("apiVersion: baton.dev/v1alpha1\nkind: DaemonRollout\nmetadata: {name: %s}\nspec: {%s}", name, how))
	}
	w.apply(strings.Join(documents, "\n---\n"))
}

func (w *world) unstage(names ...string) {
	w.step(func() error {
		_, err := w.cluster.Kubectl(w.ctx, append([]string{"delete", "daemonrollout"}, names...)...)
		return err
	})
}

func (w *world) updateStaged(how strategy, changes ...func(*build.DaemonSetBuilder)) figures {
	w.stage(how, agents[0])
	got, m := figures{}, w.takeOver(baton, agents...)
	w.measureUpdate(m, got, changes...)
	got[updateMemory] = m.memory()
	w.unstage(agents[0])
	w.pause(calm)
	w.stop(m)
	return got
}

// updateWithAllSettings has every gate judge every node, and let it through.
func (w *world) updateWithAllSettings() figures {
	const config = "agent"
	w.apply("apiVersion: v1\nkind: ConfigMap\nmetadata: {name: " + config + "}\ndata: {LEVEL: info}")
	w.inParallel(w.nodes(), func(ctx context.Context, i int) error {
		_, err := w.client.CoreV1().Nodes().Patch(ctx, nodeName(w.firstNode+i), types.MergePatchType, []byte(`{"spec":{"unschedulable":true}}`), metav1.PatchOptions{})
		return err
	})
	return w.updateStaged(orderedCanary, func(b *build.DaemonSetBuilder) {
		b.Annotate(wellknown.AnnotationPrePull, "true").
			Annotate(wellknown.AnnotationHoldNodes, "pool=frozen").
			Annotate(wellknown.AnnotationOrderBy, corev1.LabelTopologyZone).
			Annotate(wellknown.AnnotationUpdateWhen, "Drained").
			Annotate(wellknown.AnnotationNodeShare, "100%").
			With(func(ds *appsv1.DaemonSet) {
				template := &ds.Spec.Template
				container := &template.Spec.Containers[0]
				container.EnvFrom = []corev1.EnvFromSource{{ConfigMapRef: &corev1.ConfigMapEnvSource{LocalObjectReference: corev1.LocalObjectReference{Name: config}}}}
				metav1.SetMetaDataAnnotation(&template.ObjectMeta, wellknown.AnnotationPinConfig, config)
				metav1.SetMetaDataAnnotation(&template.ObjectMeta, wellknown.AnnotationOverrides, fmt.Sprintf(
					`[{name: busy, nodes: %s=north-0, containers: [{name: %s, env: [{name: WORKERS, value: "16"}]}]}]`, corev1.LabelTopologyZone, container.Name))
			})
	})
}

package scenario

import (
	"fmt"

	kstatus "github.com/fluxcd/cli-utils/pkg/kstatus/status"
	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	upstream "sigs.k8s.io/cli-utils/pkg/kstatus/status"

	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// The resources that deployment tools judge.
var (
	DaemonSets     = appsv1.SchemeGroupVersion.WithResource("daemonsets")
	DaemonRollouts = v1alpha1.SchemeGroupVersion.WithResource("daemonrollouts")
)

// Verdict is what Flux and Helm 4 make of the scenario's object of a resource. They
// use a fork of kstatus, and other tools the original: the two have to agree.
func (s *Scenario) Verdict(resource schema.GroupVersionResource) *kstatus.Result {
	s.T.Helper()
	client, err := dynamic.NewForConfig(s.Config)
	s.Must(err)
	object, err := client.Resource(resource).Namespace(s.Namespace).Get(s.T.Context(), Agent, metav1.GetOptions{})
	s.Must(err)
	result, err := kstatus.Compute(object)
	s.Must(err)
	original, err := upstream.Compute(object)
	s.Must(err)
	Expect(s.T, "the verdict of the original kstatus", result.Status.String(), original.Status.String())
	return result
}

// VerdictIs returns a check of the verdict on the DaemonSet.
func (s *Scenario) VerdictIs(want kstatus.Status) func() error {
	return func() error { return s.verdictOn(DaemonSets, want) }
}

// WaitVerdict waits for a verdict on each of the resources.
func (s *Scenario) WaitVerdict(want kstatus.Status, resources ...schema.GroupVersionResource) {
	s.T.Helper()
	for _, resource := range resources {
		s.Eventually("the verdict on "+resource.Resource, func() error { return s.verdictOn(resource, want) })
	}
}

func (s *Scenario) verdictOn(resource schema.GroupVersionResource, want kstatus.Status) error {
	if got := s.Verdict(resource); got.Status != want {
		return fmt.Errorf("kstatus says %s (%s), want %s", got.Status, got.Message, want)
	}
	return nil
}

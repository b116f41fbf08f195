package cli

import (
	"context"
	"fmt"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/cli/internal/doctor"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/text"
	"github.com/baton-k8s/baton/staging/wellknown"
)

type releaseOptions struct {
	*session
	uninstalled bool
}

func newReleaseCommand(s *session) *cobra.Command {
	o := &releaseOptions{session: s}
	cmd := s.onDaemonSet(&cobra.Command{
		Use:   "release NAME",
		Short: "Hand a DaemonSet back to the stock controller",
		Long: `Hand a DaemonSet back to the stock controller. This works without the manager, and
clears the conditions that an uninstalled Baton has left. It is refused while Baton
runs with --manage=all.

The stock controller knows no pod policy, pause, canary step or abort: a template
that Baton was holding back then rolls out to every node.`,
	}, o.run)
	cmd.Flags().BoolVar(&o.uninstalled, "uninstalled", false, "Baton is gone: do not wait 10s for a manager to answer")
	return cmd
}

func (o *releaseOptions) run(ctx context.Context, c *connection, ds *appsv1.DaemonSet) error {
	revisions, err := observe.Revisions(ctx, c.Clients, ds)
	if err != nil {
		return err
	}
	// A claim outlives an annotation that was removed while the manager was down.
	if _, optedIn := ds.Annotations[wellknown.AnnotationManaged]; !optedIn && claim.Find(ds, revisions) == nil && survey.ControllerOf(ds) != survey.Baton {
		o.say("DaemonSet %s is not Baton's; there is nothing to release", keyOf(ds))
		return nil
	}
	refusal := fmt.Errorf("DaemonSet %s cannot be released: Baton runs it under --manage=all; "+
		"turn the stock controller on and run Baton with --manage=annotated instead, or uninstall Baton first", keyOf(ds))
	if doctor.IsDeployedForAll(ctx, c.Kube) {
		return refusal
	}
	if !ranUnderManageAll(ds, revisions) {
		return o.handBack(ctx, c, ds)
	}
	if !o.uninstalled {
		answers, err := c.managerAnswers(ctx, ds)
		if err != nil {
			return err
		}
		if answers {
			return refusal
		}
	}
	return o.clearUp(ctx, c, ds)
}

// clearUp leaves the pod policy, since a manager that is only down needs it when it is back.
func (s *session) clearUp(ctx context.Context, c *connection, ds *appsv1.DaemonSet) error {
	released, err := c.annotate(ctx, ds, annotationEdit{wellknown.AnnotationManaged: nil})
	if err != nil {
		return err
	}
	if err := claim.HandBack(ctx, c.Kube, released); err != nil {
		return fmt.Errorf("the release is half done, so run it again: %w", err)
	}
	if policy, _ := apis.Read(ds); policy.Pods != wellknown.BestEffort {
		s.warn("nothing enforces the pod policy %s without Baton", policy.Pods)
	}
	s.say("DaemonSet %s released: no manager runs it, and Baton's conditions are cleared; the stock controller runs it if that is turned on", keyOf(ds))
	return nil
}

func (s *session) handBack(ctx context.Context, c *connection, ds *appsv1.DaemonSet) error {
	// The webhook denies a pod policy that nothing would enforce.
	released, err := c.annotate(ctx, ds, annotationEdit{wellknown.AnnotationManaged: nil, wellknown.AnnotationPodPolicy: nil})
	if err != nil {
		return err
	}
	policy, _ := apis.Read(ds)
	if policy.Pods != wellknown.BestEffort {
		s.warn("the pod policy %s no longer holds, and its annotation was removed", policy.Pods)
	}
	behind := int(ds.Status.DesiredNumberScheduled - ds.Status.UpdatedNumberScheduled)
	switch {
	case policy.OnDelete:
	case ds.Status.ObservedGeneration < ds.Generation:
		s.warn("the stock controller will now roll the latest template out, whatever held it")
	case behind > 0:
		s.warn("the stock controller will now roll the template out to %s, whatever held it", text.Count(behind, "more node"))
	}
	if err := claim.HandBack(ctx, c.Kube, released); err != nil {
		return fmt.Errorf("the release is half done, so run it again: %w", err)
	}
	s.say("DaemonSet %s released to the stock controller; take %s out of its manifest too", keyOf(ds), wellknown.AnnotationManaged)
	return nil
}

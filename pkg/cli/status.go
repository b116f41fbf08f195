package cli

import (
	"bytes"
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/spf13/cobra"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/baton-k8s/baton/pkg/cli/internal/exit"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/view"
)

type statusOptions struct {
	watch         bool
	allNamespaces bool
	output        format
}

type statusList struct {
	DaemonSets []survey.Summary `json:"daemonSets"`
}

func newStatusCommand(s *session) *cobra.Command {
	var o statusOptions
	cmd := &cobra.Command{
		Use:   "status [NAME]",
		Short: "Show a rollout node by node, or list the DaemonSets",
		Long: `Show a rollout node by node: its progress, the budgets in use, a map of the nodes,
and those that need attention, each with its cause and the way out. Without NAME,
list the DaemonSets.`,
		Example: `  kubectl baton status agent --watch
  kubectl baton status -A`,
		ValidArgsFunction: s.completeDaemonSets,
		RunE: func(cmd *cobra.Command, args []string) error {
			switch {
			case len(args) == 0 && o.watch:
				return exit.Usagef("--watch follows one DaemonSet; name it")
			case len(args) == 0:
				return o.list(cmd.Context(), s)
			case o.allNamespaces:
				return exit.Usagef("a DaemonSet cannot be named across namespaces; use -n instead of -A")
			default:
				return o.show(cmd.Context(), s, args)
			}
		},
	}
	cmd.Flags().BoolVarP(&o.watch, "watch", "w", false, "Keep the view up to date until interrupted")
	cmd.Flags().BoolVarP(&o.allNamespaces, "all-namespaces", "A", false, "List the DaemonSets of every namespace")
	o.output.addFlag(cmd)
	return cmd
}

func (o *statusOptions) list(ctx context.Context, s *session) error {
	c, err := s.connect()
	if err != nil {
		return err
	}
	namespace, where := c.namespace, fmt.Sprintf("namespace %s; try -A", c.namespace)
	if o.allNamespaces {
		namespace, where = metav1.NamespaceAll, "the cluster"
	}
	list, err := c.Kube.AppsV1().DaemonSets(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return err
	}
	settings, err := observe.ListSettings(ctx, c.Clients, namespace)
	if err != nil {
		return err
	}
	all := make([]survey.Summary, len(list.Items))
	for i := range list.Items {
		all[i] = survey.Summarise(&list.Items[i], settings.Of(&list.Items[i]))
	}
	switch {
	case o.output != forPeople:
		return o.output.print(s.Out, statusList{all})
	case len(all) == 0:
		s.warn("there is no DaemonSet in %s", where)
		return nil
	default:
		return view.NewScreen(s.Out).Print(view.Table(all, o.allNamespaces))
	}
}

func (o *statusOptions) show(ctx context.Context, s *session, args []string) error {
	c, snapshot, err := s.firstSnapshot(ctx, args)
	if err != nil {
		return err
	}
	snapshot.ReadEvents(ctx, c.Clients)
	screen := view.NewScreen(s.Out)
	switch {
	case o.watch:
		return o.follow(ctx, &display{session: s, screen: screen}, c, snapshot)
	case o.output != forPeople:
		return o.output.print(s.Out, survey.Take(snapshot, time.Now()))
	default:
		return screen.Print(view.Status(survey.Take(snapshot, time.Now()), screen.Style(), 0))
	}
}

func (o *statusOptions) follow(ctx context.Context, d *display, c *connection, first *observe.Snapshot) error {
	watcher := observe.Watch(ctx, c.Clients, first)
	defer watcher.Stop()
	var printed []byte
	show := d.show
	if o.output != forPeople {
		show = func(status *survey.Status, trouble error) error {
			d.tell(trouble)
			var document bytes.Buffer
			if err := o.output.print(&document, status); err != nil || slices.Equal(document.Bytes(), printed) {
				return err
			}
			printed = document.Bytes()
			_, err := d.session.Out.Write(printed)
			return err
		}
	}
	for {
		snapshot, err := watcher.Snapshot()
		if err != nil {
			return err
		}
		status := survey.Take(snapshot, time.Now())
		if err := show(status, watcher.Trouble()); err != nil {
			return err
		}
		if err := pause(ctx, tickFor(status)); err != nil {
			return err
		}
	}
}

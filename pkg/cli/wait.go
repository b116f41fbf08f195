package cli

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/spf13/cobra"
	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/pkg/cli/internal/exit"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/cli/internal/report"
	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/text"
	"github.com/baton-k8s/baton/pkg/cli/internal/verdict"
	"github.com/baton-k8s/baton/pkg/cli/internal/view"
)

// readTimeout bounds one full reading. It is apart from --timeout, so that even
// the shortest wait looks at the cluster once.
const readTimeout = time.Minute

// What --for takes.
const (
	forRolledOut = "rolled-out"
	forHeld      = "held"
)

type waitOptions struct {
	timeout  timeout
	until    string
	tolerate int
	minNodes int
	output   format
}

type waitResult struct {
	verdict.Verdict
	Status *survey.Status `json:"status"`
	Report *report.Report `json:"report,omitempty"`
}

var endings = map[verdict.Outcome]struct {
	words string
	code  exit.Code
}{
	verdict.RolledOut: {"rolled out", exit.OK},
	verdict.Held:      {"is held", exit.OK},
	verdict.Failed:    {"failed", exit.Failed},
	verdict.TimedOut:  {"timed out", exit.TimedOut},
}

func newWaitCommand(s *session) *cobra.Command {
	o := waitOptions{timeout: timeout(30 * time.Minute)}
	cmd := &cobra.Command{
		Use:   "wait NAME",
		Short: "Wait for a rollout's verdict",
		Long: `Wait until a rollout has succeeded or failed. It fails as soon as a pod of the
current revision is doomed or the DaemonSet is Stalled, and then prints the events
and the last log lines of the most telling pod.

Exits with 0 when rolled out, 1 when failed, 70 on timeout and 2 on wrong use.`,
		Example: `  kubectl apply -f agent.yaml && kubectl baton wait agent --timeout 10m
  kubectl baton wait agent --for=held && ./smoke-test && kubectl baton promote agent`,
		ValidArgsFunction: s.completeDaemonSets,
		RunE:              func(cmd *cobra.Command, args []string) error { return o.run(cmd.Context(), s, args) },
	}
	cmd.Flags().Var(&o.timeout, "timeout", "How long to wait, such as 90s or 10m; 0 is no limit")
	cmd.Flags().StringVar(&o.until, "for", forRolledOut, "What to wait for: rolled-out, or held for a staged release's next pause")
	cmd.Flags().IntVar(&o.tolerate, "tolerate", 0, "How many bad nodes to allow, if that is more than abortOn.tolerate")
	cmd.Flags().IntVar(&o.minNodes, "min-nodes", 0, "How many nodes must be updated and available; without it, a template that matches no node succeeds")
	completeChoices(cmd, "for", forRolledOut, forHeld)
	o.output.addFlag(cmd)
	return cmd
}

func (o *waitOptions) goal() (verdict.Goal, error) {
	until := strings.ToLower(strings.TrimSpace(o.until))
	if until != forHeld && until != forRolledOut {
		return verdict.Goal{}, exit.Usagef("--for takes %s or %s, not %q", forRolledOut, forHeld, o.until)
	}
	if o.tolerate < 0 {
		return verdict.Goal{}, exit.Usagef("--tolerate takes a number of nodes, 0 or more")
	}
	if o.minNodes < 0 {
		return verdict.Goal{}, exit.Usagef("--min-nodes takes a number of nodes, 0 or more")
	}
	return verdict.Goal{Held: until == forHeld, Tolerate: o.tolerate, MinNodes: o.minNodes}, nil
}

func (o *waitOptions) run(ctx context.Context, s *session, args []string) error {
	goal, err := o.goal()
	if err != nil {
		return err
	}
	start := time.Now()
	readCtx, cancel := context.WithTimeout(ctx, readTimeout)
	defer cancel()
	c, first, err := s.firstSnapshot(readCtx, args)
	if err != nil {
		return err
	}
	ds := first.DaemonSet
	if goal.Held && first.Rollout == nil && first.Unreadable == nil {
		return exit.Usagef("--for=held needs a DaemonRollout %s, and the right to list daemonrollouts.baton.dev", keyOf(ds))
	}

	w := &waiter{connection: c, daemonSet: ds, display: &display{session: s, screen: view.NewScreen(s.Out)}}
	if o.output != forPeople {
		// Standard output is kept for the one document.
		w.display.screen = view.NewScreen(s.ErrOut)
	}
	if o.timeout > 0 {
		w.deadline = start.Add(time.Duration(o.timeout))
	}
	result, err := w.wait(ctx, goal, first)
	if err != nil {
		return err
	}
	ending := endings[result.Outcome]
	if ending.code != exit.OK {
		result.Report = report.Collect(ctx, c.Kube, ds, result.Telling)
	}
	if o.output == forPeople {
		err = result.print(w.display.screen)
	} else {
		err = o.output.print(s.Out, result)
	}
	if err != nil {
		return err
	}
	return ending.code
}

// print ends with the verdict, which is what the tail of a CI log shows.
func (r *waitResult) print(screen *view.Screen) error {
	var lines []string
	if screen.Live() || r.Report != nil {
		lines = view.Status(r.Status, screen.Style(), 0)
		if r.Report != nil {
			lines = append(lines, r.Report.Lines(time.Now(), screen.Columns())...)
		}
		lines = append(lines, "")
	}
	last := fmt.Sprintf("DaemonSet %s/%s %s: %s", r.Status.Namespace, r.Status.Name, endings[r.Outcome].words, r.Message)
	return screen.Print(append(lines, text.Wrap("", last, screen.Columns())...))
}

// waiter is one wait in progress.
type waiter struct {
	*connection
	daemonSet *appsv1.DaemonSet
	display   *display
	judge     *verdict.Judge
	// deadline is zero if there is none.
	deadline time.Time
}

func (w *waiter) wait(ctx context.Context, goal verdict.Goal, first *observe.Snapshot) (*waitResult, error) {
	status := survey.Take(first, time.Now())
	w.judge = verdict.NewJudge(goal, status)
	if v := w.judge.Decide(status, time.Now()); v.Outcome != verdict.Undecided {
		return &waitResult{Verdict: v, Status: status}, nil
	}
	watcher := observe.Watch(ctx, w.Clients, first)
	defer watcher.Stop()
	var trouble error
	for {
		if short := goal.Shortfall(status); short != "" {
			status.Waits = append(status.Waits, survey.Wait{Message: short})
		}
		if err := w.display.show(status, trouble); err != nil {
			return nil, err
		}
		if err := pause(ctx, tickFor(status)); err != nil {
			return nil, err
		}
		snapshot, err := watcher.Snapshot()
		if err != nil {
			return nil, err
		}
		now := time.Now()
		status, trouble = survey.Take(snapshot, now), watcher.Trouble()
		seen := w.judge.Decide(status, now)
		timeIsUp := !w.deadline.IsZero() && now.After(w.deadline)

		// Watches lag and break, so they only say when to look: the verdict is
		// taken from a fresh reading.
		if timeIsUp || seen.Outcome != verdict.Undecided && trouble == nil {
			var result *waitResult
			result, trouble = w.lookAfresh(ctx, timeIsUp)
			switch {
			case ctx.Err() != nil:
				return nil, ctx.Err()
			case errors.As(trouble, &observe.DeletedError{}):
				return nil, trouble
			case trouble == nil && result.Outcome != verdict.Undecided:
				return result, nil
			case timeIsUp:
				v := verdict.Verdict{Outcome: verdict.TimedOut, Message: exit.Explain(trouble)}
				return &waitResult{Verdict: v, Status: status}, nil
			}
		}
	}
}

// lastLookTimeout is how far past --timeout the last reading may go.
const lastLookTimeout = 15 * time.Second

func (w *waiter) lookAfresh(ctx context.Context, timeIsUp bool) (*waitResult, error) {
	limit := readTimeout
	if !w.deadline.IsZero() {
		limit = min(limit, max(time.Until(w.deadline), 0)+lastLookTimeout)
	}
	ctx, cancel := context.WithTimeout(ctx, limit)
	defer cancel()
	snapshot, err := observe.Read(ctx, w.Clients, keyOf(w.daemonSet))
	if errors.As(err, &observe.MissingError{}) || err == nil && snapshot.DaemonSet.UID != w.daemonSet.UID {
		return nil, observe.Deleted(w.daemonSet)
	}
	if err != nil {
		return nil, err
	}
	snapshot.ReadEvents(ctx, w.Clients)
	decide := w.judge.Decide
	if timeIsUp {
		decide = w.judge.Conclude
	}
	status := survey.Take(snapshot, time.Now())
	return &waitResult{Verdict: decide(status, time.Now()), Status: status}, nil
}

// timeout is a duration, or a number of seconds as krane takes it.
type timeout time.Duration

func (t *timeout) String() string { return time.Duration(*t).String() }

func (*timeout) Type() string { return "duration" }

func (t *timeout) Set(value string) error {
	value = strings.ToLower(strings.ReplaceAll(value, " ", ""))
	if _, err := strconv.ParseFloat(value, 64); err == nil {
		value += "s"
	}
	length, err := time.ParseDuration(value)
	if err != nil || length < 0 {
		return errors.New("write a length of time such as 90s, 10m or 1h, or 0 for no limit")
	}
	*t = timeout(length)
	return nil
}

package cli

import (
	"context"
	"time"

	"github.com/baton-k8s/baton/pkg/cli/internal/exit"
	"github.com/baton-k8s/baton/pkg/cli/internal/observe"
	"github.com/baton-k8s/baton/pkg/cli/internal/survey"
	"github.com/baton-k8s/baton/pkg/cli/internal/text"
	"github.com/baton-k8s/baton/pkg/cli/internal/view"
)

// tick is how often the watched objects are surveyed. Looking on a timer costs
// the same however many pods change, and sees the states that time alone brings.
const tick = 250 * time.Millisecond

// tickFor is longer in a large cluster, where a survey at each tick would take a third of a core.
func tickFor(status *survey.Status) time.Duration {
	const perNode = 200 * time.Microsecond
	return max(tick, time.Duration(len(status.Nodes))*perNode)
}

// pause waits for a while, unless ctx ends first.
func pause(ctx context.Context, length time.Duration) error {
	select {
	case <-ctx.Done():
		return ctx.Err()
	case <-time.After(length):
		return nil
	}
}

// firstSnapshot reads the DaemonSet that the arguments name, and its surroundings.
func (s *session) firstSnapshot(ctx context.Context, args []string) (*connection, *observe.Snapshot, error) {
	c, key, err := s.connectTo(args)
	if err != nil {
		return nil, nil, err
	}
	snapshot, err := observe.Read(ctx, c.Clients, key)
	return c, snapshot, err
}

// display shows a rollout as it goes: redrawn on a terminal, as lines in a pipe.
type display struct {
	session *session
	screen  *view.Screen
	journal view.Journal
	// troubled is true while the user knows that the API server is out of reach.
	troubled bool
}

func (d *display) show(status *survey.Status, trouble error) error {
	if !d.screen.Live() {
		d.tell(trouble)
		return d.screen.Print(d.journal.Next(status, time.Now()))
	}
	var banner []string
	if trouble != nil {
		banner = text.Wrap("Out of date, retrying: ", exit.Explain(trouble), d.screen.Columns())
	}
	return d.screen.Draw(append(banner, view.Status(status, d.screen.Style(), d.screen.Rows()-len(banner))...))
}

// tell warns once for each spell of trouble.
func (d *display) tell(trouble error) {
	if trouble != nil && !d.troubled {
		d.session.warn("retrying: %s", exit.Explain(trouble))
	}
	d.troubled = trouble != nil
}

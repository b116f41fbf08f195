// Package explaining fetches the events of pods that are overdue, and whose status does
// not say why. Nothing waits for it, and without such a pod it makes no request.
package explaining

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/podevents"
	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/apierror"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

// The pause between two reads doubles from shortestPause. It goes up to longestPause, but
// a pod that has not been asked about waits for newPodPause at most.
const (
	shortestPause = time.Second
	newPodPause   = time.Minute
	longestPause  = 5 * time.Minute
)

// Fleet is what an Explainer asks of a plan.Fleet.
type Fleet interface {
	VaguePods(now time.Time) []plan.VaguePod
	SetEvents(name string, uid types.UID, events []plan.PodEvent)
}

// Config is what an Explainer needs.
type Config struct {
	Read  ReadFunc
	Fleet Fleet
	Inbox *inbox.Inbox
	// Bound limits each read.
	Bound inbox.Bound
	Clock clock.PassiveClock
}

// Explainer is the explaining job for one DaemonSet.
type Explainer struct {
	config Config
	call   *inbox.Call
	target release.Hash
	// asked holds the pods of the last read, which ended at readAt.
	asked  sets.Set[plan.VaguePod]
	readAt time.Time
	pause  time.Duration
	// nextLook spaces out the visits to the pods.
	nextLook time.Time
}

// NewExplainer returns an Explainer that has read nothing.
func NewExplainer(config Config) *Explainer {
	return &Explainer{config: config, call: config.Inbox.NewCall(config.Bound)}
}

// Explain starts a read if one is due, and returns when to call again, or zero.
func (e *Explainer) Explain(target release.Hash, summary plan.Summary) time.Time {
	now := e.config.Clock.Now()
	if target != e.target || now.Sub(e.readAt) > 2*longestPause {
		e.target, e.asked, e.pause = target, nil, 0
	}
	switch {
	case summary.Vague == 0 || e.call.Running():
		return time.Time{}
	case now.Before(e.nextLook):
		return e.nextLook
	}
	pods, pause := sets.New(e.config.Fleet.VaguePods(now)...), e.pause
	if !e.asked.IsSuperset(pods) {
		pause = min(pause, newPodPause)
	}
	e.nextLook = now.Add(shortestPause)
	if due := e.readAt.Add(pause); now.Before(due) {
		return due
	}
	e.read(pods)
	return time.Time{}
}

func (e *Explainer) read(pods sets.Set[plan.VaguePod]) {
	uids := sets.New[types.UID]()
	for p := range pods {
		uids.Insert(p.UID)
	}
	var found podevents.Found
	e.call.Start(func(ctx context.Context) (err error) {
		found, err = e.config.Read(ctx, uids)
		return err
	}, func(err error, now time.Time) {
		e.asked, e.readAt, e.pause = pods, now, min(max(2*e.pause, shortestPause), longestPause)
		if err != nil {
			// Without its pull, a pod's last warning may be one that is over.
			apierror.Log(e.config.Inbox.Context(), err)
			return
		}
		for p := range pods {
			e.config.Fleet.SetEvents(p.Name, p.UID, found[p.UID])
		}
	})
}

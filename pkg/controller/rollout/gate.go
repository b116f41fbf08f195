package rollout

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/rollout/steps"
	"github.com/baton-k8s/baton/internal/settings"
)

var _ release.Gate = (*Controller)(nil)

// HasSynced implements release.Gate.
func (c *Controller) HasSynced() bool { return c.rollouts.Load() != nil }

// Permit implements release.Gate. A cache that has not filled yet cannot tell
// that there is no DaemonRollout, so it holds every release.
func (c *Controller) Permit(key types.NamespacedName) *release.Permit {
	rollouts := c.rollouts.Load()
	if rollouts == nil {
		return &release.Permit{Phase: release.Waiting, Pinned: true, Message: "looking for a DaemonRollout"}
	}
	return c.permit(key, rollouts.get(key))
}

// Settings implements release.Gate.
func (c *Controller) Settings(key types.NamespacedName) settings.Stated {
	rollouts := c.rollouts.Load()
	if rollouts == nil {
		return settings.Stated{Presence: settings.Unknown}
	}
	return settingsOf(rollouts.get(key))
}

func settingsOf(rollout *storedRollout) settings.Stated {
	if rollout == nil {
		return settings.StatedBy(nil)
	}
	return rollout.settings
}

// FreshPermit implements release.Gate.
func (c *Controller) FreshPermit(ctx context.Context, key types.NamespacedName) (*release.Permit, error) {
	rollout, err := c.api.get(ctx, key)
	if err != nil {
		return nil, err
	}
	return c.permit(key, rollout), nil
}

func (c *Controller) permit(key types.NamespacedName, rollout *storedRollout) *release.Permit {
	var permit *release.Permit
	switch {
	case rollout == nil:
		permit = steps.PermitOf(nil, c.mayHavePins(key))
	case rollout.unreadable != nil:
		permit = c.permitWhileUnreadable(rollout)
	default:
		return rollout.permits[c.mayHavePins(key)]
	}
	if permit != nil {
		permit.Settings = settingsOf(rollout)
	}
	return permit
}

// Report implements release.Gate.
func (c *Controller) Report(key types.NamespacedName, progress *release.Progress) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if progress == nil {
		delete(c.progress, key)
		c.queue.Add(key)
		return
	}
	last, known := c.progress[key]
	c.progress[key] = *progress
	switch {
	case known && last == *progress:
	case known && c.onlyRecounts(key, last, *progress):
		c.queue.AddAfter(key, recountDelay)
	default:
		c.queue.Add(key)
	}
}

// recountDelay is how long new counts of nodes wait to be stored, if nothing else changes.
const recountDelay = 3 * time.Second

// onlyRecounts goes by the cache. If that is behind, its next event causes a sync anyway.
func (c *Controller) onlyRecounts(key types.NamespacedName, before, after release.Progress) bool {
	rollouts := c.rollouts.Load()
	if rollouts == nil {
		return false
	}
	rollout := rollouts.get(key)
	return rollout != nil && rollout.unreadable == nil && steps.OnlyRecounts(rollout.DaemonRollout, before, after, time.Now())
}

func (c *Controller) reported(key types.NamespacedName) (release.Progress, bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	progress, ok := c.progress[key]
	return progress, ok
}

// OnChange implements release.Gate.
func (c *Controller) OnChange(notify func(types.NamespacedName)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.onChange = notify
}

// changed wakes both controllers.
func (c *Controller) changed(key types.NamespacedName) {
	c.queue.Add(key)
	c.wakeDaemonController(key)
}

func (c *Controller) wakeDaemonController(key types.NamespacedName) {
	c.mu.Lock()
	notify := c.onChange
	c.mu.Unlock()
	notify(key)
}

package claim

import (
	"context"
	"errors"
	"maps"
	"sync"
	"time"

	"golang.org/x/sync/semaphore"
	"k8s.io/client-go/kubernetes"
	"k8s.io/utils/clock"
)

// How long a dry run's answer is trusted. The first can be long: before the stock
// controller can use a gap in the policy it has to adopt the claim, which shows.
const (
	recheckHeld    = 15 * time.Second
	recheckRefused = 5 * time.Second
	recheckFailed  = time.Second
)

// prober lets the DaemonSets of a namespace share their dry runs. It goes by
// namespace, since a binding may leave some out.
type prober struct {
	client kubernetes.Interface
	clock  clock.PassiveClock

	mu         sync.Mutex
	namespaces map[string]*lastProbe
}

type lastProbe struct {
	// turn guards the other fields, and is held during a dry run.
	turn    *semaphore.Weighted
	policy  policyState
	err     error
	expires time.Time
}

func newProber(client kubernetes.Interface, clock clock.PassiveClock) *prober {
	return &prober{client: client, clock: clock, namespaces: map[string]*lastProbe{}}
}

// check returns a recent answer, and how long it is good for. A missing claim may be
// the first sign that the policy is gone, so then no good news is taken from memory.
func (p *prober) check(ctx context.Context, namespace string, claimStands bool) (policyState, time.Duration, error) {
	last := p.lastIn(namespace)
	if err := last.turn.Acquire(ctx, 1); err != nil {
		return absent, 0, err
	}
	defer last.turn.Release(1)
	if !p.clock.Now().Before(last.expires) || last.policy == inForce && !claimStands {
		policy, err := probePolicy(ctx, p.client, namespace)
		life := recheckRefused
		switch {
		case errors.Is(context.Cause(ctx), context.Canceled):
			// The caller has left, which is no news for the others.
			return absent, 0, ctx.Err()
		case err != nil:
			life = recheckFailed
		case policy == inForce:
			life = recheckHeld
		}
		last.policy, last.err, last.expires = policy, err, p.clock.Now().Add(life)
	}
	return last.policy, max(last.expires.Sub(p.clock.Now()), time.Millisecond), last.err
}

func (p *prober) lastIn(namespace string) *lastProbe {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.namespaces[namespace] == nil {
		maps.DeleteFunc(p.namespaces, func(_ string, last *lastProbe) bool { return last.isDisused(p.clock.Now()) })
		p.namespaces[namespace] = &lastProbe{turn: semaphore.NewWeighted(1)}
	}
	return p.namespaces[namespace]
}

func (l *lastProbe) isDisused(now time.Time) bool {
	if !l.turn.TryAcquire(1) {
		return false
	}
	defer l.turn.Release(1)
	return l.expires.Before(now)
}

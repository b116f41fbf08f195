package planning

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/types"
	"k8s.io/klog/v2"
	"k8s.io/utils/clock"

	"github.com/baton-k8s/baton/internal/release"
)

// permitRecheck is how often a DaemonRollout is read afresh that the cache lacks.
const permitRecheck = 2 * time.Second

// Gate is the part of a release.Gate that grants permits.
type Gate interface {
	Permit(daemonSet types.NamespacedName) *release.Permit
	FreshPermit(ctx context.Context, daemonSet types.NamespacedName) (*release.Permit, error)
}

// Permits finds out what one DaemonSet's DaemonRollout allows. The cache may hold
// a release back, but only a fresh read may say that nothing does.
type Permits struct {
	gate  Gate
	key   types.NamespacedName
	clock clock.PassiveClock

	// unstagedAt is the template generation at which a fresh read showed that there
	// is no DaemonRollout, and nextRead when another may be made.
	unstagedAt *int64
	nextRead   time.Time
}

// NewPermits returns the Permits of a DaemonSet. With a nil gate no release is staged.
func NewPermits(gate Gate, key types.NamespacedName, clock clock.PassiveClock) *Permits {
	return &Permits{gate: gate, key: key, clock: clock}
}

// For returns the permit at a template generation, or nil if there is no
// DaemonRollout, and when to ask again.
func (p *Permits) For(ctx context.Context, generation int64) (*release.Permit, time.Time) {
	if p.gate == nil {
		return nil, time.Time{}
	}
	if permit := p.gate.Permit(p.key); permit != nil {
		p.unstagedAt, p.nextRead = nil, time.Time{}
		return permit, time.Time{}
	}
	if p.unstagedAt != nil && *p.unstagedAt == generation {
		return nil, time.Time{}
	}
	if !p.clock.Now().Before(p.nextRead) {
		// Empty nodes wait while this does.
		ctx, cancel := context.WithTimeout(ctx, permitRecheck)
		defer cancel()
		permit, err := p.gate.FreshPermit(ctx, p.key)
		if err == nil && permit == nil {
			p.unstagedAt, p.nextRead = new(generation), time.Time{}
			return nil, time.Time{}
		}
		if err != nil {
			klog.FromContext(ctx).Error(err, "Holding updates until the DaemonRollout can be read")
		}
		p.nextRead = p.clock.Now().Add(permitRecheck)
	}
	return &release.Permit{Phase: release.Waiting}, p.nextRead
}

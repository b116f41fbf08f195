package planning

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
)

// emptyCache is a Gate whose cache has no DaemonRollout.
type emptyCache struct {
	fresh *release.Permit
	err   error
	reads int
}

func (*emptyCache) Permit(types.NamespacedName) *release.Permit { return nil }

func (g *emptyCache) FreshPermit(context.Context, types.NamespacedName) (*release.Permit, error) {
	g.reads++
	return g.fresh, g.err
}

func TestOnlyAFreshReadForThisTemplateSaysThatNoReleaseIsStaged(t *testing.T) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		gate := &emptyCache{}
		permits := NewPermits(gate, types.NamespacedName{}, b.Clock)
		expect := func(what string, generation int64, held bool, reads int) {
			t.Helper()
			permit, _ := permits.For(b.Inbox.Context(), generation)
			b.Expect(what+": held and reads", []any{held, reads}, []any{permit != nil && permit.Phase == release.Waiting, gate.reads})
		}
		expect("none", 1, false, 1)
		expect("the same template", 1, false, 1)
		gate.fresh = &release.Permit{Phase: release.Full}
		expect("the cache is late", 2, true, 2)
		expect("right after", 2, true, 2)
		gate.fresh, gate.err = nil, errors.New("away")
		b.Clock.Step(permitRecheck)
		expect("the read fails", 2, true, 3)
		gate.err = nil
		b.Clock.Step(permitRecheck)
		expect("none again", 2, false, 4)
	})
}

package planning

import (
	"context"
	"errors"
	"testing"

	"k8s.io/apimachinery/pkg/types"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/inbox"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/jobtest"
)

// emptyCache is a Gate whose cache has no DaemonRollout.
type emptyCache struct {
	fresh *release.Permit
	err   error
	hangs bool
	reads int
}

func (*emptyCache) Permit(types.NamespacedName) *release.Permit { return nil }

func (g *emptyCache) FreshPermit(ctx context.Context, _ types.NamespacedName) (*release.Permit, error) {
	if g.reads++; g.hangs {
		<-ctx.Done()
	}
	return g.fresh, g.err
}

func TestOnlyAFreshReadForThisTemplateSaysThatNoReleaseIsStaged(t *testing.T) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		gate := &emptyCache{}
		permits := NewPermits(gate, types.NamespacedName{}, b.Inbox, b.Clock)
		expect := func(what string, generation int64, held bool, reads int) {
			t.Helper()
			permits.For(generation)
			b.Settle()
			permit, known, _ := permits.For(generation)
			b.Expect(what+": known", true, known)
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

func TestAReadThatHangsHoldsUpdatesButNotEmptyNodes(t *testing.T) {
	jobtest.Run(t, func(b *jobtest.Bench) {
		permits := NewPermits(&emptyCache{hangs: true}, types.NamespacedName{}, b.Inbox, b.Clock)
		_, known, next := permits.For(1)
		b.Expect("known at first, and the next pass", []any{false, b.In(inbox.Patience)}, []any{known, next})
		b.Clock.SetTime(next)
		permit, known, _ := permits.For(1)
		b.Expect("permit and known", []any{&release.Permit{Phase: release.Waiting}, true}, []any{permit, known})
	})
}

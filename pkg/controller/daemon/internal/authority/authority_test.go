package authority

import (
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/google/go-cmp/cmp/cmpopts"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/staging/wellknown"
)

func TestWhatBatonMayDo(t *testing.T) {
	at := func(seconds int64) time.Time { return time.Unix(1000+seconds, 0) }
	for name, tc := range map[string]struct {
		facts Facts
		want  Decision
	}{
		"the stock controller is off": {Facts{Manage: apis.ManageAll, StockActed: at(-60)}, Decision{Level: Full}},
		"it should be off": {
			Facts{Manage: apis.ManageAll, StockActed: at(-10)},
			Decision{Level: None, Reason: wellknown.ReasonStockControllerActive, Until: at(50)},
		},
		"a claim is refused":        {Facts{Claim: claim.Standing{Refusal: "no"}}, Decision{Level: None, Reason: wellknown.ReasonClaimRefused}},
		"claimed from the start":    {Facts{}, Decision{Level: Full}},
		"just taken over":           {Facts{Claim: claim.Standing{Since: at(-10)}}, Decision{Level: ServeOnly, Until: at(20)}},
		"a late sync created a pod": {Facts{Claim: claim.Standing{Since: at(-40)}, StockActed: at(-5)}, Decision{Level: ServeOnly, Until: at(25)}},
	} {
		if diff := cmp.Diff(tc.want, Decide(tc.facts, at(0)), cmpopts.IgnoreFields(Decision{}, "Message")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

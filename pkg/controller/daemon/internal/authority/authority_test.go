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
	stands, refused := claim.State{Stands: true}, Decision{Level: None, Reason: wellknown.ReasonClaimRefused}
	for name, tc := range map[string]struct {
		facts Facts
		want  Decision
	}{
		"the stock controller is off": {Facts{Manage: apis.ManageAll, StockActed: at(-60)}, Decision{Level: Full}},
		"it should be off": {
			Facts{Manage: apis.ManageAll, StockActed: at(-10)},
			Decision{Level: None, Reason: wellknown.ReasonStockControllerActive, Until: at(50)},
		},
		"a claim is being made": {Facts{AskedAt: at(-1)}, Decision{Level: None, Until: at(29)}},
		"that hangs":            {Facts{AskedAt: at(-30)}, refused},
		"that fails":            {Facts{Probe: Failed}, refused},
		"it is refused":         {Facts{Probe: Refused, RefusedAt: at(-100)}, refused},

		"claimed from the start":    {Facts{Claim: stands, Probe: Confirmed}, Decision{Level: Full}},
		"just taken over":           {Facts{Claim: claim.State{Stands: true, Since: at(-10)}, Probe: Confirmed}, Decision{Level: ServeOnly, Until: at(20)}},
		"a late sync created a pod": {Facts{Claim: stands, Probe: Confirmed, StockActed: at(-5)}, Decision{Level: ServeOnly, Until: at(25)}},

		"the first dry run is under way": {Facts{Claim: stands, AskedAt: at(-1)}, Decision{Level: None, Until: at(1)}},
		"it hangs":                       {Facts{Claim: stands, AskedAt: at(-2)}, Decision{Level: Full}},
		"it fails":                       {Facts{Claim: stands, Probe: Failed}, Decision{Level: Full}},

		"the policy is gone": {
			Facts{Claim: stands, Probe: Refused, RefusedAt: at(-5)},
			Decision{Level: None, Reason: wellknown.ReasonClaimRefused, Until: at(10)},
		},
		"then the dry runs fail": {Facts{Claim: stands, Probe: Failed, RefusedAt: at(-5)}, Decision{Level: ServeOnly, Until: at(25)}},
		"or hang":                {Facts{Claim: stands, Probe: Refused, RefusedAt: at(-15)}, Decision{Level: ServeOnly, Until: at(15)}},
		"or it is back":          {Facts{Claim: stands, Probe: Confirmed, RefusedAt: at(-5)}, Decision{Level: Full}},
		"a claim that has to go cannot be deleted": {
			Facts{Claim: claim.State{Stands: true, Overlap: "wide"}, Probe: Failed},
			Decision{Level: ServeOnly, Reason: wellknown.ReasonClaimRefused},
		},
	} {
		if diff := cmp.Diff(tc.want, Decide(tc.facts, at(0)), cmpopts.IgnoreFields(Decision{}, "Message")); diff != "" {
			t.Errorf("%s (-want +got):\n%s", name, diff)
		}
	}
}

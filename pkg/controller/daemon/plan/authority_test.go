package plan_test

import (
	"time"

	"github.com/baton-k8s/baton/internal/claim"
	"github.com/baton-k8s/baton/pkg/apis"
	"github.com/baton-k8s/baton/pkg/controller/daemon/internal/authority"
	"github.com/baton-k8s/baton/pkg/controller/daemon/plan"
)

func init() {
	plan.Authority = func(state claim.State, dryRunFails bool, now time.Time) (standsDown, takingOver bool, until time.Time) {
		facts := authority.Facts{Manage: apis.ManageAnnotated, Claim: state, Probe: authority.Confirmed}
		switch {
		case dryRunFails:
			facts.Probe = authority.Failed
		case !state.Stands:
			facts.Probe = authority.Refused
		}
		decision := authority.Decide(facts, now)
		return decision.Level == authority.None, decision.Level == authority.ServeOnly, decision.Until
	}
}

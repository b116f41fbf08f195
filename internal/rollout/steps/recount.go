package steps

import (
	"reflect"
	"time"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// OnlyRecounts reports whether new progress changes nothing of a decision but its counts
// of nodes, and the messages that quote them. No node waits for such a decision.
func OnlyRecounts(rollout *v1alpha1.DaemonRollout, before, after release.Progress, now time.Time) bool {
	decide := func(p release.Progress) Decision {
		d := Next(rollout, Observed{Now: now, Progress: p})
		dropCounts(&d.Status)
		return d
	}
	return withoutCounts(before) == withoutCounts(after) && reflect.DeepEqual(decide(before), decide(after))
}

// IsRecount reports whether two versions of a DaemonRollout differ in nothing but such
// counts and messages. Next reads neither, so it decides the same of both.
func IsRecount(before, after *v1alpha1.DaemonRollout) bool {
	before, after = before.DeepCopy(), after.DeepCopy()
	for _, rollout := range []*v1alpha1.DaemonRollout{before, after} {
		rollout.ResourceVersion, rollout.ManagedFields = "", nil
		dropCounts(&rollout.Status)
	}
	return reflect.DeepEqual(before, after)
}

func dropCounts(s *v1alpha1.DaemonRolloutStatus) {
	s.Nodes, s.Message = v1alpha1.NodeCounts{}, ""
	for i := range s.Conditions {
		s.Conditions[i].Message = ""
	}
}

// withoutCounts drops what changes with every node that a release reaches.
func withoutCounts(p release.Progress) release.Progress {
	p.Updated, p.Available, p.Outdated, p.Strays, p.Tolerable = 0, 0, 0, 0, 0
	return p
}

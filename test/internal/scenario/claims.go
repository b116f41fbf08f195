package scenario

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/baton-k8s/baton/internal/claim"
)

// History splits a DaemonSet's ControllerRevisions.
func (s *Scenario) History(name string) (claims, revisions []appsv1.ControllerRevision) {
	s.T.Helper()
	for _, object := range s.Revisions(name) {
		if claim.Is(&object) {
			claims = append(claims, object)
		} else {
			revisions = append(revisions, object)
		}
	}
	return claims, revisions
}

// WaitClaim waits for one claim that is not void, and none of the former ones.
func (s *Scenario) WaitClaim(name string, former ...appsv1.ControllerRevision) appsv1.ControllerRevision {
	s.T.Helper()
	var claims []appsv1.ControllerRevision
	s.Eventually("a claim on "+name, func() error {
		claims, _ = s.History(name)
		if len(claims) != 1 || claim.IsVoid(&claims[0]) ||
			slices.ContainsFunc(former, func(c appsv1.ControllerRevision) bool { return c.UID == claims[0].UID }) {
			return fmt.Errorf("the claims are %v", claims)
		}
		return nil
	})
	return claims[0]
}

// WaitNoClaim waits until a DaemonSet has no claim.
func (s *Scenario) WaitNoClaim(name string) {
	s.T.Helper()
	s.Eventually("no claim on "+name, func() error {
		if claims, _ := s.History(name); len(claims) > 0 {
			return fmt.Errorf("there is %s", claims[0].Name)
		}
		return nil
	})
}

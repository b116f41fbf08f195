package daemonpod

import "strings"

// ExceedsQuota is true for the refusal of a pod that a ResourceQuota has no room for.
// Only its words tell it from other refusals.
func ExceedsQuota(refusal error) bool { return strings.Contains(refusal.Error(), "exceeded quota") }

package snapshot

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestOnlyAddedFieldsAreNoLoss(t *testing.T) {
	withStatus := func(status map[string]any) *Snapshot {
		return &Snapshot{objects: []unstructured.Unstructured{{Object: map[string]any{"kind": "DaemonRollout", "status": status}}}}
	}
	stored := withStatus(map[string]any{"step": 2})
	for name, tc := range map[string]struct {
		read *Snapshot
		lost bool
	}{
		"an added field":   {withStatus(map[string]any{"step": 2, "action": "Revert"}), false},
		"a changed field":  {withStatus(map[string]any{"step": 1}), true},
		"a renamed field":  {withStatus(map[string]any{"stage": 2}), true},
		"a missing object": {&Snapshot{}, true},
	} {
		if diff := stored.LostIn(tc.read); (diff != "") != tc.lost {
			t.Errorf("%s: want a loss: %t, got %q", name, tc.lost, diff)
		}
	}
}

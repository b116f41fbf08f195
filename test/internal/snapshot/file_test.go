package snapshot

import (
	"path/filepath"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestEveryTimeKeepsItsDistanceFromTheSnapshot(t *testing.T) {
	withTimes := func(taken time.Time, created, reached, note string) *Snapshot {
		return &Snapshot{Namespace: "a", TakenAt: taken, objects: []unstructured.Unstructured{{Object: map[string]any{
			"kind":     "DaemonRollout",
			"metadata": map[string]any{"name": "agent", "generation": int64(2), "creationTimestamp": created},
			"status":   map[string]any{"reachedAt": reached, "message": "held until " + note},
		}}}}
	}
	taken := time.Date(2020, time.May, 5, 12, 0, 0, 0, time.UTC)
	path := filepath.Join(t.TempDir(), "a.jsonl")
	if err := withTimes(taken, "2020-05-05T11:59:00Z", "2020-05-05T11:59:59.250000Z", "2020-05-05T13:00:00Z").Write(path); err != nil {
		t.Fatal(err)
	}
	for name, tc := range map[string]struct {
		now  time.Time
		want *Snapshot
	}{
		"later":   {taken.AddDate(1, 0, 0), withTimes(taken, "2021-05-05T11:58:59Z", "2021-05-05T11:59:58.250000Z", "2021-05-05T12:59:59Z")},
		"earlier": {taken.AddDate(0, 0, -1), withTimes(taken, "2020-05-04T11:58:59Z", "2020-05-04T11:59:58.250000Z", "2020-05-04T12:59:59Z")},
	} {
		t.Run(name, func(t *testing.T) {
			got, err := Read(path, tc.now)
			if err != nil {
				t.Fatal(err)
			}
			if diff := cmp.Diff(tc.want.objects, got.objects); diff != "" {
				t.Errorf("objects (-want +got):\n%s", diff)
			}
		})
	}
}

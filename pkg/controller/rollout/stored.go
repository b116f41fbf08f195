package rollout

import (
	"fmt"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"

	"github.com/baton-k8s/baton/internal/release"
	"github.com/baton-k8s/baton/internal/rollout/steps"
	"github.com/baton-k8s/baton/internal/settings"
	"github.com/baton-k8s/baton/staging/apis/baton/v1alpha1"
)

// storedRollout is a DaemonRollout as the API server has it. An earlier CRD
// admitted values that the Go type cannot hold.
type storedRollout struct {
	*v1alpha1.DaemonRollout
	// unreadable is why the object cannot be decoded. DaemonRollout then holds only
	// its metadata and the summary of its status, and raw holds all of it.
	unreadable error
	raw        *unstructured.Unstructured
	// settings hold even if the rest is unreadable.
	settings settings.Stated
	// permits are by whether a Service may be pinned. The daemon controller asks for one
	// after every pod event, and has nothing to compare while it gets the same.
	permits map[bool]*release.Permit
}

// summaryFields are the fields of a status that tell people where it stands, and
// hold nothing that a release has to remember.
var summaryFields = []string{"observedGeneration", "phase", "message", "conditions"}

func decode(object *unstructured.Unstructured) *storedRollout {
	rollout := &v1alpha1.DaemonRollout{}
	err := convert(object.Object, rollout)
	if err == nil {
		stored := &storedRollout{DaemonRollout: rollout, settings: settings.StatedBy(rollout), permits: map[bool]*release.Permit{}}
		for _, pinned := range []bool{false, true} {
			stored.permits[pinned] = steps.PermitOf(rollout, pinned)
			stored.permits[pinned].Settings = stored.settings
		}
		return stored
	}

	rollout = &v1alpha1.DaemonRollout{}
	rollout.SetGroupVersionKind(object.GroupVersionKind())
	// The API server has decoded the metadata into the same type.
	_ = convert(object.Object["metadata"], &rollout.ObjectMeta)
	status, _ := object.Object["status"].(map[string]any)
	summary := map[string]any{}
	for _, field := range summaryFields {
		summary[field] = status[field]
	}
	if convert(summary, &rollout.Status) != nil {
		rollout.Status = v1alpha1.DaemonRolloutStatus{}
	}
	return &storedRollout{
		DaemonRollout: rollout, raw: object, settings: settings.StatedIn(object),
		unreadable: fmt.Errorf("the DaemonRollout cannot be read, so updates hold until that value is corrected: %w", err),
	}
}

// convert goes through JSON, because the unstructured converter lets a number
// that is too large wrap around.
func convert(from, into any) error {
	data, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(data, into)
}

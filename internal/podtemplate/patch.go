package podtemplate

import (
	"encoding/json"
	"fmt"

	utiljson "k8s.io/apimachinery/pkg/util/json"
)

const patchDirective = "$patch"

// Patch returns the data of a ControllerRevision: a strategic merge patch that
// sets a DaemonSet's template. The stock controller and kubectl compare these
// bytes, so it is built as they build it: from the server's own encoding, with
// sorted keys, and with numbers that have passed through float64.
// The caller must not change them.
func (t *Template) Patch() ([]byte, error) {
	t.patch.once.Do(func() { t.patch.data, t.patch.err = t.buildPatch() })
	return t.patch.data, t.patch.err
}

func (t *Template) buildPatch() ([]byte, error) {
	data, err := t.encoded()
	if err != nil {
		return nil, err
	}
	template := map[string]any{patchDirective: "replace"}
	if err := json.Unmarshal(data, &template); err != nil {
		return nil, fmt.Errorf("reading a pod template: %w", err)
	}
	return json.Marshal(map[string]map[string]any{"spec": {"template": template}})
}

// FromPatch reads the data of a ControllerRevision of any release.
func FromPatch(data []byte) (*Template, error) {
	var patch map[string]any
	if err := utiljson.Unmarshal(data, &patch); err != nil {
		return nil, fmt.Errorf("reading a revision's data: %w", err)
	}
	return within(patch)
}

package main

import (
	"context"
	_ "embed"
	"encoding/json"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
)

var (
	//go:embed testdata/probe/manager.go
	managerProbe []byte
	//go:embed testdata/probe/plugin.go
	pluginProbe []byte
)

// probePrograms asks the programs for their commands, flags and metrics. Help
// texts would not do, as they leave out what is hidden or deprecated, and nor
// would a scrape, which lacks metrics that have no series yet. So a build
// overlay adds a file to each, and leaves the checkout as it is.
func probePrograms(code *module, p promises) error {
	scratch, err := os.MkdirTemp("", "compat")
	if err != nil {
		return err
	}
	defer os.RemoveAll(scratch)

	const manager = "cmd/baton-controller-manager"
	added := map[string]string{}
	for folder, source := range map[string][]byte{manager: managerProbe, "pkg/cli": pluginProbe} {
		path := filepath.Join(scratch, filepath.Base(folder)+".go")
		if err := os.WriteFile(path, source, 0o600); err != nil {
			return err
		}
		added[filepath.Join(code.dir, folder, "zz_probe.go")] = path
	}
	overlay, err := json.Marshal(struct{ Replace map[string]string }{added})
	if err != nil {
		return err
	}
	overlayFile := filepath.Join(scratch, "overlay.json")
	if err := os.WriteFile(overlayFile, overlay, 0o600); err != nil {
		return err
	}

	var complaints strings.Builder
	cmd := exec.CommandContext(context.Background(), "go", "run", "-overlay", overlayFile, "./"+manager)
	cmd.Dir, cmd.Stderr = code.dir, &complaints
	answer, err := cmd.Output()
	if err != nil {
		return fmt.Errorf("probing the programs: %w; fit hack/compat/testdata/probe to the code:\n%s", err, &complaints)
	}
	p.addLines(string(answer))
	return nil
}

package programs

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"runtime/debug"
	"slices"
	"sync"
)

// Root returns the top folder of the checkout that holds the working directory.
func Root() (string, error) {
	dir, err := os.Getwd()
	if err != nil {
		return "", err
	}
	for {
		if _, err := os.Stat(filepath.Join(dir, "hack", "kubernetes", "go.mod")); err == nil {
			return dir, nil
		}
		if dir == filepath.Dir(dir) {
			return "", errors.New("the working directory is outside Baton's source: run this from a checkout")
		}
		dir = filepath.Dir(dir)
	}
}

var (
	builtMu sync.Mutex
	built   = map[string]bool{}
)

// Command builds cmd/<name> of the checkout, once per process, and returns its
// path. The command has the race detector if the caller has.
func Command(ctx context.Context, name string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	folder, args := "test", []string{"build", "-buildvcs=false"}
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		folder, args = "test-race", append(args, "-race")
	}
	path := filepath.Join(root, "_output", folder, name)

	builtMu.Lock()
	defer builtMu.Unlock()
	if !built[name] {
		err = exclusively(path, func() error { return run(ctx, root, "go", append(args, "-o", path, "./cmd/"+name)...) })
		built[name] = err == nil
	}
	return path, err
}

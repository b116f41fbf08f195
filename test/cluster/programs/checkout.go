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
	if info, ok := debug.ReadBuildInfo(); ok && slices.Contains(info.Settings, debug.BuildSetting{Key: "-race", Value: "true"}) {
		return buildCommand(ctx, name, "test-race", "-race")
	}
	return PlainCommand(ctx, name)
}

// PlainCommand is Command without the race detector, which makes a start ten times as costly.
func PlainCommand(ctx context.Context, name string) (string, error) {
	return buildCommand(ctx, name, "test")
}

func buildCommand(ctx context.Context, name, folder string, flags ...string) (string, error) {
	root, err := Root()
	if err != nil {
		return "", err
	}
	path := filepath.Join(root, "_output", folder, name)

	builtMu.Lock()
	defer builtMu.Unlock()
	if !built[path] {
		args := slices.Concat([]string{"build", "-buildvcs=false"}, flags, []string{"-o", path, "./cmd/" + name})
		err = exclusively(path, func() error { return run(ctx, root, "go", args...) })
		built[path] = err == nil
	}
	return path, err
}

// Package programs finds or makes the programs that tests run: the control
// plane, kubectl, Kubernetes' e2e specs and Baton's own commands.
//
// Third-party programs are cached outside the checkout, in $BATON_CACHE or else
// the folder "baton" of $XDG_CACHE_HOME or ~/.cache.
package programs

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
)

// Version is a release of Kubernetes.
type Version string

const (
	// Quickest is what the environment selects: the folder $BATON_KUBE_BIN, else
	// $BATON_KUBE_VERSION, else Packaged if micromamba is on PATH, else Pinned.
	Quickest Version = ""
	// Oldest is the oldest release that Baton supports. It comes as Packaged does.
	Oldest Version = "v1.30.3"
	// Packaged is installed from conda-forge in seconds. It needs micromamba.
	Packaged Version = "v1.34.3"
	// Pinned is built from the modules that hack/kubernetes requires.
	Pinned Version = "v1.37.2"

	etcdVersion = "v3.7.4"

	folderVariable  = "BATON_KUBE_BIN"
	versionVariable = "BATON_KUBE_VERSION"
)

var kubernetesCommands = []string{"kube-apiserver", "kube-scheduler", "kube-controller-manager", "kubectl"}

// Set holds the paths of a control plane's programs.
type Set struct {
	Etcd, APIServer, Scheduler, ControllerManager, Kubectl string
}

// Find returns the programs of a version, and installs them first if need be.
func Find(ctx context.Context, version Version) (Set, error) {
	dir, err := kubernetesFolder(ctx, version)
	if err != nil {
		return Set{}, err
	}
	etcd := filepath.Join(dir, "etcd")
	if !holds(dir, "etcd") {
		// conda-forge's etcd is too old for these API servers.
		etcd, err = pinnedProgram(ctx, "etcd-"+etcdVersion, "etcd", "1 CPU-minute", "./etcd", "build")
		if err != nil {
			return Set{}, err
		}
	}
	return Set{
		Etcd:              etcd,
		APIServer:         filepath.Join(dir, "kube-apiserver"),
		Scheduler:         filepath.Join(dir, "kube-scheduler"),
		ControllerManager: filepath.Join(dir, "kube-controller-manager"),
		Kubectl:           filepath.Join(dir, "kubectl"),
	}, nil
}

// E2E returns the test binary that holds Kubernetes' SIG Apps specs at Pinned.
func E2E(ctx context.Context) (string, error) {
	return pinnedProgram(ctx, "kubernetes-"+string(Pinned), "e2e.test", "10 CPU-minutes", "./e2e", "test", "-c")
}

func kubernetesFolder(ctx context.Context, version Version) (string, error) {
	if version == Quickest {
		if dir := os.Getenv(folderVariable); dir != "" {
			if !holds(dir, kubernetesCommands...) {
				return "", fmt.Errorf("%s=%s must hold the programs %s: add them, or unset the variable",
					folderVariable, dir, strings.Join(kubernetesCommands, ", "))
			}
			return filepath.Abs(dir)
		}
		version = versionFromEnvironment()
	}
	switch version {
	case Oldest, Packaged:
		return packagedKubernetes(ctx, version)
	case Pinned:
		return pinnedKubernetes(ctx)
	default:
		return "", fmt.Errorf("no source for Kubernetes %s: set %s to %s, %s or %s, or name a folder of programs in %s",
			version, versionVariable, Oldest, Packaged, Pinned, folderVariable)
	}
}

func versionFromEnvironment() Version {
	if typed := strings.TrimSpace(os.Getenv(versionVariable)); typed != "" {
		return Version("v" + strings.TrimPrefix(strings.ToLower(typed), "v"))
	}
	if _, err := exec.LookPath("micromamba"); err == nil {
		return Packaged
	}
	return Pinned
}

func packagedKubernetes(ctx context.Context, version Version) (string, error) {
	release := strings.TrimPrefix(string(version), "v")
	var inBin []string
	for _, name := range kubernetesCommands {
		inBin = append(inBin, filepath.Join("bin", name))
	}
	dir, err := cached("conda-kubernetes-"+release, inBin, func(dir string) error {
		fmt.Fprintf(os.Stderr, "Installing Kubernetes %s from conda-forge into %s.\n", version, dir)
		err := run(ctx, "", "micromamba", "create", "--yes", "--quiet", "--prefix", dir,
			"--override-channels", "--channel", "conda-forge", "kubernetes-server="+release, "kubernetes-client="+release)
		if err != nil {
			return fmt.Errorf("%w; %s=%s builds Kubernetes with Go instead", err, versionVariable, Pinned)
		}
		return nil
	})
	return filepath.Join(dir, "bin"), err
}

func pinnedKubernetes(ctx context.Context) (string, error) {
	const stamp = " -X k8s.io/component-base/version."
	minor := strings.Split(string(Pinned), ".")[1]
	flags := "-ldflags=-s -w" + stamp + "gitVersion=" + string(Pinned) + stamp + "gitMajor=1" + stamp + "gitMinor=" + minor
	return cached("kubernetes-"+string(Pinned), kubernetesCommands, func(dir string) error {
		fmt.Fprintf(os.Stderr, "Building Kubernetes %s into %s. This takes about 18 CPU-minutes, once.\n", Pinned, dir)
		for _, name := range kubernetesCommands {
			if err := buildPinned(ctx, filepath.Join(dir, name), "k8s.io/kubernetes/cmd/"+name, "build", flags); err != nil {
				return err
			}
		}
		return nil
	})
}

func pinnedProgram(ctx context.Context, folder, name, cost, pkg string, goArgs ...string) (string, error) {
	dir, err := cached(folder, []string{name}, func(dir string) error {
		fmt.Fprintf(os.Stderr, "Building %s into %s. This takes up to %s, once.\n", name, dir, cost)
		return buildPinned(ctx, filepath.Join(dir, name), pkg, goArgs...)
	})
	return filepath.Join(dir, name), err
}

// buildPinned links statically, as Kubernetes' releases do. It renames the result into
// place, so that an interrupted build never passes for a cached program.
func buildPinned(ctx context.Context, path, pkg string, goArgs ...string) error {
	root, err := Root()
	if err != nil {
		return err
	}
	partial := path + ".partial"
	command := slices.Concat([]string{"CGO_ENABLED=0", "go"}, goArgs, []string{"-buildvcs=false", "-o", partial, pkg})
	if err := run(ctx, filepath.Join(root, "hack", "kubernetes"), "env", command...); err != nil {
		return err
	}
	return os.Rename(partial, path)
}

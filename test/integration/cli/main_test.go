// Package cli tests the kubectl-baton program against a real control plane.
package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"

	"github.com/baton-k8s/baton/test/cluster"
	"github.com/baton-k8s/baton/test/cluster/programs"
	"github.com/baton-k8s/baton/test/internal/scenario"
)

const agent = scenario.Agent

var (
	// shared runs Baton beside the stock controller, so a test can choose either.
	shared *cluster.Cluster
	plugin string
)

func TestMain(m *testing.M) {
	cluster.Main(m, cluster.Options{Stock: true}, func(ctx context.Context, c *cluster.Cluster) (err error) {
		shared = c
		if plugin, err = programs.Command(ctx, "kubectl-baton"); err != nil {
			return err
		}
		if err := errors.Join(scenario.InstallClaimPolicy(ctx, c), scenario.InstallCRD(ctx, c)); err != nil {
			return err
		}
		// Nothing listens at the provider, so its measurements are inconclusive.
		port, err := c.FreePort()
		if err != nil {
			return err
		}
		_, err = c.StartBaton(ctx, cluster.BatonOptions{Flags: []string{
			"--manage=annotated", fmt.Sprintf("--analysis-provider=name=absent,url=http://127.0.0.1:%d", port),
		}})
		return err
	})
}

// scene is a scenario in which the plugin can be run.
type scene struct{ *scenario.Scenario }

// underBaton starts a parallel test on the shared cluster.
func underBaton(t *testing.T, nodes int) *scene {
	s := &scene{scenario.Parallel(t, shared, nodes)}
	s.RunBy = scenario.BatonBesideStock
	return s
}

// underBoth runs a test once for each controller.
func underBoth(t *testing.T, nodes int, test func(*scene)) {
	t.Parallel()
	t.Run("baton", func(t *testing.T) { test(underBaton(t, nodes)) })
	t.Run("stock", func(t *testing.T) {
		s := underBaton(t, nodes)
		s.RunBy = scenario.Stock
		test(s)
	})
}

// command is one run of the plugin. Its output goes to files, so that it can
// be read while the command runs.
type command struct {
	scene          *scene
	cmd            *exec.Cmd
	stdout, stderr string
	done           chan struct{}
}

func (s *scene) start(line string) *command {
	s.T.Helper()
	ctx, cancel := context.WithTimeout(s.T.Context(), 2*cluster.Patience)
	args := append([]string{"--kubeconfig=" + s.Kubeconfig, "--namespace=" + s.Namespace}, strings.Fields(line)...)
	dir := s.T.TempDir()
	c := &command{scene: s, cmd: exec.CommandContext(ctx, plugin, args...), done: make(chan struct{}),
		stdout: filepath.Join(dir, "stdout"), stderr: filepath.Join(dir, "stderr")}
	stdout, err := os.Create(c.stdout)
	s.Must(err)
	stderr, err := os.Create(c.stderr)
	s.Must(err)
	c.cmd.Stdout, c.cmd.Stderr = stdout, stderr
	s.Must(errors.Join(c.cmd.Start(), stdout.Close(), stderr.Close()))
	go func() {
		_ = c.cmd.Wait() // The exit code is read from ProcessState.
		close(c.done)
	}()
	s.T.Cleanup(func() {
		cancel()
		<-c.done
	})
	return c
}

func (c *command) read(path string) string {
	data, err := os.ReadFile(path)
	c.scene.Must(err)
	return string(data)
}

func (c *command) output() string { return c.read(c.stdout) + c.read(c.stderr) }

// says waits until the command, which must still run, has printed something.
func (c *command) says(want string) *command {
	c.scene.T.Helper()
	c.scene.Eventually(fmt.Sprintf("%q from %v", want, c.cmd.Args[3:]), func() error {
		select {
		case <-c.done:
			c.scene.T.Fatalf("%v ended before its time:\n%s", c.cmd.Args[3:], c.output())
		default:
		}
		return scenario.Contains(c.output(), want)
	})
	return c
}

// ends waits for the command, and checks its exit code and what it printed.
func (c *command) ends(code int, want ...string) *command {
	c.scene.T.Helper()
	<-c.done
	if got, err := c.cmd.ProcessState.ExitCode(), scenario.Contains(c.output(), want...); got != code || err != nil {
		c.scene.T.Fatalf("%v: exit code %d, want %d with %q:\n%s", c.cmd.Args[3:], got, code, want, c.output())
	}
	return c
}

func (c *command) decode(document any) {
	c.scene.T.Helper()
	c.scene.Must(json.Unmarshal([]byte(c.read(c.stdout)), document))
}

func (s *scene) statusSays(want string) error {
	return scenario.Contains(s.start("status agent").ends(0).output(), want)
}

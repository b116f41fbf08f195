package timerslack

import (
	"os/exec"
	"testing"
)

// The race detector needs cgo, so this takes a program of its own.
func TestEveryThreadOfAStaticProgramGetsTheSlack(t *testing.T) {
	t.Setenv("CGO_ENABLED", "0")
	output, err := exec.CommandContext(t.Context(), "go", "run", "./testdata/report").CombinedOutput()
	if err != nil || string(output) != "3ms" {
		t.Errorf("the threads report %q (%v), want 3ms", output, err)
	}
}

// Command compat checks that what the last release offered is still there.
//
//	compat check  CHECKOUT BASELINE   lists what CHECKOUT has lost, and fails if that is anything
//	compat record CHECKOUT BASELINE   writes the baseline of a release
//
// A baseline is two text files: the Go API as declarations, which apidiff
// compares, and all else as one promise to a line.
package main

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"

	"golang.org/x/tools/txtar"
)

const (
	apiFile      = "api.txtar"
	promisesFile = "promises.txt"
)

func main() {
	if err := run(os.Args[1:]); err != nil {
		fmt.Fprintln(os.Stderr, "compat:", err)
		os.Exit(1)
	}
}

func run(args []string) error {
	if len(args) != 3 || args[0] != "check" && args[0] != "record" {
		return fmt.Errorf("got %q, want check or record, a checkout and a baseline folder", args)
	}
	checkout, err := filepath.Abs(args[1])
	if err != nil {
		return err
	}
	if args[0] == "record" {
		return record(checkout, args[2])
	}
	breaks, err := check(checkout, args[2])
	if err != nil || len(breaks) == 0 {
		return err
	}
	return fmt.Errorf("these changes break users of the last release:\n  %s\nKeep the old form working beside the new one", strings.Join(breaks, "\n  "))
}

func record(checkout, baseline string) error {
	code, err := loadModule(checkout, nil)
	if err != nil {
		return err
	}
	api, err := declareAPI(code)
	if err != nil {
		return err
	}
	promises, err := promisesOf(code)
	if err != nil {
		return err
	}
	if err := os.MkdirAll(baseline, 0o755); err != nil {
		return err
	}
	if err := os.WriteFile(filepath.Join(baseline, apiFile), txtar.Format(api), 0o644); err != nil {
		return err
	}
	return os.WriteFile(filepath.Join(baseline, promisesFile), promises.format(), 0o644)
}

// check returns one line for each break.
func check(checkout, baseline string) ([]string, error) {
	api, err := readAPI(filepath.Join(baseline, apiFile))
	if err != nil {
		return nil, err
	}
	released, err := readPromises(filepath.Join(baseline, promisesFile))
	if err != nil {
		return nil, err
	}
	code, err := loadModule(checkout, api.dependencies())
	if err != nil {
		return nil, err
	}
	breaks, err := api.breaksIn(code)
	if err != nil {
		return nil, err
	}
	present, err := promisesOf(code)
	if err != nil {
		return nil, err
	}
	for _, promise := range released.missingFrom(present) {
		breaks = append(breaks, "gone: "+promise)
	}
	return breaks, nil
}

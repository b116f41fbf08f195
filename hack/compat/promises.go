package main

import (
	"fmt"
	"maps"
	"os"
	"slices"
	"strings"
)

// promises is a set of statements that users may rely on, such as that a command
// has a flag. Each is worded so that an addition leaves it true.
type promises map[string]bool

func (p promises) add(format string, args ...any) { p[fmt.Sprintf(format, args...)] = true }

// promisesOf reads from a checkout all that it promises but for its Go API.
func promisesOf(code *module) (promises, error) {
	p := promises{}
	for _, collect := range []func(*module, promises) error{probePrograms, collectOutputFields, collectExitCodes, collectChartValues, collectCRDFields} {
		if err := collect(code, p); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p promises) missingFrom(present promises) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(p)), func(promise string) bool { return present[promise] })
}

func (p promises) format() []byte {
	const header = "# What the last release promises besides its Go API. Written by `make compat-baseline`.\n"
	return []byte(header + strings.Join(slices.Sorted(maps.Keys(p)), "\n") + "\n")
}

func (p promises) addLines(text string) {
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); line != "" && !strings.HasPrefix(line, "#") {
			p[line] = true
		}
	}
}

func readPromises(path string) (promises, error) {
	text, err := os.ReadFile(path)
	if err != nil {
		return nil, err
	}
	p := promises{}
	if p.addLines(string(text)); len(p) == 0 {
		return nil, fmt.Errorf("%s holds no promise; restore it", path)
	}
	return p, nil
}

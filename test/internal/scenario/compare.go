package scenario

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

// Diff returns the difference of two values as an error, for a check that is waited on.
func Diff[T any](want, got T, options ...cmp.Option) error {
	if diff := cmp.Diff(want, got, options...); diff != "" {
		return fmt.Errorf("(-want +got):\n%s", diff)
	}
	return nil
}

// Expect fails the test, and lets it go on, if two values differ.
func Expect[T any](t testing.TB, what string, want, got T, options ...cmp.Option) {
	t.Helper()
	if err := Diff(want, got, options...); err != nil {
		t.Errorf("%s %v", what, err)
	}
}

// Contains returns an error unless a text has each of the parts.
func Contains(text string, parts ...string) error {
	for _, part := range parts {
		if !strings.Contains(text, part) {
			return fmt.Errorf("%q is missing from:\n%s", part, text)
		}
	}
	return nil
}

// WaitAtLeast waits until a count has reached a number.
func (s *Scenario) WaitAtLeast(what string, want int, count func() int) {
	s.T.Helper()
	s.Eventually(fmt.Sprintf("%d %s", want, what), func() error {
		if got := count(); got < want {
			return fmt.Errorf("there were %d", got)
		}
		return nil
	})
}

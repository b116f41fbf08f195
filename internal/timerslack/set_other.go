//go:build !linux

package timerslack

import (
	"errors"
	"time"
)

// Set needs Linux.
func Set(time.Duration) error { return errors.ErrUnsupported }

package timerslack

import (
	"os"
	"syscall"
	"time"
)

// Set applies to the Go runtime's own threads too, and to all later ones. In a program
// that is linked with cgo it changes nothing, and returns errors.ErrUnsupported.
func Set(slack time.Duration) error {
	if _, _, errno := syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_SET_TIMERSLACK, uintptr(slack.Nanoseconds()), 0); errno != 0 {
		return os.NewSyscallError("prctl", errno)
	}
	return nil
}

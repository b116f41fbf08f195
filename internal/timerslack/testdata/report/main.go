// Command report sets a slack of 3 ms, and prints what its threads have after that.
package main

import (
	"fmt"
	"log"
	"runtime"
	"syscall"
	"time"

	"github.com/baton-k8s/baton/internal/timerslack"
)

func main() {
	if err := timerslack.Set(3 * time.Millisecond); err != nil {
		log.Fatal(err)
	}
	for range 8 {
		started := make(chan struct{})
		go func() {
			runtime.LockOSThread()
			close(started)
			select {}
		}()
		<-started
	}
	// This ends the program if two threads give different answers.
	slack, _, _ := syscall.AllThreadsSyscall(syscall.SYS_PRCTL, syscall.PR_GET_TIMERSLACK, 0, 0)
	fmt.Print(time.Duration(slack))
}

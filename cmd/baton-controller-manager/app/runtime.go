package app

import (
	"os"
	"runtime"
	"time"

	"k8s.io/klog/v2"

	"github.com/baton-k8s/baton/internal/timerslack"
)

// timerSlack is half of the manager's shortest timer, which is the pause between two batches of events.
const timerSlack = 4 * time.Millisecond

// avoidWakeUps leaves the last word to $GOMAXPROCS. The work is short steps that goroutines
// hand to each other, and with more cores each hand-over wakes a thread. During those steps
// the runtime's monitor wakes every 20 µs, unless the kernel may let it sleep longer.
func avoidWakeUps(logger klog.Logger) {
	if os.Getenv("GOMAXPROCS") != "" {
		return
	}
	runtime.GOMAXPROCS(1)
	if err := timerslack.Set(timerSlack); err != nil {
		logger.V(4).Info("Running without timer slack, which costs a little CPU", "err", err)
	}
}

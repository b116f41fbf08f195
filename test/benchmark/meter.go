package main

import (
	"errors"
	"fmt"
	"strconv"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/baton-k8s/baton/test/cluster"
)

const (
	mebibyte = 1 << 20
	// sampleInterval is short beside the seconds that Go keeps freed memory for.
	sampleInterval = 100 * time.Millisecond
	// calm is how long a controller gets to finish what a phase has left it to do.
	calm = 2 * time.Second
)

// controller is one of the two programs under test.
type controller string

const (
	stock controller = "stock"
	baton controller = "Baton"
)

// meter follows a controller's process.
type meter struct {
	process *cluster.Process
	proc    procfs.Proc
	peak    atomic.Uint64
}

// start runs a controller with a rate limit, in requests a second.
func (w *world) start(c controller, limit int, flags ...string) *meter {
	flags = append([]string{"--kube-api-qps=" + strconv.Itoa(limit), "--kube-api-burst=" + strconv.Itoa(limit), "--v=0"}, flags...)
	m := &meter{}
	w.step(func() (err error) {
		if c == stock {
			// Like Baton, and unlike the administrator, it then passes RBAC and waits its turn at the API server.
			m.process, err = w.cluster.StartStock(append(flags, "--use-service-account-credentials")...)
		} else {
			m.process, err = w.cluster.StartBaton(w.ctx, cluster.BatonOptions{Flags: flags})
		}
		if err != nil {
			return err
		}
		if m.proc, err = procfs.NewProc(m.process.PID()); err == nil {
			go m.sample()
		}
		return err
	})
	return m
}

// sample ends with the process. The kernel's own high-water mark would include
// the pages of the executable, which favours the smaller one.
func (m *meter) sample() {
	for range time.Tick(sampleInterval) {
		status, err := m.proc.NewStatus()
		if err != nil {
			return
		}
		m.peak.Store(max(m.peak.Load(), status.RssAnon))
	}
}

// memory is the peak of the anonymous resident set so far, in MiB.
func (m *meter) memory() float64 { return float64(m.peak.Load()) / mebibyte }

func (w *world) stop(m *meter) {
	w.step(func() error {
		m.process.Kill()
		return nil
	})
}

// cost returns the seconds of CPU that a controller spends on work and its
// aftermath, and the seconds that work took.
func (w *world) cost(m *meter, work func()) (cpu, wall float64) {
	before, began := w.cpu(m), time.Now()
	work()
	wall = time.Since(began).Seconds()
	w.pause(calm)
	return w.cpu(m) - before, wall
}

// cpu reads the process's CPU clock. /proc counts in hundredths of a second,
// which is too coarse for Baton's joins.
func (w *world) cpu(m *meter) float64 {
	var spent unix.Timespec
	w.step(func() error {
		const schedulerClock = 2 // See clock_getcpuclockid(3).
		if err := unix.ClockGettime(int32(^m.proc.PID<<3|schedulerClock), &spent); err != nil {
			return fmt.Errorf("reading the controller's CPU time: %w", err)
		}
		return nil
	})
	return time.Duration(spent.Nano()).Seconds()
}

// othersCPU is the machine's busy seconds, less those of this process and of its
// children that have ended.
func othersCPU() (float64, error) {
	fs, err := procfs.NewDefaultFS()
	if err != nil {
		return 0, fmt.Errorf("the benchmark needs Linux: %w", err)
	}
	stat, err := fs.Stat()
	busy := stat.CPUTotal.User + stat.CPUTotal.Nice + stat.CPUTotal.System + stat.CPUTotal.IRQ + stat.CPUTotal.SoftIRQ
	for _, who := range []int{syscall.RUSAGE_SELF, syscall.RUSAGE_CHILDREN} {
		var usage syscall.Rusage
		err = errors.Join(err, syscall.Getrusage(who, &usage))
		busy -= time.Duration(usage.Utime.Nano() + usage.Stime.Nano()).Seconds()
	}
	return busy, err
}

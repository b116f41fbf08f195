// Package timerslack lets the kernel end the sleeps of this process late, and so with fewer wake-ups.
package timerslack

//go:build unix

package perf

import (
	"syscall"
	"time"
)

// cpuTime is the processor time that this process has used, or 0 if unknown.
func cpuTime() time.Duration {
	var usage syscall.Rusage
	if syscall.Getrusage(syscall.RUSAGE_SELF, &usage) != nil {
		return 0
	}
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

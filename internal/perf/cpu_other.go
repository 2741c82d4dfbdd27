//go:build !unix

package perf

import "time"

// cpuTime is unknown on this platform.
func cpuTime() time.Duration { return 0 }

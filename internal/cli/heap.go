package cli

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitHeap has the garbage collector work harder, rather than grow, as a
// container's limit draws near. A program that embeds the broker decides that itself.
func limitHeap() {
	if limit, err := memlimit.FromCgroup(); err == nil && limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(int64(limit / 10 * 8))
	}
}

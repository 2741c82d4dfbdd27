package cli

import (
	"os"
	"runtime/debug"

	"github.com/KimMachineGun/automemlimit/memlimit"
)

// limitHeap has the garbage collector work harder, rather than grow, as the limit
// draws near: the one given, or else a container's. A program that embeds the
// broker decides that itself.
func limitHeap(limit int64) {
	if container, err := memlimit.FromCgroup(); limit == 0 && err == nil {
		limit = int64(container)
	}
	if limit > 0 && os.Getenv("GOMEMLIMIT") == "" {
		debug.SetMemoryLimit(limit / 10 * 8)
	}
}

package perf

import (
	"fmt"
	"os"
	"strings"
)

// Memory is a broker's anonymous resident memory, in bytes.
type Memory struct {
	Before int64 `json:"before"` // With one idle connection.
	Loaded int64 `json:"loaded"` // At the end of the hold, or of the measured time.
}

// ResidentMemory returns the anonymous resident memory of a process, in bytes.
// That leaves out the page cache and mapped files. It works on Linux only.
func ResidentMemory(pid int) (int64, error) {
	status, err := os.ReadFile(fmt.Sprintf("/proc/%d/status", pid))
	if err != nil {
		return 0, fmt.Errorf("read the memory of process %d, which must run on this machine under Linux: %w", pid, err)
	}
	var kib int64
	_, rest, _ := strings.Cut(string(status), "RssAnon:")
	if _, err := fmt.Sscan(rest, &kib); err != nil {
		return 0, fmt.Errorf("process %d reports no RssAnon", pid)
	}
	return kib << 10, nil
}

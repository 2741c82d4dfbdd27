package clock

import (
	"os"
	"strings"
	"sync"
	"time"

	"golang.org/x/sys/unix"
)

var bootID = sync.OnceValue(func() string {
	id, _ := os.ReadFile("/proc/sys/kernel/random/boot_id") // without it, the wall clock must do
	return strings.TrimSpace(string(id))
})

// System reads this machine's clocks.
func System() Machine {
	boot := bootID()
	var uptime unix.Timespec
	if unix.ClockGettime(unix.CLOCK_BOOTTIME, &uptime) != nil {
		boot = ""
	}
	return Machine{Wall: time.Now().UnixNano(), Boot: boot, Uptime: time.Duration(uptime.Nano())}
}

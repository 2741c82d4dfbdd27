//go:build !linux

package clock

import "time"

// System reads this machine's clock.
func System() Machine { return Machine{Wall: time.Now().UnixNano()} }

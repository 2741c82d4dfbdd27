// Package clock keeps a node's time, by which everything in it comes due.
//
// The node's time is Unix time when its data directory is made, and from then on
// it only counts the time that passes, running or stopped. Setting the machine's
// clock does not move it, and it never runs back. So stored deadlines mean the
// same in every run. It is turned into the machine's time only to be shown.
package clock

import (
	"sync/atomic"
	"time"
)

const (
	// tolerance is how far the machine's clock may move before it counts as set.
	tolerance = time.Second
	// longestStop is the longest that a node is believed to have been stopped. Past
	// it, one of the two dates is taken to be wrong.
	longestStop = 10 * 365 * 24 * time.Hour
)

// Machine is what a machine's clocks say at one moment.
type Machine struct {
	// Wall is in Unix nanoseconds.
	Wall int64
	// Boot names the machine's present boot, and Uptime counts from that. Nobody
	// can set it. Boot is empty where the system does not tell.
	Boot   string
	Uptime time.Duration
}

// Reading ties a node's time to a machine's. With one from an earlier run, a
// node can tell how long ago that was.
type Reading struct {
	Node int64
	Machine
}

// Clock is a node's time. Its methods may be called concurrently.
type Clock struct {
	machine func() Machine
	epoch   time.Time    // only its monotonic part is used
	base    atomic.Int64 // the node's time at epoch
	skew    atomic.Int64 // how far the machine's clock is ahead, in whole seconds
}

// Resume returns a clock that goes on from the reading, or from the machine's time
// if that is zero. If believed is false, the machine's clock is before the reading
// or absurdly far past it, and no time is taken to have passed.
func Resume(machine func() Machine, last Reading) (c *Clock, believed bool) {
	c = &Clock{machine: machine, epoch: time.Now()}
	now := c.read()
	passed := time.Duration(now.Wall - last.Wall)
	switch {
	case last == Reading{}:
		believed = true
	case now.Boot != "" && now.Boot == last.Boot && now.Uptime >= last.Uptime:
		passed, believed = now.Uptime-last.Uptime, true
	case passed >= 0 && passed <= longestStop:
		believed = true
	default:
		passed = 0
	}
	c.base.Store(last.Node + int64(passed) - now.Node)
	c.Read()
	return c, believed
}

// Now is the node's time in nanoseconds.
func (c *Clock) Now() int64 { return c.base.Load() + int64(time.Since(c.epoch)) }

// Reach moves the node's time forward to at, if it is not there yet. Only one
// goroutine may call it at a time.
func (c *Clock) Reach(at int64) { c.base.Add(max(at-c.Now(), 0)) }

// Wall returns what the machine's clock, as it was set at the last Read, says at
// a time of the node's.
func (c *Clock) Wall(at int64) time.Time { return time.Unix(0, at+c.skew.Load()) }

// Read returns the present reading.
func (c *Clock) Read() Reading {
	r := c.read()
	if (r.Skew() - time.Duration(c.skew.Load())).Abs() >= tolerance {
		c.skew.Store(int64(r.Skew().Round(time.Second)))
	}
	return r
}

// read tries again if it was interrupted, since the error would stay in the node's time.
func (c *Clock) read() Reading {
	for tries := 1; ; tries++ {
		before, m := c.Now(), c.machine()
		if took := c.Now() - before; took < int64(tries)*int64(100*time.Microsecond) {
			return Reading{before + took/2, m}
		}
	}
}

// Skew is how far the machine's clock is ahead of the node's time.
func (r Reading) Skew() time.Duration { return time.Duration(r.Wall - r.Node) }

// Supersedes reports that the machine has been booted, set or suspended since an
// older reading, which would mislead the next start.
func (r Reading) Supersedes(older Reading) bool {
	asleep := r.Uptime - older.Uptime - time.Duration(r.Node-older.Node)
	return r.Boot != older.Boot || (r.Skew()-older.Skew()).Abs() >= tolerance || r.Boot != "" && asleep.Abs() >= tolerance
}

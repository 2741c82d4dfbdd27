package amqp

import (
	"runtime"
	"sync/atomic"
	"time"
)

const (
	// pollTime is about what it costs to put a core to sleep and wake it again, twice.
	pollTime = 60 * time.Microsecond
	// longestRest is the most chances that polling passes up after it has failed.
	longestRest = 4096
)

// poller lets one reader at a time keep looking for its client's next request for
// a moment, rather than sleep. In a conversation of one request at a time, waking
// the core takes longer than all the rest. Polling that finds nothing is tried ever
// more seldom, so slow, distant and idle clients cost no CPU.
var poller struct {
	busy       atomic.Bool
	rest, wait atomic.Int32
}

var canPoll = runtime.GOMAXPROCS(0) > 1

// poll calls ready until it reports true, or for as long as that is worth it. It does
// not yield: that has the kernel keep a local client on this core, while another idles.
func poll(ready func() bool) bool {
	p := &poller
	if !canPoll || p.wait.Load() > 0 && p.wait.Add(-1) >= 0 || !p.busy.CompareAndSwap(false, true) {
		return false
	}
	defer p.busy.Store(false)
	for began := time.Now(); time.Since(began) < pollTime; {
		if ready() {
			p.rest.Store(p.rest.Load() / 2)
			return true
		}
	}
	p.wait.Store(p.rest.Load())
	p.rest.Store(min(2*p.rest.Load()+1, longestRest))
	return false
}

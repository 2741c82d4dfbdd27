package brokertest

import (
	"fmt"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/clock"
)

// Machine is a computer whose clock a test can set. Left alone, it keeps real time.
// Its Read is for broker.Options.
type Machine struct {
	mu            sync.Mutex
	boots         int
	wrong, passed time.Duration
}

var switchedOn = time.Now()

// Read returns what its clocks say.
func (m *Machine) Read() clock.Machine {
	m.mu.Lock()
	defer m.mu.Unlock()
	elapsed := time.Since(switchedOn) + m.passed
	return clock.Machine{Wall: switchedOn.Add(elapsed + m.wrong).UnixNano(), Boot: fmt.Sprint(m.boots), Uptime: elapsed}
}

// SetError sets the wall clock to be that far ahead of the right time.
func (m *Machine) SetError(d time.Duration) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.wrong = d
}

// Reboot makes its uptime meaningless to those who knew it before.
func (m *Machine) Reboot() {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.boots++
}

// Pass lets time pass in no time, also for the nodes that are running.
func (m *Machine) Pass(d time.Duration, running ...*Node) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.passed += d
	for _, n := range running {
		n.Core.Store().Reach(n.Core.Now() + int64(d))
	}
}

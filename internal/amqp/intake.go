package amqp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// freeIntake is what any connection may hold without waiting its turn.
	freeIntake = 64 << 10
	// stallPatience is how long a connection may hold memory that others wait for
	// while it sends next to nothing.
	stallPatience = 3 * time.Second
	intakePoll    = 5 * time.Millisecond
)

// intake bounds the memory of messages that have begun to arrive. They can be
// neither paged out nor held back at the gate, since only finishing them frees it.
//
// Past the bound, connections wait, and one at a time goes over it to finish. One
// that has stalled while others wait is closed.
type intake struct {
	limit int64
	total atomic.Int64

	mu        sync.Mutex
	overdrawn *conn
	swept     time.Time
}

// holding is a connection's share of the intake.
type holding struct {
	bytes atomic.Int64
	// Guarded by the intake's mutex: what it had received at a sweep, and when.
	seen   int64
	seenAt time.Time
}

// reserve waits until the connection may hold n more bytes.
func (c *conn) reserve(n int) error {
	in := &c.server.intake
	held, total := c.holding.bytes.Add(int64(n)), in.total.Add(int64(n))
	if total <= in.limit || held <= freeIntake {
		return nil
	}
	if most := in.limit + 2*c.server.MaxMessageSize + frameMax; held > most {
		return wire.Errorf(wire.ResourceError, "its unfinished messages take more than %d bytes, which is all that the memory-budget allows", most)
	}
	if in.overdraw(c) {
		return nil
	}
	if c.turn != nil {
		c.commit()
		c.turn.work.Flush()
	}
	c.paused.Store(true)
	defer c.paused.Store(false)
	in.total.Add(-int64(n))
	defer in.total.Add(int64(n))
	for in.total.Load()+int64(n) > in.limit && !in.overdraw(c) {
		c.server.sweepStalled()
		select {
		case <-time.After(intakePoll):
		case <-c.aborted:
			return c.abortCause()
		}
	}
	return nil
}

func (in *intake) overdraw(c *conn) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.overdrawn == nil || in.overdrawn.holding.bytes.Load() <= freeIntake {
		in.overdrawn = c
	}
	return in.overdrawn == c
}

func (c *conn) unreserve(n int) {
	if n > 0 {
		c.holding.bytes.Add(-int64(n))
		c.server.intake.total.Add(-int64(n))
	}
}

var errStalled = wire.Errorf(wire.ResourceError, "it has stopped in the middle of a message, and others need the memory-budget")

func (s *Server) sweepStalled() {
	in, now := &s.intake, time.Now()
	in.mu.Lock()
	defer in.mu.Unlock()
	if now.Sub(in.swept) < stallPatience/8 {
		return
	}
	in.swept = now
	for _, c := range s.open() {
		switch h, received := &c.holding, c.received.Load(); {
		case h.seenAt.IsZero() || received-h.seen > freeIntake || c.paused.Load() || h.bytes.Load() <= freeIntake:
			h.seen, h.seenAt = received, now
		case now.Sub(h.seenAt) > stallPatience:
			c.abort(errStalled)
		}
	}
}

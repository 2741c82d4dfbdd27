package amqp

import (
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// freeIntake is what any connection may hold without waiting its turn.
	freeIntake = 64 << 10
	// stallPatience is how long a connection may hold what others need while it
	// sends next to nothing.
	stallPatience = 3 * time.Second
	intakePoll    = 5 * time.Millisecond
	// idleSpool is how much of the disk unfinished bodies may take before it is
	// taken back from those that have stalled.
	idleSpool = 1 << 30
)

// intake bounds the memory of messages and frames that have begun to arrive. They
// can be neither paged out nor held back at the gate, since only finishing them
// frees it.
//
// Past the bound, a body goes on arriving into the spool, and is read back once it
// is whole. So no client waits for another, however many have stalled. What cannot
// be spooled does wait, and one connection at a time goes over the bound to finish.
// A connection that has stalled on what others need is closed.
type intake struct {
	limit          int64
	total, spooled atomic.Int64
	// loading is held by the connection that is reading a large body back.
	loading chan struct{}

	mu        sync.Mutex
	overdrawn *conn
	wantedAt  time.Time   // when memory was last lacking
	sweeper   *time.Timer // nil unless it is running
}

// holding is a connection's share of the intake.
type holding struct {
	bytes, spooled atomic.Int64
	frame          int // the part of bytes for a frame in the input; owned by the reader
	// Guarded by the intake's mutex: what it had received at a sweep, and when.
	seen   int64
	seenAt time.Time
}

// hold counts n more bytes, and reports whether they are within the bound.
func (c *conn) hold(n int) (within bool) {
	in := &c.server.intake
	c.holding.bytes.Add(int64(n))
	if within = in.total.Add(int64(n)) <= in.limit; !within {
		c.server.lackMemory()
	}
	return within
}

func (c *conn) unreserve(n int) {
	if n > 0 {
		c.holding.bytes.Add(-int64(n))
		c.server.intake.total.Add(-int64(n))
	}
}

// tryReserve reports whether the connection may hold n more bytes of a body. Half
// as much again is set by for those that hold little.
func (c *conn) tryReserve(n int) bool {
	in := &c.server.intake
	if c.hold(n) || c.holding.bytes.Load() <= freeIntake && in.total.Load() <= in.limit/2*3 {
		return true
	}
	c.unreserve(n)
	return false
}

// reserve waits until the connection may hold n more bytes. They are counted even
// if it fails.
func (c *conn) reserve(n int) error {
	in := &c.server.intake
	if c.hold(n) || c.holding.bytes.Load() <= freeIntake {
		return nil
	}
	if most := in.limit + 2*c.server.MaxMessageSize + frameMax; c.holding.bytes.Load() > most {
		return wire.Errorf(wire.ResourceError, "its unfinished messages take more than %d bytes, which is all that the memory-budget allows", most)
	}
	if in.overdraw(c) {
		return nil
	}
	defer c.pause()()
	in.total.Add(-int64(n))
	defer in.total.Add(int64(n))
	for in.total.Load()+int64(n) > in.limit && !in.overdraw(c) {
		c.server.lackMemory()
		select {
		case <-time.After(intakePoll):
		case <-c.aborted:
			return c.abortCause()
		}
	}
	return nil
}

// holdFrame counts the frame whose rest the input waits for. One that is no larger
// than a small message never has to wait.
func (c *conn) holdFrame() error {
	h, need := &c.holding, c.in.need
	if need <= smallestRead {
		need = 0
	}
	if need == h.frame {
		return nil
	}
	c.unreserve(h.frame)
	if h.frame = need; need > message.LargeBody+wire.FrameOverhead {
		return c.reserve(need)
	} else if need > 0 {
		c.hold(need)
	}
	return nil
}

// pause prepares the reader to wait for the node: what the turn has gathered is
// committed and sent on, and the client's silence is not held against it.
func (c *conn) pause() (resume func()) {
	if c.turn != nil && c.turn.publisher != nil {
		c.commit()
		c.turn.work.Flush()
		c.turn.publisher.Batch.Items = nil // the old ones would keep their bodies alive
	}
	c.paused.Store(true)
	return func() { c.paused.Store(false) }
}

func (in *intake) overdraw(c *conn) bool {
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.overdrawn == nil || in.overdrawn.holding.bytes.Load() <= freeIntake {
		in.overdrawn = c
	}
	return in.overdrawn == c
}

func (c *conn) countSpooled(n int64) {
	c.holding.spooled.Add(n)
	c.server.intake.spooled.Add(n)
}

var errStalled = wire.Errorf(wire.ResourceError, "it has stopped in the middle of a message, and others need the memory-budget or the disk")

// lackMemory has stalled connections looked for, until the lack is over and the
// spool is empty.
func (s *Server) lackMemory() {
	in := &s.intake
	in.mu.Lock()
	defer in.mu.Unlock()
	if in.wantedAt = time.Now(); in.sweeper == nil {
		in.sweeper = time.AfterFunc(0, s.sweepStalled)
	}
}

func (s *Server) sweepStalled() {
	in, conns := &s.intake, s.open()
	spooled := in.spooled.Load()
	over, lacksDisk := in.total.Load() > in.limit, spooled > idleSpool || spooled > 0 && !s.Broker.Spool().HasRoom()
	in.mu.Lock()
	defer in.mu.Unlock()
	now := time.Now()
	lacksMemory := over || now.Sub(in.wantedAt) < 2*stallPatience
	for _, c := range conns {
		h, received := &c.holding, c.received.Load()
		inMemory, onDisk := h.bytes.Load(), h.spooled.Load()
		inTheWay := lacksMemory && inMemory > freeIntake || over && inMemory > smallestRead || lacksDisk && onDisk > 0
		switch progress := min((inMemory+onDisk)/16, freeIntake); {
		case !inTheWay || c.paused.Load():
			h.seenAt = time.Time{}
		case h.seenAt.IsZero() || received-h.seen > progress:
			h.seen, h.seenAt = received, now
		case now.Sub(h.seenAt) > stallPatience:
			c.abort(errStalled)
		}
	}
	if len(conns) > 0 && (lacksMemory || spooled > 0) {
		in.sweeper.Reset(stallPatience / 8)
	} else {
		in.sweeper = nil
	}
}

package amqp

import (
	"runtime"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// A connection takes deliveries while less than this awaits its socket, so a
	// consumer that stops reading pins little.
	outputCredit       = 512 << 10
	frugalOutputCredit = 32 << 10
	// The reader stops while more than this in replies awaits the socket.
	replyBacklog       = 16 << 20
	frugalReplyBacklog = 256 << 10
	// With cores to spare, a write this large is worth a goroutine of its own.
	parallelWrite = 64 << 10
)

var spareCores = runtime.GOMAXPROCS(0) > 2

// output is the sending side of a connection, guarded by its mutex.
type output struct {
	out      outbox // being filled
	sending  outbox // belongs to whoever set writing
	inFlight int    // the size that sending had
	replies  int    // bytes of out that are not deliveries
	dirty    bool   // some Work is going to call Flush
	writing  bool
	broken   bool          // nothing more can be sent
	progress chan struct{} // closed when the writer moves on; nil if nobody waits
	wait     wait
}

func (c *conn) outputCredit() int {
	if c.pool.Ample() {
		return outputCredit
	}
	return frugalOutputCredit
}

// writeMethod adds a method frame to o. The caller holds mu.
func (c *conn) writeMethod(o *outbox, channel uint16, m wire.Method) {
	o.reserve(c.pool, methodRoom)
	before := len(o.buf)
	o.buf = wire.AppendMethod(o.buf, channel, m)
	c.replies += len(o.buf) - before
}

// wake has the connection flushed when w is. The caller holds mu.
func (c *conn) wake(w *queue.Work) {
	if !c.dirty {
		c.dirty = true
		w.Wake(c)
	}
}

// send queues a method on channel 0, from the reader.
func (c *conn) send(m wire.Method) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeMethod(&c.out, 0, m)
	c.wake(c.turn.work)
}

func (c *conn) sendNow(m wire.Method) {
	c.send(m)
	c.Flush(true)
}

// Flush implements queue.Outlet.
func (c *conn) Flush(inline bool) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.dirty = false
	if c.writing || c.broken {
		if c.wait.active {
			c.relieve()
		}
		return
	}
	if size := c.out.size(); inline && size > 0 && (!spareCores || size < parallelWrite) {
		c.writing = true
		c.takeOutput()
		c.mu.Unlock()
		n := c.socket.tryWrite()
		c.countSent(n)
		c.sending.consume(n)
		c.mu.Lock()
		if c.sending.size() == 0 {
			c.doneSending()
		}
	}
	if c.writing = c.inFlight > 0 || c.out.size() > 0 || c.runnable.len() > 0 && !c.closing; c.writing {
		go c.write()
	} else {
		c.announce()
	}
}

// takeOutput moves out to sending, which is empty.
func (c *conn) takeOutput() {
	c.out, c.sending = c.sending, c.out
	c.inFlight, c.replies = c.sending.size(), 0
	c.sending.cut()
	c.out.chunk = min(c.inFlight+methodRoom, largestChunk)
	c.announce()
}

func (c *conn) doneSending() {
	c.sending.reset()
	c.inFlight = 0
}

// write is the writer. It sends, lets the consumers that waited for the socket
// fill the outbox again, and ends when that leaves nothing to send.
func (c *conn) write() {
	w := c.broker.Work()
	defer w.Finish()
	for {
		err := c.transmit()
		c.mu.Lock()
		c.doneSending()
		if err != nil {
			c.broken = true
			c.abortLocked(err)
		}
		c.mu.Unlock()
		c.resume(w)
		w.Flush()

		c.mu.Lock()
		if c.broken || c.out.size() == 0 && (c.runnable.len() == 0 || c.closing) {
			c.writing = false
			c.announce()
			c.mu.Unlock()
			return
		}
		c.takeOutput()
		c.mu.Unlock()
	}
}

func (c *conn) announce() {
	if c.progress != nil {
		close(c.progress)
		c.progress = nil
	}
}

// awaitProgress releases mu until the writer moves on, or cancel is closed.
func (c *conn) awaitProgress(cancel <-chan struct{}) {
	if c.progress == nil {
		c.progress = make(chan struct{})
	}
	progress := c.progress
	c.mu.Unlock()
	defer c.mu.Lock()
	select {
	case <-progress:
	case <-cancel:
	}
}

// awaitOutput stops the reader while the client asks for more than it reads.
// No turn's work may be waiting to be flushed.
func (c *conn) awaitOutput() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.backlogged() && c.writing && c.cause == nil {
		if c.turn == nil {
			c.in.shrink()
		}
		c.paused.Store(true)
		c.awaitProgress(c.aborted)
		c.paused.Store(false)
	}
	return c.cause
}

// paceReplies is awaitOutput for the middle of a turn, after a reply that can be
// far larger than its request.
func (c *conn) paceReplies() error {
	c.mu.Lock()
	backlogged := c.backlogged()
	c.mu.Unlock()
	if !backlogged {
		return nil
	}
	defer c.pause()()
	return c.awaitOutput()
}

func (c *conn) backlogged() bool {
	return c.replies > replyBacklog || c.replies > frugalReplyBacklog && !c.pool.Ample()
}

func (c *conn) awaitWriter() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for c.writing {
		c.awaitProgress(nil)
	}
}

// discardOutput gives back what will never be sent. The socket is closed.
func (c *conn) discardOutput() {
	c.mu.Lock()
	c.broken = true
	c.timer.Stop()
	c.mu.Unlock()
	c.awaitWriter()
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, ch := range c.awaiting {
		for _, d := range ch.deferred.all() {
			if d.frames != nil {
				d.frames.reset()
			}
		}
	}
	c.awaiting = nil
	c.out.reset()
}

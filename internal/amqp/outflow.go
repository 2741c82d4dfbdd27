package amqp

import (
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/wire"
)

// piece is how much of spooled output is in memory at a time.
const piece = recordSize

// outflow bounds the memory that output pins while it waits for full sockets.
// Credit cannot: a message goes whole into an outbox, however large it is.
//
// Past the bound, such output moves to the spool and is sent from there. So a
// client that stops reading costs a piece of memory, and is never cut off.
type outflow struct {
	limit int64
	total atomic.Int64
}

// wait is a connection's output while its socket is full. It is guarded by the
// connection's mutex.
type wait struct {
	active           bool
	sending, counted int           // bytes pinned by sending; and with those of out
	parcels          fifo[*parcel] // they leave after sending, and before out
}

// parcel is output that is on its way to the spool. Once saved is closed it is
// in file or, if the spool did not take it, still in frames.
type parcel struct {
	frames outbox
	file   *spool.File
	saved  chan struct{}
}

// transmit sends all of sending, waiting for the socket as long as that takes.
func (c *conn) transmit() error {
	for c.sending.size() > 0 {
		n := c.socket.tryWrite()
		if n == 0 {
			return c.transmitSlowly()
		}
		c.countSent(n)
		c.sending.consume(n)
	}
	return nil
}

func (c *conn) transmitSlowly() (err error) {
	c.mu.Lock()
	c.wait.active, c.wait.sending = true, c.sending.pinned
	crowded := c.relieve()
	c.mu.Unlock()

	var file *spool.File
	if crowded && c.sending.pinned > piece {
		file = c.spool(&c.sending)
	}
	for {
		if err == nil {
			err = c.sendFrom(file)
		}
		file.Remove()
		c.sending.reset()
		next := c.nextParcel()
		if next == nil {
			return err
		}
		<-next.saved
		c.sending, file = next.frames, next.file
	}
}

// nextParcel returns nil once there is none, which ends the wait.
func (c *conn) nextParcel() *parcel {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.wait.parcels.len() > 0 {
		return c.wait.parcels.pop()
	}
	c.server.outflow.total.Add(-int64(c.wait.counted))
	c.wait = wait{}
	return nil
}

// relieve counts what a waiting connection pins and, if the node is past its
// bound, says so and has out spooled. The caller holds mu.
func (c *conn) relieve() (crowded bool) {
	if crowded = c.recount(); crowded && c.out.pinned > piece {
		p := &parcel{frames: c.out, saved: make(chan struct{})}
		c.out, c.inFlight = outbox{}, c.inFlight+p.frames.size()
		c.wait.parcels.push(p)
		c.recount()
		go func() { // the writer waits for it
			p.file = c.spool(&p.frames)
			close(p.saved)
		}()
	}
	return crowded
}

func (c *conn) recount() (crowded bool) {
	flow, pinned := &c.server.outflow, c.wait.sending+c.out.pinned
	total := flow.total.Add(int64(pinned - c.wait.counted))
	c.wait.counted = pinned
	return total > flow.limit && !c.pool.Ample()
}

// spool empties o into a file, or returns nil if the spool does not take it.
func (c *conn) spool(o *outbox) *spool.File {
	file := c.broker.Spool().File()
	if err := file.Append(o.unsent()...); err != nil {
		c.server.Logger.Warn("output that a client is not reading stays in memory", "client", c.socket.RemoteAddr().String(), "cause", err)
		file.Remove()
		return nil
	}
	o.reset()
	return file
}

// sendFrom sends the file through sending, which is empty, or with no file sending itself.
func (c *conn) sendFrom(file *spool.File) error {
	if file == nil {
		n, err := c.socket.write()
		c.countSent(int(n))
		return err
	}
	c.mu.Lock()
	c.wait.sending = 0
	c.recount()
	c.mu.Unlock()
	for left := file.Size(); left > 0; {
		size := piece
		if c.tunnel != nil {
			size = max(size, c.tunnel.sealed) // it expects to find what it has begun
		}
		c.sending.reset()
		c.sending.reserve(c.pool, size)
		n, err := file.Read(c.sending.buf[:size])
		if err != nil {
			return wire.Errorf(wire.InternalError, "output could not be read back from disk: %s", err)
		}
		c.sending.buf, left = c.sending.buf[:n], left-int64(n)
		c.sending.cut()
		if err := c.sendFrom(nil); err != nil {
			return err
		}
	}
	return nil
}

package amqp

import (
	"io"

	"github.com/leveret-mq/leveret/internal/wire"
)

// A body that does not come in one small frame is gathered in a buffer of its
// own while the intake has room, and otherwise in the spool.

// bodyRoom returns where up to n more bytes of the body go, and the spill after
// them, or nil if they go to the spool. A header is only a promise, so unless
// memory is ample the body gets room as it arrives.
func (ch *channel) bodyRoom(n int) ([]byte, error) {
	in, pool := &ch.incoming, ch.conn.pool
	if in.spooled != nil {
		return nil, nil
	}
	if need := in.filled + n + spill; in.Owner.Size() < need {
		size := in.size + spill
		if int64(size) > pool.Budget()/8-pool.Used() {
			size = min(size, max(need, 2*in.filled))
		}
		if more := size - in.Owner.Size(); ch.conn.tryReserve(more) {
			in.reserved += more
		} else if ch.spoolBody() {
			return nil, nil
		} else if err := ch.reserve(more); err != nil {
			return nil, err
		}
		grown := pool.Get(size)
		if in.Owner != nil {
			copy(grown.B, in.Owner.B[:in.filled])
			in.Owner.Release()
		}
		in.Owner = grown
	}
	return in.Owner.B[in.filled:][:n+spill], nil
}

func (ch *channel) reserve(n int) error {
	ch.incoming.reserved += n
	return ch.conn.reserve(n)
}

func (ch *channel) addToBody(p []byte) error {
	in := &ch.incoming
	room, err := ch.bodyRoom(len(p))
	if in.spooled != nil {
		if in.spooled.Append(p) == nil {
			ch.conn.countSpooled(int64(len(p)))
			in.filled += len(p)
			return nil
		}
		// The disk has no more room, so the body waits for memory after all.
		if err = ch.reserve(in.size); err == nil {
			err = ch.loadBody()
		}
		if err == nil {
			room = in.Owner.B[in.filled:]
		}
	}
	in.filled += copy(room, p)
	return err
}

// spoolBody moves what has come of the body to the spool, if that takes it.
func (ch *channel) spoolBody() bool {
	c, in := ch.conn, &ch.incoming
	var sofar []byte
	if in.Owner != nil {
		sofar = in.Owner.B[:in.filled]
	}
	file := c.broker.Spool().File()
	if file.Append(sofar) != nil {
		file.Remove()
		return false
	}
	c.countSpooled(file.Size())
	freed := in.reserved - heldProperties(in.Properties)
	c.unreserve(freed)
	in.Owner.Release()
	in.Owner, in.spooled, in.reserved = nil, file, in.reserved-freed
	return true
}

// heldProperties is what a message's properties count for in the intake.
func heldProperties(p wire.Properties) int {
	if len(p) > smallestRead {
		return len(p)
	}
	return 0
}

// loadBody moves the body from the spool to a buffer that has room for all of it.
func (ch *channel) loadBody() error {
	in := &ch.incoming
	defer ch.dropSpooled()
	in.Owner = ch.conn.pool.Get(in.size + spill)
	if _, err := io.ReadFull(in.spooled, in.Owner.B[:in.filled]); err != nil {
		return wire.Errorf(wire.InternalError, "a message could not be read back from disk: %s", err)
	}
	return nil
}

func (ch *channel) dropSpooled() {
	if in := &ch.incoming; in.spooled != nil {
		ch.conn.countSpooled(-in.spooled.Size())
		in.spooled.Remove()
		in.spooled = nil
	}
}

func (ch *channel) publishIfWhole() error {
	in := &ch.incoming
	if in.filled < in.size {
		return nil
	}
	ch.borrow()
	if in.spooled != nil {
		return ch.publishSpooled()
	}
	return ch.publish(in.Owner.B[:in.size])
}

// publishSpooled publishes a body from the spool. Large ones go one at a time, and
// pass the gate again, since any number may have become whole at once.
func (ch *channel) publishSpooled() error {
	c, in := ch.conn, &ch.incoming
	if in.size > freeIntake {
		resume := c.pause()
		select {
		case c.server.intake.loading <- struct{}{}:
			resume()
		case <-c.aborted:
			return c.abortCause()
		}
		defer func() {
			c.commit()
			<-c.server.intake.loading
		}()
		if err := c.admit(in.size); err != nil {
			return err
		}
	}
	if err := ch.loadBody(); err != nil {
		return err
	}
	return ch.publish(in.Owner.B[:in.size])
}

package amqp

import (
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/wire"
)

// spill is how far a read that goes straight into a body may run past its
// frame, so that the next frame's header costs no system call of its own.
const spill = 256

// stream is a large body frame that is being taken in as it arrives.
type stream struct {
	active bool
	ch     *channel // or nil, if the frame is to be discarded
	left   int      // of the payload
}

// receive waits for bytes from the client.
func (c *conn) receive() (err error) {
	var n int
	var room []byte
	s := &c.stream
	if s.active && s.ch != nil && s.ch.expects == expectBody && s.left >= smallestRead {
		c.in.idle()
		if room, err = s.ch.bodyRoom(s.left); err != nil {
			return err
		}
	}
	if room != nil {
		n, err = c.socket.Read(room)
		payload := min(n, s.left)
		s.ch.incoming.filled += payload
		s.left -= payload
		if n > payload {
			c.in.end += copy(c.in.room(), room[payload:n])
		}
		if n > 0 {
			err = nil // it comes again
		}
	} else {
		if j := c.broker.Journal(); j.End() > j.Durable() {
			c.in.conversing = false // the journal has more use for this core
		}
		n, err = c.socket.read()
	}
	c.countReceived(n)
	// A client that sent little is likely to be waiting for the answer.
	c.in.conversing = n < smallestRead
	return err
}

// handleInput handles every whole frame that has been read.
func (c *conn) handleInput() error {
	b := c.in.unread()
	size := len(b)
	c.in.need = 0
	if c.phase == awaitHeader {
		if len(b) < len(wire.ProtocolHeader) {
			return nil
		}
		if err := c.handleProtocolHeader(b[:len(wire.ProtocolHeader)]); err != nil {
			return err
		}
		b = b[len(wire.ProtocolHeader):]
	}
	b, err := c.handleFrames(b)
	if c.in.start += size - len(b); err != nil {
		return err
	}
	return c.holdFrame()
}

var errFrameEnd = wire.Errorf(wire.FrameError, "a frame does not end with the frame-end octet")

// handleFrames returns what is left of b.
func (c *conn) handleFrames(b []byte) (rest []byte, err error) {
	for err == nil {
		if c.stream.active {
			if b, err = c.continueStream(b); c.stream.active {
				break
			}
			continue
		}
		if len(b) < wire.FrameHeaderSize {
			break
		}
		kind, id, size32 := wire.ParseFrameHeader(b)
		if size32 > uint32(c.frameMax) {
			c.method = 0
			return nil, wire.Errorf(wire.FrameError, "a frame of %d bytes is larger than the frame-max of %d", size32, c.frameMax)
		}
		end := wire.FrameHeaderSize + int(size32)
		if len(b) <= end {
			if kind != wire.FrameBody || size32 < message.LargeBody {
				c.in.need = end + 1
				break
			}
			b, err = b[wire.FrameHeaderSize:], c.beginStream(id, int(size32))
			continue
		}
		if b[end] != wire.FrameEnd {
			c.method = 0
			return nil, errFrameEnd
		}
		err = c.handleFrame(kind, id, b[wire.FrameHeaderSize:end])
		b = b[end+1:]
	}
	return b, err
}

func (c *conn) beginStream(id uint16, size int) error {
	ch := c.channel(id)
	switch {
	case ch == nil:
		return c.handleChannelless(wire.FrameBody, id, nil)
	case ch.expects == expectCloseOk:
		c.stream = stream{active: true, left: size}
		return nil
	}
	c.stream = stream{active: true, ch: ch, left: size}
	return ch.checkBodyFrame(size)
}

func (c *conn) continueStream(b []byte) (rest []byte, err error) {
	s := &c.stream
	n := min(len(b), s.left)
	receiving := s.ch != nil && s.ch.expects == expectBody
	if receiving && n > 0 {
		if err := s.ch.addToBody(b[:n]); err != nil {
			return nil, err
		}
	}
	if s.left -= n; len(b) == n {
		return nil, nil
	}
	if b[n] != wire.FrameEnd {
		return nil, errFrameEnd
	}
	s.active = false
	if receiving {
		err = s.ch.raise(s.ch.publishIfWhole())
	}
	return b[n+1:], err
}

func (c *conn) channel(id uint16) *channel {
	if c.latest == nil || c.latest.id != id {
		c.latest = c.channels[id]
	}
	return c.latest
}

func (c *conn) handleFrame(kind byte, id uint16, payload []byte) error {
	ch := c.channel(id)
	switch {
	case ch == nil:
		return c.handleChannelless(kind, id, payload)
	case kind == wire.FrameMethod:
		return ch.raise(ch.handleMethodFrame(payload))
	case kind != wire.FrameHeader && kind != wire.FrameBody:
		return c.handleChannelless(kind, id, payload)
	case ch.expects == expectCloseOk:
		return nil
	case kind == wire.FrameHeader:
		return ch.raise(ch.handleHeader(payload))
	default:
		return ch.raise(ch.handleBody(payload))
	}
}

// handleChannelless handles a frame that is not part of an open channel's traffic.
func (c *conn) handleChannelless(kind byte, id uint16, payload []byte) error {
	c.method = 0
	switch kind {
	case wire.FrameHeartbeat:
		if id != 0 {
			return wire.Errorf(wire.UnexpectedFrame, "a heartbeat on channel %d", id)
		}
		return nil
	case wire.FrameHeader, wire.FrameBody:
		return wire.Errorf(wire.UnexpectedFrame, "a content frame on channel %d, which is not open", id)
	case wire.FrameMethod:
	default:
		return wire.Errorf(wire.FrameError, "unknown frame type %d", kind)
	}

	c.method = wire.PeekMethodID(payload)
	method, err := wire.DecodeMethod(payload)
	switch {
	case err != nil:
		return err
	case id == 0:
		return c.handleConnectionMethod(method)
	case c.phase != open:
		return wire.Errorf(wire.ChannelError, "%s on channel %d before the connection is open", c.method, id)
	case c.method == wire.IDChannelOpen:
		return c.openChannel(id)
	case c.method == wire.IDChannelCloseOk:
		return nil
	default:
		return wire.Errorf(wire.ChannelError, "expected 'channel.open' on channel %d, not '%s'", id, c.method)
	}
}

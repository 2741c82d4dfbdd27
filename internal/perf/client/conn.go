// Package client is the least AMQP 0-9-1 client that a load generator needs.
// It writes frames that the caller has encoded, and hands back frames where the
// socket put them, so that it adds no copy or allocation to a message.
package client

import (
	"errors"
	"fmt"
	"io"
	"net"

	"github.com/leveret-mq/leveret/internal/wire"
)

// The read buffer starts small, for the sake of thousands of idle connections,
// and doubles each time a read fills it. The largest holds several full frames
// and still fits a core's cache.
const (
	minReadBuffer = 1 << 10
	maxReadBuffer = 512 << 10
	maxFrame      = 128 << 10
)

// ErrClosed is what reading ends with after [Conn.Goodbye].
var ErrClosed = errors.New("the connection is closed")

// Conn is an open connection. One goroutine may read from it while one writes.
type Conn struct {
	FrameMax int    // The largest frame that may be sent, overhead included.
	Product  string // What the broker calls itself.
	Version  string

	options Options
	socket  net.Conn
	unwatch func() bool // Detaches the socket from the context given to Dial.

	in              []byte // in[start:end] has been read and not yet parsed.
	start, end      int
	out             []byte      // Scratch space of Send.
	runs, unwritten net.Buffers // Scratch space of Write.
}

// Next returns the next frame that has arrived whole, or a typ of 0 if there is
// none. The payload is valid until Fill. It stops short of a malformed frame,
// which Fill then reports.
func (c *Conn) Next() (typ byte, channel uint16, payload []byte) {
	b := c.in[c.start:c.end]
	if len(b) < wire.FrameOverhead {
		return 0, 0, nil
	}
	typ, channel, size := wire.ParseFrameHeader(b)
	last := wire.FrameHeaderSize + uint64(size)
	if last >= uint64(len(b)) || b[last] != wire.FrameEnd || typ == 0 {
		return 0, 0, nil
	}
	c.start += int(last) + 1
	return typ, channel, b[wire.FrameHeaderSize:last]
}

// Fill reads from the socket once. Call it when Next has no frame.
func (c *Conn) Fill() error {
	rest := c.in[c.start:c.end]
	if len(rest) >= wire.FrameOverhead {
		typ, _, size := wire.ParseFrameHeader(rest)
		if typ == 0 || size > maxFrame || int(size)+wire.FrameOverhead <= len(rest) {
			return fmt.Errorf("the broker sent %q, which does not begin an AMQP 0-9-1 frame", rest[:min(len(rest), 16)])
		}
	}
	// Reads follow one another through the first half of the buffer, so that a
	// part of a large frame is seldom moved.
	if len(rest) == 0 || c.end > len(c.in)/2 {
		if c.end == len(c.in) && len(c.in) < maxReadBuffer {
			c.in = make([]byte, max(minReadBuffer, 2*len(c.in)))
		}
		c.start, c.end = 0, copy(c.in, rest)
	}
	n, err := c.socket.Read(c.in[c.end:])
	c.end += n
	switch {
	case n > 0 || err == nil:
		return nil
	case errors.Is(err, io.EOF):
		return errors.New("the broker dropped the connection without giving a reason")
	}
	return fmt.Errorf("read from the broker: %w", err)
}

// Write sends runs of whole frames, in one system call where it can.
func (c *Conn) Write(runs ...[]byte) error {
	var err error
	switch {
	case c.options.FramePerWrite:
		err = c.writeFrames(runs)
	case len(runs) == 1:
		_, err = c.socket.Write(runs[0])
	default:
		c.runs = append(c.runs[:0], runs...)
		c.unwritten = c.runs
		_, err = c.unwritten.WriteTo(c.socket)
	}
	if err != nil {
		return fmt.Errorf("write to the broker: %w", err)
	}
	return nil
}

func (c *Conn) writeFrames(runs net.Buffers) error {
	for _, run := range runs {
		for len(run) > 0 {
			_, _, size := wire.ParseFrameHeader(run)
			n, err := c.socket.Write(run[:wire.FrameOverhead+size])
			if err != nil {
				return err
			}
			run = run[n:]
		}
	}
	return nil
}

// Send writes methods together.
func (c *Conn) Send(channel uint16, methods ...wire.Method) error {
	c.out = c.out[:0]
	for _, m := range methods {
		c.out = wire.AppendMethod(c.out, channel, m)
	}
	return c.Write(c.out)
}

// Call sends a method and waits for its -ok.
func (c *Conn) Call(channel uint16, m wire.Method) error {
	if err := c.Send(channel, m); err != nil {
		return err
	}
	// Of the methods called here, each is answered by the next in its class.
	_, err := c.await(m.ID() + 1)
	return err
}

// DeclareQueue is Call for the one method whose answer matters.
func (c *Conn) DeclareQueue(channel uint16, m *wire.QueueDeclare) (*wire.QueueDeclareOk, error) {
	if err := c.Send(channel, m); err != nil {
		return nil, err
	}
	return receive[*wire.QueueDeclareOk](c)
}

func receive[M wire.Method](c *Conn) (m M, err error) {
	payload, err := c.await(m.ID())
	if err != nil {
		return m, err
	}
	decoded, err := wire.DecodeMethod(payload)
	if err != nil {
		return m, fmt.Errorf("the broker's %v: %w", m.ID(), err)
	}
	return decoded.(M), nil
}

func (c *Conn) await(id wire.MethodID) (payload []byte, err error) {
	for err == nil {
		switch typ, _, payload := c.Next(); {
		case typ == 0:
			err = c.Fill()
		case typ == wire.FrameMethod && wire.PeekMethodID(payload) == id:
			return payload, nil
		default:
			err = c.Unasked(typ, payload)
		}
	}
	return nil, err
}

// Unasked deals with a frame that the caller did not expect. It returns nil for
// those that a broker may send at any time and that do no harm.
func (c *Conn) Unasked(typ byte, payload []byte) error {
	if typ == wire.FrameHeartbeat {
		return nil
	}
	if typ != wire.FrameMethod {
		return fmt.Errorf("the broker sent a frame of type %d out of sequence", typ)
	}
	m, err := wire.DecodeMethod(payload)
	if err != nil {
		return fmt.Errorf("the broker sent a bad method: %w", err)
	}
	switch m := m.(type) {
	case *wire.ConnectionBlocked:
		c.options.blocked(m.Reason)
		return nil
	case *wire.ConnectionUnblocked:
		return nil
	case *wire.ConnectionCloseOk:
		return ErrClosed
	case *wire.ConnectionClose:
		return fmt.Errorf("the broker closed the connection: %d %q", m.ReplyCode, m.ReplyText)
	case *wire.ChannelClose:
		return fmt.Errorf("the broker closed a channel: %d %q", m.ReplyCode, m.ReplyText)
	case *wire.BasicCancel:
		return errors.New("the broker cancelled a consumer: its queue is gone")
	case *wire.BasicNack:
		return fmt.Errorf("the broker nacked a publisher's message %d", m.DeliveryTag)
	case *wire.BasicGetEmpty:
		return errors.New("the broker answered basic.get-empty for a queue that should hold messages")
	}
	return fmt.Errorf("the broker sent %v out of sequence", m.ID())
}

// Goodbye starts an orderly close, for a connection that another goroutine reads.
func (c *Conn) Goodbye() error {
	return c.Send(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
}

// Close closes the connection in an orderly way, and then its socket.
func (c *Conn) Close() error {
	defer c.Drop()
	return c.Call(0, &wire.ConnectionClose{ReplyCode: wire.ReplySuccess})
}

// Drop closes the socket, which ends any read or write in progress.
func (c *Conn) Drop() {
	c.unwatch()
	c.socket.Close()
}

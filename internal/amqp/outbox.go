package amqp

import (
	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	smallestChunk = 2 << 10
	largestChunk  = 256 << 10
	// methodRoom holds any method that follows the handshake.
	methodRoom = 1 << 10
)

// outbox is frames on their way out, as the parts of one vectored write. Small
// things are copied into chunks, and large bodies are referred to where they lie.
type outbox struct {
	buf    []byte // the part being written; its capacity is the rest of the chunk
	parts  [][]byte
	sent   int // how many of parts
	bytes  int // in parts, and not yet sent
	held   []*buffer.Buffer
	pinned int // the size of held
	chunk  int // the size of the next one
}

func (o *outbox) size() int { return o.bytes + len(o.buf) }

// reserve makes room in buf. Appending more than was reserved is safe, only slower.
func (o *outbox) reserve(pool *buffer.Pool, n int) {
	if cap(o.buf)-len(o.buf) < n {
		o.grow(pool, n)
	}
}

func (o *outbox) grow(pool *buffer.Pool, n int) {
	o.cut()
	chunk := pool.Get(max(n, o.chunk, smallestChunk))
	o.chunk = min(2*chunk.Size(), largestChunk)
	o.buf = chunk.B[:0]
	o.hold(chunk)
}

func (o *outbox) hold(b *buffer.Buffer) { o.held, o.pinned = append(o.held, b), o.pinned+b.Size() }

func (o *outbox) cut() {
	if len(o.buf) > 0 {
		o.addPart(o.buf)
		o.buf = o.buf[len(o.buf):]
	}
}

func (o *outbox) addPart(p []byte) { o.parts, o.bytes = append(o.parts, p), o.bytes+len(p) }

// contentRoom is what to reserve for a method and the content that follows it.
func contentRoom(properties wire.Properties, body []byte) int {
	if len(body) >= message.LargeBody {
		return methodRoom + len(properties)
	}
	return methodRoom + len(properties) + len(body)
}

// content adds a message's header and body frames. The owner, if not nil, holds the body.
func (o *outbox) content(pool *buffer.Pool, channel uint16, frameMax int, properties wire.Properties, body []byte, owner *buffer.Buffer) {
	o.buf = wire.AppendContentHeader(o.buf, channel, len(body), properties)
	if len(body) < message.LargeBody || owner == nil {
		o.buf = wire.AppendBody(o.buf, channel, body, frameMax)
		return
	}
	o.hold(owner.Retain())
	for len(body) > 0 {
		n := min(len(body), frameMax-wire.FrameOverhead)
		o.buf = wire.AppendFrameHeader(o.buf, wire.FrameBody, channel, n)
		o.cut()
		o.addPart(body[:n])
		body = body[n:]
		o.reserve(pool, wire.FrameOverhead)
		o.buf = append(o.buf, wire.FrameEnd)
	}
}

// absorb moves the frames of other to the end of o.
func (o *outbox) absorb(pool *buffer.Pool, other *outbox) {
	if len(other.parts) == 0 && len(other.buf) <= smallestChunk { // not worth a chunk of its own
		o.reserve(pool, len(other.buf))
		o.buf = append(o.buf, other.buf...)
		other.reset()
		return
	}
	o.cut()
	for _, p := range other.unsent() {
		o.addPart(p)
	}
	o.held, o.pinned = append(o.held, other.held...), o.pinned+other.pinned
}

func (o *outbox) unsent() [][]byte {
	o.cut()
	return o.parts[o.sent:]
}

// consume takes in that n bytes have been sent.
func (o *outbox) consume(n int) {
	o.bytes -= n
	for n > 0 {
		p := &o.parts[o.sent]
		if n < len(*p) {
			*p = (*p)[n:]
			return
		}
		n -= len(*p)
		o.sent++
	}
}

// reset gives the buffers back.
func (o *outbox) reset() {
	for _, b := range o.held {
		b.Release()
	}
	const keep = 64 // an idle connection should not hold long lists
	if cap(o.parts) > keep {
		o.parts, o.held = nil, nil
	}
	clear(o.parts)
	clear(o.held)
	*o = outbox{parts: o.parts[:0], held: o.held[:0]}
}

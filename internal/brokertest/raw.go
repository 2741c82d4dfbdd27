package brokertest

import (
	"bufio"
	"errors"
	"io"
	"net"
	"os"
	"slices"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// Raw is a client that sends exactly the bytes it is given and reads nothing
// until asked. It shows the order of frames, and can break the protocol.
// Unless told otherwise it speaks on channel 1.
type Raw struct {
	t      testing.TB
	socket net.Conn
	in     *bufio.Reader
}

// Socket connects to the broker and sends nothing.
func (b *Broker) Socket(t testing.TB) *Raw {
	t.Helper()
	socket, err := net.DialTimeout("tcp", b.Addr(), Patience)
	Must(t, err)
	return RawOn(t, socket)
}

// RawOn takes over a socket on which nothing has been sent.
func RawOn(t testing.TB, socket net.Conn) *Raw {
	t.Cleanup(func() { socket.Close() })
	return &Raw{t: t, socket: socket, in: bufio.NewReader(socket)}
}

// Close drops the socket without a word.
func (r *Raw) Close() { r.socket.Close() }

// Write sends the pieces in one write. A broker may hang up before it has read
// all of a bad input, so a failure is only logged: the next read tells.
func (r *Raw) Write(pieces ...[]byte) {
	r.t.Helper()
	_ = r.socket.SetWriteDeadline(time.Now().Add(Patience)) // a failure shows in the write
	if _, err := r.socket.Write(slices.Concat(pieces...)); err != nil {
		r.t.Log(err)
	}
}

// Send sends the methods in one write: those of class connection on channel 0,
// and the others on channel 1.
func (r *Raw) Send(methods ...wire.Method) {
	r.t.Helper()
	var frames []byte
	for _, method := range methods {
		channel := uint16(1)
		if method.ID().Class() == wire.ClassConnection {
			channel = 0
		}
		frames = wire.AppendMethod(frames, channel, method)
	}
	r.Write(frames)
}

// Put publishes messages without properties to a queue, and waits for nothing.
func (r *Raw) Put(queue string, bodies ...string) {
	r.t.Helper()
	var frames [][]byte
	for _, body := range bodies {
		frames = append(frames, MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, nil, body))
	}
	r.Write(frames...)
}

// Read returns the next n bytes.
func (r *Raw) Read(n int) []byte {
	r.t.Helper()
	_ = r.socket.SetReadDeadline(time.Now().Add(Patience)) // a failure shows in the read
	bytes := make([]byte, n)
	if _, err := io.ReadFull(r.in, bytes); err != nil {
		r.t.Fatalf("reading from the broker: %v", err)
	}
	return bytes
}

// ReadFrame returns the type and payload of the next frame, heartbeats included.
func (r *Raw) ReadFrame() (typ byte, payload []byte) {
	r.t.Helper()
	typ, _, size := wire.ParseFrameHeader(r.Read(wire.FrameHeaderSize))
	rest := r.Read(int(size) + 1)
	Equal(r.t, "end octet", rest[size], wire.FrameEnd)
	return typ, rest[:size]
}

// payload skips heartbeats and returns the next frame, which must be of that type.
func (r *Raw) payload(want byte) []byte {
	r.t.Helper()
	for deadline := time.Now().Add(Patience); time.Now().Before(deadline); {
		if typ, payload := r.ReadFrame(); typ != wire.FrameHeartbeat {
			Equal(r.t, "frame type", typ, want)
			return payload
		}
	}
	r.t.Fatalf("only heartbeats came for %v", Patience)
	return nil
}

// Next returns the next method, on whichever channel.
func (r *Raw) Next() wire.Method {
	r.t.Helper()
	method, err := wire.DecodeMethod(r.payload(wire.FrameMethod))
	Must(r.t, err)
	return method
}

// Expect returns the next method, which must be an M.
func Expect[M wire.Method](r *Raw) M {
	r.t.Helper()
	method := r.Next()
	wanted, ok := method.(M)
	if !ok {
		r.t.Fatalf("got %v %+v, want %T", method.ID(), method, wanted)
	}
	return wanted
}

// Call sends a method and returns the next one to arrive, which must be its -ok.
func (r *Raw) Call(method wire.Method) wire.Method {
	r.t.Helper()
	r.Send(method)
	reply := r.Next()
	if reply.ID().String() != method.ID().String()+"-ok" {
		r.t.Fatalf("%v %+v was answered with %v %+v", method.ID(), method, reply.ID(), reply)
	}
	return reply
}

// Sync makes a round trip on channel 1, and checks that no other method comes first.
func (r *Raw) Sync() {
	r.t.Helper()
	r.Call(&wire.ExchangeDeclare{Exchange: "amq.direct", Passive: true})
}

// Content is what follows a deliver, get-ok or return.
type Content struct {
	Properties wire.Properties
	Body       string
	FrameSizes []int // of each body frame's payload
}

// Content reads a content header and its body.
func (r *Raw) Content() Content {
	r.t.Helper()
	_, size, props, err := wire.ParseContentHeader(r.payload(wire.FrameHeader))
	Must(r.t, err)
	content := Content{Properties: props}
	var body []byte
	for uint64(len(body)) < size {
		part := r.payload(wire.FrameBody)
		body = append(body, part...)
		content.FrameSizes = append(content.FrameSizes, len(part))
	}
	content.Body = string(body)
	return content
}

// Get fetches a message with no-ack. The queue must have one.
func (r *Raw) Get(queue string) Content {
	r.t.Helper()
	r.Call(&wire.BasicGet{Queue: queue, NoAck: true})
	return r.Content()
}

// WantDelivery reads a basic.deliver, which must carry this body.
func (r *Raw) WantDelivery(body string) *wire.BasicDeliver {
	r.t.Helper()
	deliver := Expect[*wire.BasicDeliver](r)
	Equal(r.t, "body", r.Content().Body, body)
	return deliver
}

// WantChannelClose reads a channel.close with this code and a text that begins
// so. It then opens channel 1 again, which shows that the connection has survived.
func (r *Raw) WantChannelClose(code int, text string) *wire.ChannelClose {
	r.t.Helper()
	closed := Expect[*wire.ChannelClose](r)
	wantReply(r.t, int(closed.ReplyCode), closed.ReplyText, code, text)
	r.Send(&wire.ChannelCloseOk{})
	r.Call(&wire.ChannelOpen{})
	return closed
}

// WantConnectionClose reads a connection.close with this code and a text that
// begins so. It answers, and waits for the broker to hang up.
func (r *Raw) WantConnectionClose(code int, text string) *wire.ConnectionClose {
	r.t.Helper()
	closed := Expect[*wire.ConnectionClose](r)
	wantReply(r.t, int(closed.ReplyCode), closed.ReplyText, code, text)
	r.Send(&wire.ConnectionCloseOk{})
	r.WantSilentHangUp()
	return closed
}

// WantHangUp waits for the broker to close the socket, with or without a
// connection.close first.
func (r *Raw) WantHangUp() {
	r.t.Helper()
	if !r.hungUp() {
		Expect[*wire.ConnectionClose](r)
		r.Send(&wire.ConnectionCloseOk{})
		r.WantSilentHangUp()
	}
}

// WantSilentHangUp waits for the broker to close the socket, having sent
// nothing more than heartbeats.
func (r *Raw) WantSilentHangUp() {
	r.t.Helper()
	if !r.hungUp() {
		method := r.Next()
		r.t.Fatalf("got %v %+v, want the socket closed", method.ID(), method)
	}
}

// hungUp skips heartbeats, and reports whether the stream then ends.
func (r *Raw) hungUp() bool {
	r.t.Helper()
	_ = r.socket.SetReadDeadline(time.Now().Add(Patience)) // a failure shows in the read
	for {
		next, err := r.in.Peek(wire.FrameOverhead)
		switch {
		case errors.Is(err, os.ErrDeadlineExceeded):
			r.t.Fatalf("the socket is still open after %v", Patience)
		case err != nil:
			return true
		case next[0] != wire.FrameHeartbeat:
			return false
		}
		_, _ = r.in.Discard(wire.FrameOverhead) // Cannot fail after Peek.
	}
}

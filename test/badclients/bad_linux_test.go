package badclients_test

import (
	"bufio"
	"bytes"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"strings"
	"sync"
	"syscall"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

const frameMax = 128 * kib

// noise is the bytes of every body, so that one out of place shows.
var noise = sync.OnceValue(func() []byte {
	b := make([]byte, largestMessage)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // it never fails
	return b
})

// bad is a client that can be used from any goroutine, since it returns its errors.
type bad struct {
	net.Conn
	node *node
	tcp  net.Conn
	in   *bufio.Reader
}

// The loopback's huge segments would have the kernel hide megabytes for each client.
var dialer = net.Dialer{Timeout: patience, Control: func(_, _ string, raw syscall.RawConn) (err error) {
	return errors.Join(raw.Control(func(fd uintptr) {
		err = errors.Join(
			syscall.SetsockoptInt(int(fd), syscall.IPPROTO_TCP, syscall.TCP_MAXSEG, 1400),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_RCVBUF, 32*kib),
			syscall.SetsockoptInt(int(fd), syscall.SOL_SOCKET, syscall.SO_SNDBUF, 64*kib))
	}), err)
}}

// dial connects and sends nothing. The socket stays open until Close or hangUp.
func (n *node) dial(l listener) (*bad, error) {
	tcp, err := dialer.Dial("tcp", l.address)
	if err != nil {
		return nil, err
	}
	n.mu.Lock()
	defer n.mu.Unlock()
	if n.sockets == nil {
		return nil, errors.Join(net.ErrClosed, tcp.Close())
	}
	n.sockets[tcp] = struct{}{}
	b := &bad{Conn: tcp, tcp: tcp, node: n}
	if l.secure {
		b.Conn = tls.Client(tcp, n.trust)
	}
	b.in = bufio.NewReader(b.Conn)
	return b, b.SetDeadline(time.Now().Add(patience))
}

func (b *bad) Close() error {
	b.node.mu.Lock()
	defer b.node.mu.Unlock()
	delete(b.node.sockets, b.tcp)
	return b.tcp.Close()
}

// handshake is all that a client sends to log in and open channel 1.
func handshake(login bt.Login) []byte {
	return slices.Concat([]byte(wire.ProtocolHeader), bt.MethodFrame(0, &login.StartOk), bt.MethodFrame(0, &login.TuneOk),
		bt.MethodFrame(0, &login.Open), bt.MethodFrame(1, &wire.ChannelOpen{}))
}

// open returns a client that has opened channel 1, and has then sent the frames.
func (n *node) open(l listener, frames ...[]byte) (*bad, error) {
	b, err := n.dial(l)
	if err != nil {
		return nil, err
	}
	if err = b.send(handshake(n.Login())); err == nil {
		err = b.skipTo(wire.IDChannelOpenOk)
	}
	if err != nil {
		b.Close()
		return nil, err
	}
	return b, b.send(frames...)
}

func (b *bad) send(pieces ...[]byte) error {
	for _, p := range pieces {
		if _, err := b.Write(p); err != nil {
			return err
		}
	}
	return nil
}

// push sends the frames over and over, until the broker has stopped reading or
// that many bytes have gone.
func (b *bad) push(frames []byte, most int) error {
	for sent, rest := 0, frames; sent < most; {
		_ = b.SetWriteDeadline(time.Now().Add(time.Second)) // a failure shows in the write
		n, err := b.Write(rest)
		if stopped := errors.Is(err, os.ErrDeadlineExceeded); stopped && n == 0 {
			return nil
		} else if err != nil && !stopped {
			return err
		}
		if sent, rest = sent+n, rest[n:]; len(rest) == 0 {
			rest = frames
		}
	}
	return nil
}

// cutOff reports that the broker has closed the socket, as it may on one that has stalled.
func cutOff(err error) bool {
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, syscall.ECONNRESET)
}

func (b *bad) frame() (kind byte, payload []byte, err error) {
	header := make([]byte, wire.FrameHeaderSize)
	if _, err := io.ReadFull(b.in, header); err != nil {
		return 0, nil, err
	}
	kind, _, size := wire.ParseFrameHeader(header)
	if size > frameMax {
		return 0, nil, fmt.Errorf("a frame of %d bytes", size)
	}
	payload = make([]byte, size+1)
	_, err = io.ReadFull(b.in, payload)
	return kind, payload[:size], err
}

// refusal is a channel.close or a connection.close.
type refusal struct {
	code wire.ReplyCode
	text string
}

func (r refusal) Error() string { return fmt.Sprint(int(r.code), " ", r.text) }

// skipTo reads up to a method, or a refusal.
func (b *bad) skipTo(id wire.MethodID) error {
	for {
		kind, payload, err := b.frame()
		if err != nil {
			return err
		}
		if kind != wire.FrameMethod {
			continue
		}
		switch method, err := wire.DecodeMethod(payload); m := method.(type) {
		case *wire.ChannelClose:
			return refusal{m.ReplyCode, m.ReplyText}
		case *wire.ConnectionClose:
			return refusal{m.ReplyCode, m.ReplyText}
		default:
			if err != nil || m.ID() == id {
				return err
			}
		}
	}
}

// wantBody reads the content that follows a method, which must be that much noise.
func (b *bad) wantBody(id wire.MethodID, size int) error {
	err := b.skipTo(id)
	for want := noise()[:size]; err == nil && len(want) > 0; {
		var kind byte
		var payload []byte
		if kind, payload, err = b.frame(); err == nil && kind == wire.FrameBody {
			var same bool
			if want, same = bytes.CutPrefix(want, payload); !same {
				return fmt.Errorf("a body differs %d bytes from its end", len(want))
			}
		}
	}
	return err
}

// wantRefusal returns an error unless err is a refusal that has the code and all the words.
func wantRefusal(err error, code wire.ReplyCode, words ...string) error {
	r, ok := errors.AsType[refusal](err)
	if !ok || r.code != code || slices.ContainsFunc(words, func(w string) bool { return !strings.Contains(r.text, w) }) {
		return errors.Join(fmt.Errorf("want a refusal with %d and %q", code, words), err)
	}
	return nil
}

// message is the frames of a persistent message of noise, on channel 1.
func message(publish wire.BasicPublish, size int) []byte {
	const channel = 1
	frames := append(bt.MethodFrame(channel, &publish), bt.HeaderFrame(channel, size, wire.BasicProperties{DeliveryMode: new(uint8(2))}.Append(nil))...)
	return wire.AppendBody(frames, channel, noise()[:size], frameMax)
}

func on1(m wire.Method) []byte { return bt.MethodFrame(1, m) }

// ping asks for an exchange.declare-ok, which shows that all before it has been handled.
var ping = on1(&wire.ExchangeDeclare{Exchange: "amq.direct", Passive: true})

// fill declares a durable queue, and publishes that many messages to it.
func (n *node) fill(queue string, count, size int) {
	n.t.Helper()
	b, err := n.open(n.amqp, on1(&wire.QueueDeclare{Queue: queue, Durable: true}))
	bt.Must(n.t, err)
	defer b.Close()
	together := max(min(count, mib/size), 1)
	frames := bytes.Repeat(message(wire.BasicPublish{RoutingKey: queue}, size), together)
	for left := count; left > 0; left -= together {
		bt.Must(n.t, b.send(frames[:len(frames)/together*min(left, together)]))
	}
	bt.Must(n.t, b.send(ping))
	bt.Must(n.t, b.skipTo(wire.IDExchangeDeclareOk))
}

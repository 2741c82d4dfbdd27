package client

import (
	"context"
	"crypto/tls"
	"fmt"
	"io"
	"net"
	"strings"
	"unicode"

	"github.com/leveret-mq/leveret/internal/wire"
)

// Options shape a connection.
type Options struct {
	// Channels is how many to open. They are numbered from 1.
	Channels int
	// FramePerWrite spends a system call on each frame, as some clients do.
	FramePerWrite bool
	// OnBlocked, if set, is told the reason of each connection.blocked.
	OnBlocked func(reason string)
}

func (o *Options) blocked(reason string) {
	if o.OnBlocked != nil {
		o.OnBlocked(reason)
	}
}

var clientProperties = wire.Table(nil).
	AppendString("product", "leveret perf").
	AppendTable("capabilities", wire.Table(nil).
		AppendBool("authentication_failure_close", true).
		AppendBool("basic.nack", true).
		AppendBool("connection.blocked", true).
		AppendBool("consumer_cancel_notify", true).
		AppendBool("publisher_confirms", true))

// Dial connects, logs in and opens channels. The socket closes when ctx ends.
func (e *Endpoint) Dial(ctx context.Context, options Options) (*Conn, error) {
	s, err := e.connect(ctx)
	if err == nil {
		c := &Conn{options: options, socket: s, unwatch: context.AfterFunc(ctx, func() { s.Close() })}
		if err = c.handshake(e); err == nil {
			return c, nil
		}
		c.Drop()
	}
	return nil, fmt.Errorf("connect to %v: %w", e, err)
}

func (e *Endpoint) connect(ctx context.Context) (net.Conn, error) {
	dialer := net.Dialer{KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, "tcp", e.addr)
	if err != nil {
		return nil, err
	}
	// Nothing is in flight after close-ok. Ending with a reset keeps the port out
	// of TIME_WAIT, where thousands of connections a second would soon put them all.
	tcp := conn.(*net.TCPConn)
	if err := tcp.SetLinger(0); err != nil {
		tcp.Close()
		return nil, err
	}
	if e.tls != nil {
		return tls.Client(tcp, e.tls), nil
	}
	return tcp, nil
}

func (c *Conn) handshake(e *Endpoint) error {
	if _, err := io.WriteString(c.socket, wire.ProtocolHeader); err != nil {
		return err
	}
	start, err := receive[*wire.ConnectionStart](c)
	if err != nil {
		return err
	}
	c.Product, c.Version = printable(start.ServerProperties, "product"), printable(start.ServerProperties, "version")
	err = c.Send(0, &wire.ConnectionStartOk{
		ClientProperties: clientProperties,
		Mechanism:        "PLAIN",
		Response:         "\x00" + e.user + "\x00" + e.password,
		Locale:           "en_US",
	})
	if err != nil {
		return err
	}
	tune, err := receive[*wire.ConnectionTune](c)
	if err != nil {
		return fmt.Errorf("log in: %w", err)
	}
	if tune.ChannelMax != 0 && c.options.Channels > int(tune.ChannelMax) {
		return fmt.Errorf("the broker allows %d channels on a connection, not %d", tune.ChannelMax, c.options.Channels)
	}
	c.FrameMax = maxFrame
	if tune.FrameMax != 0 {
		c.FrameMax = int(min(tune.FrameMax, maxFrame))
	}
	// No heartbeats: the caller has its own watch for stalls.
	err = c.Send(0,
		&wire.ConnectionTuneOk{ChannelMax: tune.ChannelMax, FrameMax: uint32(c.FrameMax)},
		&wire.ConnectionOpen{VirtualHost: e.vhost})
	if err != nil {
		return err
	}
	_, err = c.await(wire.IDConnectionOpenOk)
	for channel := 1; channel <= c.options.Channels && err == nil; channel++ {
		err = c.Call(uint16(channel), &wire.ChannelOpen{})
	}
	return err
}

// printable returns a text field without the characters that steer a terminal.
func printable(t wire.Table, name string) string {
	field, _ := t.Get(name)
	text, _ := field.Text()
	return strings.Map(func(r rune) rune {
		if unicode.IsPrint(r) {
			return r
		}
		return -1
	}, string(text))
}

package perf

import (
	"bytes"
	"net"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leveret-mq/leveret/internal/wire"
)

// A relay is the least broker that the generator will talk to: it hands every
// message straight to its one consumer. It costs next to nothing, which suits
// benchmarks of the generator, and it misbehaves on request.
type relay struct {
	// onDeliver, if set, returns how many copies of message n to deliver.
	onDeliver func(n uint64) int
	// onConfirm, if set, returns the answer to messages up to n, or nil for none.
	onConfirm func(n uint64) wire.Method

	consumer atomic.Pointer[net.Conn]
	declared atomic.Int64 // Queues and exchanges, less those deleted.
}

// start returns the relay's URI.
func (r *relay) start(t testing.TB) string {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	var serving sync.WaitGroup
	serving.Go(func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			serving.Go(func() { (&relayConn{relay: r, conn: conn}).serve() })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		serving.Wait() // It hangs if the generator leaves a socket open.
	})
	return "amqp://guest:secret@" + listener.Addr().String()
}

type relayConn struct {
	*relay
	conn                net.Conn
	replies, deliveries []byte

	confirming           bool
	published, confirmed uint64
	message              int // Where the message in progress begins in deliveries.
	missing              uint64
}

func (c *relayConn) serve() {
	defer c.conn.Close()
	in := make([]byte, 8<<10)
	if _, err := c.conn.Read(in[:len(wire.ProtocolHeader)]); err != nil {
		return
	}
	c.reply(0, &wire.ConnectionStart{ServerProperties: wire.Table(nil).AppendString("product", "Re\x1blay")})
	for held := 0; c.flush(); {
		if held == len(in) || c.published > 0 && len(in) < 256<<10 {
			in = append(in, in...)
		}
		n, err := c.conn.Read(in[held:])
		if err != nil {
			return
		}
		rest := in[:held+n]
		for len(rest) >= wire.FrameOverhead {
			typ, channel, size := wire.ParseFrameHeader(rest)
			if len(rest) < wire.FrameOverhead+int(size) {
				break
			}
			c.frame(typ, channel, rest[:wire.FrameOverhead+size])
			rest = rest[wire.FrameOverhead+size:]
		}
		held = copy(in, rest)
	}
}

func (c *relayConn) flush() bool {
	if consumer := c.consumer.Load(); consumer != nil && c.message > 0 {
		if _, err := (*consumer).Write(c.deliveries[:c.message]); err != nil {
			return false
		}
	}
	if c.message > 0 {
		c.deliveries, c.message = append(c.deliveries[:0], c.deliveries[c.message:]...), 0
	}
	if c.confirming && c.confirmed < c.published {
		c.confirmed = c.published
		if c.onConfirm == nil {
			c.replies = wire.AppendAck(c.replies, 1, c.confirmed, true)
		} else if m := c.onConfirm(c.confirmed); m != nil {
			c.reply(1, m)
		}
	}
	if len(c.replies) == 0 {
		return true
	}
	_, err := c.conn.Write(c.replies)
	c.replies = c.replies[:0]
	return err == nil
}

func (c *relayConn) reply(channel uint16, m wire.Method) {
	c.replies = wire.AppendMethod(c.replies, channel, m)
}

func (c *relayConn) frame(typ byte, channel uint16, frame []byte) {
	payload := frame[wire.FrameHeaderSize : len(frame)-1]
	switch typ {
	case wire.FrameMethod:
		c.method(channel, payload)
		return
	case wire.FrameHeader:
		_, c.missing, _, _ = wire.ParseContentHeader(payload)
	default:
		c.missing -= uint64(len(payload))
	}
	if c.deliveries = append(c.deliveries, frame...); c.missing > 0 {
		return
	}
	if c.onDeliver != nil {
		c.deliveries = append(c.deliveries[:c.message], bytes.Repeat(c.deliveries[c.message:], c.onDeliver(c.published))...)
	}
	c.published++
	c.message = len(c.deliveries)
}

var relayReplies = map[wire.MethodID]wire.Method{
	wire.IDConnectionStartOk: &wire.ConnectionTune{FrameMax: 128 << 10},
	wire.IDConnectionOpen:    &wire.ConnectionOpenOk{},
	wire.IDConnectionClose:   &wire.ConnectionCloseOk{},
	wire.IDChannelOpen:       &wire.ChannelOpenOk{},
	wire.IDExchangeDeclare:   &wire.ExchangeDeclareOk{},
	wire.IDExchangeDelete:    &wire.ExchangeDeleteOk{},
	wire.IDQueueDeclare:      &wire.QueueDeclareOk{},
	wire.IDQueueBind:         &wire.QueueBindOk{},
	wire.IDQueueDelete:       &wire.QueueDeleteOk{},
	wire.IDBasicQos:          &wire.BasicQosOk{},
	wire.IDBasicConsume:      &wire.BasicConsumeOk{},
	wire.IDConfirmSelect:     &wire.ConfirmSelectOk{},
}

func (c *relayConn) method(channel uint16, payload []byte) {
	id := wire.PeekMethodID(payload)
	switch id {
	case wire.IDBasicPublish:
		address, _, _, _ := wire.ParsePublish(payload)
		c.deliveries = wire.AppendDeliver(c.deliveries, 1, "perf", c.published+1, false, address)
		return
	case wire.IDBasicAck:
		return
	case wire.IDBasicConsume:
		c.consumer.Store(&c.conn)
	case wire.IDConfirmSelect:
		c.confirming = true
	case wire.IDExchangeDeclare, wire.IDQueueDeclare:
		c.declared.Add(1)
	case wire.IDExchangeDelete, wire.IDQueueDelete:
		c.declared.Add(-1)
	}
	if m := relayReplies[id]; m != nil {
		c.reply(channel, m)
	}
}

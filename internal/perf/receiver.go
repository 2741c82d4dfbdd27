package perf

import (
	"encoding/binary"
	"errors"
	"fmt"
	"math/rand/v2"
	"time"

	"github.com/leveret-mq/leveret/internal/perf/client"
	"github.com/leveret-mq/leveret/internal/wire"
)

// A consumer is one channel of a receiver.
type consumer struct {
	channel uint16
	queue   int
	gauge   *gauge
	checker

	// The message that is arriving.
	expect  byte // The type of its next frame.
	tag     uint64
	missing int // Bytes of its body.
	stamp   stamp

	// The whole messages of this read.
	arrived int64
	lastTag uint64
}

type delivery struct {
	channel uint16
	tag     uint64
}

// A receiver is a connection of consumers. One goroutine reads, checks what has
// come, and writes the acks for it.
type receiver struct {
	*traffic
	conn      *client.Conn
	consumers []consumer
	starting  int // Consumers whose consume-ok is yet to come.

	// Copies of the shape, for the loop over frames.
	size             int
	ackSingly, timed bool

	// What this read has brought.
	touched    []*consumer
	deliveries []delivery
	dues       []time.Duration
	acks       []byte
}

// openReceiver connects n consumers, numbered from first. They do not consume yet.
func (t *traffic) openReceiver(first, n int) (*receiver, error) {
	conn, err := t.dial(n)
	if err != nil {
		return nil, err
	}
	r := &receiver{
		traffic: t, conn: conn,
		size: t.Size, ackSingly: t.Ack == AckEach || t.Ack == AckShuffled, timed: t.Rate > 0,
	}
	for i := range n {
		c := consumer{channel: uint16(i + 1), queue: (first + i) % t.Queues, expect: wire.FrameMethod}
		q := t.queues[c.queue]
		c.gauge, c.checker = t.gauges[c.queue], newChecker(q.firstLane, q.lanes, t.Consumers > 1)
		r.consumers = append(r.consumers, c)
		if t.Prefetch > 0 {
			if err := conn.Call(c.channel, &wire.BasicQos{PrefetchCount: uint16(t.Prefetch)}); err != nil {
				return nil, err
			}
		}
	}
	return r, nil
}

// consume starts the consumers. Deliveries may come among the consume-oks.
func (r *receiver) consume() error {
	var frames []byte
	for _, c := range r.consumers {
		frames = wire.AppendMethod(frames, c.channel,
			&wire.BasicConsume{Queue: r.queues[c.queue].name, ConsumerTag: "perf", NoAck: r.Ack == AckAuto})
	}
	r.starting = len(r.consumers)
	err := r.conn.Write(frames)
	for err == nil && r.starting > 0 {
		err = r.read()
	}
	return err
}

// read takes in what one read of the socket brings.
func (r *receiver) read() error {
	if err := r.conn.Fill(); err != nil {
		return err
	}
	for {
		typ, channel, payload := r.conn.Next()
		if typ == 0 {
			return r.settle()
		}
		i := uint(channel) - 1
		if i >= uint(len(r.consumers)) || typ != r.consumers[i].expect {
			if err := r.conn.Unasked(typ, payload); err != nil {
				return err
			}
			continue
		}
		c := &r.consumers[i]
		var err error
		switch typ {
		case wire.FrameMethod:
			err = r.method(c, payload)
		case wire.FrameHeader:
			err = r.header(c, payload)
		default:
			err = r.body(c, payload)
		}
		if err != nil {
			return fmt.Errorf("queue %s: %w", r.queues[c.queue].name, err)
		}
	}
}

func (r *receiver) method(c *consumer, payload []byte) error {
	// The delivery tag follows the method id, and in a deliver the consumer tag.
	tagAt := 4
	switch id := wire.PeekMethodID(payload); {
	case id == wire.IDBasicDeliver && len(payload) > tagAt:
		tagAt += 1 + int(payload[tagAt])
	case id == wire.IDBasicConsumeOk:
		r.starting--
		return nil
	case id != wire.IDBasicGetOk:
		return r.conn.Unasked(wire.FrameMethod, payload)
	}
	if len(payload) < tagAt+8 {
		return errors.New("a delivery ends before its tag")
	}
	c.tag, c.expect = binary.BigEndian.Uint64(payload[tagAt:]), wire.FrameHeader
	return nil
}

var errNoStamp = errors.New("a message arrived without its stamp")

func (r *receiver) header(c *consumer, payload []byte) error {
	_, size, props, err := wire.ParseContentHeader(payload)
	if err != nil {
		return err
	}
	if size != uint64(r.size) {
		return fmt.Errorf("a message of %d bytes arrived, and those sent have %d", size, r.size)
	}
	c.missing, c.expect = r.size, wire.FrameBody
	if r.size < stampSize {
		var ok bool
		if c.stamp, ok = readHexStamp(props); !ok {
			return errNoStamp
		}
		if r.size == 0 {
			return r.body(c, nil)
		}
	}
	return nil
}

func (r *receiver) body(c *consumer, payload []byte) error {
	if c.missing == r.size && r.size >= stampSize {
		if len(payload) < stampSize {
			return errNoStamp
		}
		c.stamp = readStamp(payload)
	}
	if c.missing -= len(payload); c.missing > 0 {
		return nil
	}
	if c.missing < 0 {
		return errors.New("a body is longer than its header says")
	}
	if !c.accept(c.stamp) {
		return c.fault(c.stamp)
	}
	if c.arrived == 0 {
		r.touched = append(r.touched, c)
	}
	c.arrived++
	c.lastTag, c.expect = c.tag, wire.FrameMethod
	if r.ackSingly {
		r.deliveries = append(r.deliveries, delivery{c.channel, c.tag})
	}
	if r.timed {
		r.dues = append(r.dues, r.schedule.due(r.origin(c.stamp)))
	}
	return nil
}

// settle acks and counts the messages of one read. It counts last: once the
// gauges are full, another goroutine may read the checkers and close the connection.
func (r *receiver) settle() error {
	if len(r.touched) == 0 {
		return nil
	}
	if r.timed {
		r.deliveryLatency.record(r.schedule.now(), r.dues)
	}
	if r.Ack != AckAuto {
		if err := r.conn.Write(r.encodeAcks()); err != nil {
			return err
		}
	}
	for _, c := range r.touched {
		r.delivered.Add(c.arrived)
		c.gauge.add(c.arrived)
		c.arrived = 0
	}
	r.touched, r.deliveries, r.dues = r.touched[:0], r.deliveries[:0], r.dues[:0]
	return nil
}

func (r *receiver) encodeAcks() []byte {
	acks, list := r.acks[:0], r.deliveries
	switch r.Ack {
	case AckMultiple:
		for _, c := range r.touched {
			acks = wire.AppendAck(acks, c.channel, c.lastTag, true)
		}
	case AckShuffled:
		rand.Shuffle(len(list), func(i, j int) { list[i], list[j] = list[j], list[i] })
	}
	for _, d := range list {
		acks = wire.AppendAck(acks, d.channel, d.tag, false)
	}
	r.acks = acks
	return acks
}

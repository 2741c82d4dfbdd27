package amqp

import (
	"cmp"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// consumer is a subscription on a channel, and the queue's sink for it. One with
// no Sink only stands for a queue that basic.get has taken from.
type consumer struct {
	broker.Subscription
	ch  *channel
	tag string

	// Guarded by the connection's mutex.
	prefetch, unacked int
	cost              int    // to the quota, while it is on its channel
	full              bool   // it is parked until its own prefetch allows more
	since             uint64 // its channel's parkings when its queue last found it without room
	noWait            bool
	cancelled         bool
}

func (k *consumer) asConsumer() *queue.Consumer {
	if k.Sink == nil {
		return nil
	}
	return &k.Consumer
}

func (ch *channel) consume(m *wire.BasicConsume) error {
	c, w := ch.conn, ch.conn.turn.work
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	k := &consumer{ch: ch, tag: m.ConsumerTag, prefetch: ch.consumerPrefetch}
	if k.tag == "" {
		k.tag = topology.RandomName("amq.ctag-")
	}
	c.mu.Lock()
	taken := ch.consumers[k.tag] != nil
	c.mu.Unlock()
	if taken {
		return wire.Errorf(wire.NotAllowed, "attempt to reuse consumer tag '%s'", k.tag)
	}
	if name == broker.ReplyQueue && m.NoAck && ch.replyAddress != "" {
		return wire.Errorf(wire.PreconditionFailed, "reply consumer already set")
	}
	if name == ch.replyAddress {
		return wire.Errorf(wire.PreconditionFailed, "multiple consumers are unsupported for %s", c.session.VHost().Describe("queue", name))
	}
	k.Sink, k.NoAck, k.Exclusive, k.Arguments, k.noWait = k, m.NoAck, m.Exclusive, m.Arguments, m.NoWait
	k.Prefetch = cmp.Or(k.prefetch, quorumPrefetch)
	if k.cost = consumerCost + len(k.tag) + len(m.Arguments); name == broker.ReplyQueue {
		k.cost += replyQueueCost
	}
	if err := c.charge("consumer", k.cost); err != nil {
		return err
	}
	if err := c.session.Subscribe(w, &k.Subscription, name); err != nil {
		c.mu.Lock()
		k.forget()
		c.mu.Unlock()
		return err
	}
	if k.ReplyAddress != "" {
		ch.replyAddress = k.ReplyAddress
	}
	// A revocation that came in between did not find the consumer.
	return c.session.MayConsume(&k.Subscription)
}

// Subscribed implements queue.Sink. The consume-ok is written here, under the
// queue's lock, so that a client that has seen it can count on being in line.
func (k *consumer) Subscribed(w *queue.Work, at journal.Position) {
	ch, c := k.ch, k.ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if o := ch.outboxFor(w, at, true); !k.noWait {
		c.writeMethod(o, ch.id, &wire.BasicConsumeOk{ConsumerTag: k.tag})
	}
	if ch.consumers == nil {
		ch.consumers = map[string]*consumer{}
	}
	ch.consumers[k.tag], ch.ranked = k, ch.ranked || k.Priority != 0
}

func (ch *channel) cancel(m *wire.BasicCancel) {
	c := ch.conn
	c.mu.Lock()
	k := ch.consumers[m.ConsumerTag]
	if k != nil {
		k.forget()
	}
	c.mu.Unlock()
	if k != nil {
		if k.ReplyAddress != "" {
			ch.replyAddress = ""
		}
		c.session.Unsubscribe(c.turn.work, &k.Subscription)
	}
	ch.replyUnless(m.NoWait, 0, &wire.BasicCancelOk{ConsumerTag: m.ConsumerTag})
}

// Cancelled implements queue.Sink.
func (k *consumer) Cancelled(w *queue.Work) {
	ch, c := k.ch, k.ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.cancelled {
		return
	}
	k.forget()
	if c.client.cancelNotices && !c.closing {
		c.writeMethod(ch.outboxFor(w, 0, false), ch.id, &wire.BasicCancel{ConsumerTag: k.tag, NoWait: true})
	}
}

// Take implements queue.Sink.
func (k *consumer) Take(f *queue.Feed) bool {
	ch, c := k.ch, k.ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	if k.cancelled || c.closing {
		return false
	}
	o, room, credit, before := &c.out, c.outputCredit()-c.inFlight, k.credit(), ch.tag
	if ch.behind != nil {
		o, room = ch.behind, c.outputCredit()
	}
	size := o.size()
	for ; credit > 0 && o.size() < room; credit-- {
		d := f.Next()
		if d == nil {
			break
		}
		properties := k.record(d, f.Now())
		o.reserve(c.pool, contentRoom(properties, d.Body))
		o.buf = wire.AppendDeliver(o.buf, ch.id, k.tag, ch.tag, d.Redelivered, d.Address)
		o.content(c.pool, ch.id, c.frameMax, properties, d.Body, d.Owner)
	}
	if n := int(ch.tag - before); n > 0 {
		if !k.NoAck {
			k.unacked += n
			ch.unacked += n
		}
		f.Sent(o.size() - size)
		c.wake(f.Work)
	}
	if o.size() < room && credit > 0 || !f.Pressing(k.own() == 0) {
		return true
	}
	ch.parkings++
	k.since = ch.parkings
	if k.park(); c.runnable.len() > 0 {
		c.wake(f.Work) // so that a writer comes to resume it
	}
	return false
}

// record gives a delivery the channel's next tag, and returns its properties.
func (k *consumer) record(d *queue.Delivery, now int64) wire.Properties {
	ch := k.ch
	ch.tag++
	if d.Redelivered {
		ch.tally.redelivered++
	}
	if !k.NoAck {
		if k.Timeout > 0 {
			ch.watchOverdue(now, k.Timeout)
		} else {
			now &^= 1<<30 - 1 // to about a second, so that deliveries can share a run
		}
		ch.ledger.add(ch.tag, d.Ref, k, now)
	}
	if d.Returns == 0 {
		return d.Properties
	}
	return broker.WithDeliveryCount(d, &ch.conn.scratch)
}

func (ch *channel) get(m *wire.BasicGet) error {
	c, w := ch.conn, ch.conn.turn.work
	name, err := ch.queueName(m.Queue)
	if err != nil {
		return err
	}
	q, err := c.session.QueueToGetFrom(name)
	if err != nil {
		return err
	}
	if !m.NoAck {
		if err := ch.checkLedger(); err != nil {
			return err
		}
	}
	k := ch.getter
	if k == nil || k.Queue != q || k.NoAck != m.NoAck {
		k = &consumer{ch: ch}
		k.Queue, k.NoAck, k.Timeout = q, m.NoAck, q.Settings().ConsumerTimeout
		ch.getter = k
	}
	at := q.Open(w)
	found, err := q.Get(w, m.NoAck, func(d *queue.Delivery, left int) int {
		c.mu.Lock()
		defer c.mu.Unlock()
		properties := k.record(d, c.broker.Now())
		o := ch.outboxFor(w, at, true)
		size := o.size()
		ch.tally.got++
		o.reserve(c.pool, methodRoom+contentRoom(properties, d.Body))
		c.writeMethod(o, ch.id, &wire.BasicGetOk{
			DeliveryTag: ch.tag, Redelivered: d.Redelivered, MessageCount: count(left),
			Exchange: string(d.Address.Exchange()), RoutingKey: string(d.Address.Key()),
		})
		o.content(c.pool, ch.id, c.frameMax, properties, d.Body, d.Owner)
		c.replies += len(properties) + len(d.Body)
		return o.size() - size
	})
	if err != nil {
		return q.Refusal(err)
	}
	if !found {
		ch.reply(0, &wire.BasicGetEmpty{})
	}
	return c.paceReplies()
}

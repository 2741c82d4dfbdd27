package differential_test

import (
	"fmt"
	"slices"
	"strings"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// publish sends a message, or a few to one address in one write, which Leveret
// takes as a batch.
func (g *generator) publish() (acts []act) {
	m := wire.BasicPublish{RoutingKey: g.queue(), Mandatory: g.chance(40), Immediate: g.errs() && g.chance(5)}
	switch {
	case len(g.replyTo) > 0 && g.chance(25):
		m.RoutingKey = g.oneOf(g.replyTo...)
	case g.with(routing, 70):
		m.Exchange, m.RoutingKey = g.exchange(), g.key()
	case g.errs():
		m.Exchange, m.RoutingKey = g.oneOf("", "", "missing"), g.oneOf("nowhere", replyQueue+".malformed")
	}
	burst := bt.Pick(g.Rand, 1, 1, 1, 1, 2, 3, 6)
	for range burst {
		g.messages++
		c := &content{properties: g.properties(), body: fmt.Sprint("m", g.messages)}
		if g.with(richProperties, 4) {
			c.body = g.oneOf("", c.body+strings.Repeat(".", 40_000), c.body+strings.Repeat(".", 140_000))
		}
		if burst == 1 && g.errs() {
			g.spoil(&c.properties)
		}
		acts = append(acts, act{method: &m, content: c})
	}
	return acts
}

func (g *generator) properties() (p wire.BasicProperties) {
	headers := fields{}
	if g.with(routing, 50) {
		headers = g.matchable()
	}
	for _, name := range []string{"CC", "BCC"} {
		if g.with(copies, 20) {
			headers[name] = []any{g.anyQueueName(), g.anyOf(g.key(), g.key(), 1, []byte("q0"))}[:g.IntN(3)]
		}
	}
	if g.chance(30) {
		p.DeliveryMode = new(bt.Pick[uint8](g.Rand, 1, 2, 2, 2))
	}
	if g.with(priorities, 70) {
		p.Priority = new(bt.Pick[uint8](g.Rand, 0, 1, 2, 3, 4))
		if !g.features[quorumQueues] || g.chance(10) {
			*p.Priority = bt.Pick(g.Rand, *p.Priority, *p.Priority, 5, 255)
		}
	}
	if g.with(expiry, 25) {
		p.Expiration = new(fmt.Sprint(hour))
		if !g.features[quorumQueues] && !g.features[lengthLimits] && g.chance(4) {
			*p.Expiration = "0"
		}
	}
	for _, k := range g.channel().consumers {
		if k.Queue == replyQueue {
			p.ReplyTo = new(replyQueue)
		}
	}
	if g.with(richProperties, 30) {
		g.enrich(&p, headers)
	}
	if len(headers) > 0 || g.chance(3) {
		p.Headers = append(wire.Table{}, bt.Table(headers)...)
	}
	if g.with(richProperties, 3) {
		p.Headers = p.Headers.AppendString("z", "first").AppendString("a", "unsorted").AppendString("z", "second")
	}
	return p
}

// enrich adds what should pass through untouched, and headers that are the broker's own.
func (g *generator) enrich(p *wire.BasicProperties, headers fields) {
	for _, text := range []**string{&p.ContentType, &p.ContentEncoding, &p.CorrelationID, &p.MessageID, &p.Type, &p.AppID, &p.ClusterID, &p.ReplyTo} {
		if g.chance(20) {
			*text = new(g.oneOf("", "text", "é"))
		}
	}
	if g.chance(20) {
		p.Timestamp, p.UserID = new(bt.Pick[uint64](g.Rand, 0, 1_700_000_000)), new("guest")
	}
	if g.chance(10) {
		p.DeliveryMode = new(bt.Pick[uint8](g.Rand, 0, 3))
	}
	value := g.anyOf(uint8(1), uint16(2), uint32(3), int16(-4), float32(0.5), wire.Decimal{Scale: 1, Value: 15}, time.Unix(1_700_000_000, 0),
		[]any{nil, "s", fields{}}, fields{"t": fields{"b": false}}, "text", 7)
	headers[g.oneOf("v", "v", "v", "x-v", "x-death", "x-first-death-queue", "x-last-death-reason", "x-delivery-count")] = value
}

func (g *generator) spoil(p *wire.BasicProperties) {
	switch g.IntN(4) {
	case 0:
		p.Expiration = new(g.oneOf("", "-1", "1.5", "soon", "+3600000", " 3600000", "3600000 ", "03600000", "315360000000", "315360000001", "99999999999999999999"))
	case 1:
		p.UserID = new(g.oneOf("", "Guest", "nobody"))
	case 2:
		p.ReplyTo = new(g.oneOf(replyQueue, replyQueue+".mine"))
	default:
		p.Headers = bt.Table(fields{g.oneOf("CC", "BCC", "cc"): g.oddValue()})
	}
}

func (g *generator) get() []act {
	m := wire.BasicGet{Queue: g.queue(), NoAck: g.chance(25)}
	if q := g.queues[m.Queue]; q.quorum() && q.argument("x-single-active-consumer") == "true" && !g.errs() {
		return nil
	}
	return do(&m)
}

func (g *generator) consume() []act {
	m := wire.BasicConsume{Queue: g.queue(), NoAck: g.chance(15), NoLocal: g.chance(5), Exclusive: g.chance(6)}
	q := g.queues[m.Queue]
	if q != nil && q.consumers >= 3 || q.quorum() && (m.Exclusive || g.channel().prefetch > 0) && !g.errs() {
		return nil
	}
	if g.with(directReplies, 25) {
		m.Queue, m.NoAck = replyQueue, !g.errs()
	}
	if g.chance(75) {
		m.ConsumerTag, m.NoWait = fmt.Sprint("k", g.IntN(4)), g.chance(10)
	}
	if g.channel().consumers[m.ConsumerTag] != nil && !g.errs() {
		return nil
	}
	args := fields{}
	if g.with(priorities, 50) {
		args["x-priority"] = g.integer(g.IntN(3) - 1)
	}
	if g.errs() {
		args[g.oneOf("x-priority", "x-cancel-on-ha-failover", "x-stream-offset", "x-consumer-timeout", "x-unknown")] = g.anyOf(hour, -1, "5", true, 1.5, nil)
	}
	m.Arguments = bt.Table(args)
	// Without a limit the first consumer takes everything, and little else happens.
	if g.chance(60) && g.channel().prefetch == 0 {
		return append(do(&wire.BasicQos{PrefetchCount: uint16(1 + g.IntN(3))}), do(&m)...)
	}
	return do(&m)
}

func (g *generator) cancel() []act {
	tags := sortedKeys(g.channel().consumers)
	if g.errs() {
		tags = []string{"k0", "unknown", ""}
	}
	if len(tags) == 0 {
		return nil
	}
	return do(&wire.BasicCancel{ConsumerTag: g.oneOf(tags...), NoWait: g.chance(10)})
}

func (g *generator) qos() []act {
	m := wire.BasicQos{PrefetchCount: uint16(g.IntN(4)), Global: g.with(channelPrefetch, 70)}
	got := slices.ContainsFunc(g.channel().unacked, delivery.got)
	if (!m.Global && g.channel().prefetch > 0 || m.Global && got) && !g.errs() {
		return nil
	}
	return do(&m)
}

// settleSome acks, nacks or rejects once, or a few times in one write.
func (g *generator) settleSome() (acts []act) {
	unacked := len(g.channel().unacked)
	if g.errs() && g.chance(30) {
		return []act{g.settlement(bt.Pick(g.Rand, pickZero, pickZero, pickSettled, pickFuture), g.chance(50))}
	}
	switch {
	case unacked == 0:
		return nil
	case g.chance(25):
		return []act{g.settlement(pick(g.IntN(unacked+1)-1), true)}
	case g.chance(20):
		for range 1 + g.IntN(min(unacked, 3)) {
			acts = append(acts, act{method: &wire.BasicAck{}})
		}
		return acts
	}
	return []act{g.settlement(pick(g.IntN(unacked)), false)}
}

func (g *generator) settlement(p pick, multiple bool) act {
	choices := []wire.Method{&wire.BasicAck{Multiple: multiple}, &wire.BasicNack{Multiple: multiple, Requeue: g.chance(50)}}
	if !multiple {
		choices = append(choices, &wire.BasicReject{Requeue: g.chance(50)})
	}
	return act{method: bt.Pick(g.Rand, choices...), pick: p}
}

func (g *generator) recoverAll() []act {
	return do(bt.Pick[wire.Method](g.Rand, &wire.BasicRecover{Requeue: true}, &wire.BasicRecoverAsync{Requeue: true}))
}

func (g *generator) confirm() []act {
	if g.channel().transactional && !g.errs() {
		return nil
	}
	return do(&wire.ConfirmSelect{NoWait: g.chance(10)})
}

func (g *generator) transact() []act {
	switch ch := g.channel(); {
	case ch.transactional:
		return do(bt.Pick[wire.Method](g.Rand, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxCommit{}, &wire.TxRollback{}))
	case g.at.conn == 0 && (!ch.confirming || g.errs()):
		return do(&wire.TxSelect{})
	}
	return nil
}

package differential_test

import (
	"fmt"
	"strings"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// hour is a time, in milliseconds, that no script outlasts. The only other one that
// scripts use is 0, so nothing depends on how fast they run.
const hour = 3_600_000

func (g *generator) anyQueueName() string { return fmt.Sprint("q", g.IntN(g.queueMax)) }

func (g *generator) anyExchangeName() string { return fmt.Sprint("x", g.IntN(3)) }

// queue returns the name of a queue, which mostly exists.
func (g *generator) queue() string {
	switch {
	case g.errs():
		return g.oneOf("", "", g.anyQueueName(), "missing", "q0\n", "amq.q", replyQueue)
	case len(g.queues) == 0:
		return g.anyQueueName()
	}
	name := g.oneOf(sortedKeys(g.queues)...)
	if q := g.queues[name]; q.Exclusive && !g.errs() {
		g.at.conn = q.owner
	}
	return name
}

// exchange returns the name of an exchange, which mostly exists.
func (g *generator) exchange() string {
	switch {
	case g.errs():
		return g.oneOf("", g.anyExchangeName(), "missing", "x0\r\n", "amq.x", "amq.match", "amq.rabbitmq.trace")
	case len(g.exchanges) == 0 || g.chance(10):
		return g.oneOf("amq.direct", "amq.fanout", "amq.topic", "amq.headers")
	}
	return g.oneOf(sortedKeys(g.exchanges)...)
}

// integer returns n, which is small, in one of the widths that clients use.
func (g *generator) integer(n int) any {
	return g.anyOf(int64(n), int64(n), int32(n), int32(n), int16(n), int8(n))
}

// oddValue returns a value that most arguments refuse.
func (g *generator) oddValue() any {
	return g.anyOf(-1, 0, 256, int32(hour), uint8(200), 315_360_000_001, "", "5", "text", []byte("bytes"), true, false, 1.5, nil, []any{}, fields{})
}

func (g *generator) queueArguments(quorum bool) fields {
	args := fields{}
	set := func(name string, wanted bool, value any) {
		if wanted {
			args[name] = value
		}
	}
	set("x-queue-type", g.chance(10), "classic")
	set("x-queue-type", quorum, "quorum")
	set("x-max-length", g.with(lengthLimits, 60), g.integer(g.IntN(5)))
	set("x-max-length-bytes", g.with(lengthLimits, 25), g.integer(g.IntN(20)))
	set("x-overflow", g.with(lengthLimits, 60), g.oneOf("drop-head", "reject-publish", "reject-publish-dlx"))
	if quorum && args["x-overflow"] != nil && g.chance(80) {
		args["x-overflow"] = "drop-head"
	}
	if g.with(deadLetters, 75) {
		args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = "", g.anyQueueName()
		if g.with(routing, 60) {
			args["x-dead-letter-exchange"], args["x-dead-letter-routing-key"] = g.exchange(), g.key()
		}
		if g.chance(30) {
			delete(args, "x-dead-letter-routing-key")
		}
	}
	set("x-message-ttl", g.with(expiry, 30), hour)
	set("x-message-ttl", g.with(expiry, 30) && !quorum, g.integer(0))
	set("x-expires", g.with(expiry, 20), g.anyOf(hour, int32(hour)))
	set("x-max-priority", g.with(priorities, 70) && (!quorum || g.errs()), g.integer(g.IntN(6)))
	set("x-single-active-consumer", g.with(singleActive, 60), g.chance(90))
	set("x-delivery-limit", quorum && g.chance(60) || g.errs() && g.chance(10), g.integer(g.IntN(4)-1))
	set("x-queue-mode", g.chance(4) && (!quorum || g.errs()), g.oneOf("lazy", "default"))
	set("x-unknown", g.chance(5), g.oddValue())
	if g.errs() {
		name := g.oneOf("x-queue-type", "x-max-length", "x-max-length-bytes", "x-overflow", "x-dead-letter-exchange", "x-dead-letter-routing-key",
			"x-message-ttl", "x-expires", "x-max-priority", "x-single-active-consumer", "x-delivery-limit", "x-queue-mode", "x-queue-version",
			"x-consumer-timeout", "x-queue-leader-locator", "x-queue-master-locator", "x-dead-letter-strategy", "x-quorum-initial-group-size",
			"x-max-in-memory-length", "x-max-age", "x-stream-max-segment-size-bytes", "x-initial-cluster-size")
		args[name] = g.oddValue()
		if g.chance(40) {
			args[name] = g.anyOf(2, "balanced", "client-local", "at-most-once", "1h")
		}
		if n, _ := args[name].(int); n >= 0 && n < hour || args[name] == uint8(200) {
			set(name, name == "x-message-ttl" || name == "x-expires" || name == "x-consumer-timeout", g.anyOf(hour, -1, "5", 1.5, nil))
		}
	}
	return args
}

func (g *generator) declareQueue() []act {
	quorum := g.with(quorumQueues, 70)
	m := wire.QueueDeclare{Queue: g.anyQueueName(), Durable: quorum || g.chance(50), Arguments: bt.Table(g.queueArguments(quorum))}
	if !quorum || g.errs() {
		m.Exclusive, m.AutoDelete = g.with(lifetimes, 25), g.with(lifetimes, 30)
		if g.with(lifetimes, 20) && len(g.queues) < 5 {
			m.Queue = ""
		}
	}
	if q := g.queues[m.Queue]; q != nil && !g.errs() {
		m = *q.QueueDeclare
	} else if q != nil && g.chance(50) {
		m.Durable, m.Exclusive, m.AutoDelete = q.Durable, q.Exclusive, q.AutoDelete
	}
	if g.errs() {
		flag := bt.Pick(g.Rand, &m.Durable, &m.Exclusive, &m.AutoDelete)
		*flag = !*flag
	}
	if m.Passive = g.chance(10); m.Passive || g.errs() {
		m.Queue = g.queue()
	}
	if len(g.replyTo) > 0 && g.chance(15) {
		m.Queue = g.oneOf(g.replyTo...)
	}
	m.NoWait = m.Queue != "" && g.chance(8)
	return do(&m)
}

func (g *generator) purge() []act {
	return do(&wire.QueuePurge{Queue: g.queue(), NoWait: g.chance(10)})
}

func (g *generator) deleteQueue() []act {
	m := wire.QueueDelete{Queue: g.queue(), NoWait: g.chance(10)}
	if !g.queues[m.Queue].quorum() || g.errs() {
		m.IfEmpty, m.IfUnused = g.chance(30), g.chance(30)
	}
	return do(&m)
}

func (g *generator) declareExchange() []act {
	m := wire.ExchangeDeclare{
		Exchange: g.anyExchangeName(), Type: g.oneOf("direct", "fanout", "topic", "topic", "headers"),
		Durable: g.chance(50), AutoDelete: g.with(lifetimes, 40), Internal: g.chance(10),
	}
	args := fields{}
	if g.chance(35) {
		args["alternate-exchange"] = g.oneOf(g.anyExchangeName(), g.anyExchangeName(), "amq.fanout", "")
	}
	if g.errs() {
		args[g.oneOf("alternate-exchange", "x-unknown")] = g.oddValue()
	}
	m.Arguments = bt.Table(args)
	if x := g.exchanges[m.Exchange]; x != nil && !g.errs() {
		m = *x
	} else if x != nil && g.chance(70) {
		m.Type, m.Durable = x.Type, x.Durable
	}
	if g.errs() {
		m.Type = g.oneOf("", "Direct", "x-unheard-of")
	}
	if m.Passive = g.chance(15); m.Passive || g.errs() {
		m.Exchange = g.exchange()
	}
	m.NoWait = g.chance(8)
	return do(&m)
}

func (g *generator) deleteExchange() []act {
	return do(&wire.ExchangeDelete{Exchange: g.exchange(), IfUnused: g.chance(40), NoWait: g.chance(10)})
}

func (g *generator) words(choices ...string) string {
	words := make([]string, bt.Pick(g.Rand, 0, 1, 1, 1, 1, 2, 2, 2, 3, 4))
	for i := range words {
		words[i] = g.oneOf(choices...)
	}
	return strings.Join(words, ".")
}

func (g *generator) key() string {
	if g.chance(10) {
		return g.words("a", "A", "", "*", "#", "q0")
	}
	return g.words("a", "a", "b")
}

// matchable returns headers from a small stock, so that bindings often match.
func (g *generator) matchable() fields {
	headers := fields{}
	for range g.IntN(3) {
		headers[g.oneOf("h", "h", "i", "x-h")] = g.anyOf(1, 1, 1, int8(1), 2, 1.0, float32(1), "1", []byte("1"), true, nil, []any{1}, fields{"n": 1})
	}
	return headers
}

func (g *generator) bind() []act {
	source, key, args := g.exchange(), g.key(), fields{}
	kind := strings.TrimPrefix(source, "amq.")
	if x := g.exchanges[source]; x != nil {
		kind = x.Type
	}
	if kind == "topic" || g.chance(5) {
		key = g.words("a", "a", "b", "*", "*", "#", "#", "", "a*")
	}
	if kind == "headers" || g.chance(8) {
		if args = g.matchable(); g.chance(75) {
			args["x-match"] = g.oneOf("all", "any", "all-with-x", "any-with-x")
		}
		if g.errs() {
			args["x-match"] = g.oddValue()
		}
	}
	if g.chance(25) {
		return do(&wire.ExchangeBind{Source: source, Destination: g.exchange(), RoutingKey: key, Arguments: bt.Table(args), NoWait: g.chance(8)})
	}
	return do(&wire.QueueBind{Exchange: source, Queue: g.queue(), RoutingKey: key, Arguments: bt.Table(args), NoWait: g.chance(8)})
}

func (g *generator) unbind() []act {
	bound := g.bind()[0].method
	if len(g.bindings) > 0 && g.chance(80) {
		bound = bt.Pick(g.Rand, g.bindings...)
	}
	if m, ok := bound.(*wire.ExchangeBind); ok {
		return do((*wire.ExchangeUnbind)(m))
	}
	m := bound.(*wire.QueueBind)
	return do(&wire.QueueUnbind{Exchange: m.Exchange, Queue: m.Queue, RoutingKey: m.RoutingKey, Arguments: m.Arguments})
}

package soak_test

import (
	"fmt"
	"math/rand/v2"
	"strconv"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// flow is one publisher's messages, and the queues where they should end.
type flow struct {
	name string
	// rate is in messages a second.
	rate float64
	// exchange is the type of the exchange that bears the flow's name. Without one,
	// messages go straight to the queue of that name.
	exchange     string
	exchangeArgs amqp.Table
	// through, if set, are the arguments of a queue that bears its name and has no consumer.
	through amqp.Table
	// shape changes a new message, which is small and persistent.
	shape func(m *message)
	// transacted has it publish in transactions, and deduplicated send everything twice.
	transacted, deduplicated bool
	sinks                    []*sink

	messages []*message // by number; guarded by the ledger
	// Owned by the publisher of the moment.
	unanswered, answered []*message
}

// sink is a queue and its only consumer.
type sink struct {
	queue string
	args  amqp.Table
	keys  []string
	// wants, if set, chooses the messages that should come here.
	wants func(m *message) bool
	// unordered says that its messages may overtake one another.
	unordered bool
	// transacted has the consumer commit each ack.
	transacted bool
	// away, if set, says when there is no consumer.
	away func(elapsed time.Duration) bool
	// settle, if set, takes the place of an ack.
	settle func(m *message, d *amqp.Delivery) error

	copies []receipt    // by number; guarded by the ledger
	latest map[lane]int // the number last seen for the first time
}

func deadLettersTo(queue string) amqp.Table {
	return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func newFlows(cycle time.Duration) []*flow {
	halfTransient := func(m *message) { m.transient = rand.N(2) == 0 }
	waiting := func(m *message) { m.wait = rand.N(cycle).Truncate(time.Millisecond) }
	everyFifth := func(m *message) bool { return m.number%5 == 0 }
	return []*flow{
		{name: "plain", rate: 400, shape: halfTransient, sinks: []*sink{{queue: "plain"}}},
		{name: "large", rate: 4, sinks: []*sink{{queue: "large"}},
			shape: func(m *message) { halfTransient(m); m.size = 30<<10 + rand.N(1<<20) }},
		{name: "fanout", rate: 100, exchange: "fanout", shape: halfTransient, sinks: []*sink{
			{queue: "fanout.classic", keys: []string{""}},
			{queue: "fanout.quorum", keys: []string{""}, args: amqp.Table{"x-queue-type": "quorum", "x-delivery-limit": 1000}},
			{queue: "fanout.slow", keys: []string{""}, away: partOf(cycle, 0.8)},
		}},
		{name: "topic", rate: 100, exchange: "topic", sinks: []*sink{
			{queue: "topic.all", keys: []string{"#", "*.0.*"}},
			{queue: "topic.some", keys: []string{"order.0.#"}, wants: everyFifth},
		}},
		{name: "priority", rate: 100, shape: func(m *message) { m.priority = rand.N[uint8](5) },
			sinks: []*sink{{queue: "priority", args: amqp.Table{"x-max-priority": 4}, away: partOf(cycle/4, 0.5)}}},
		{name: "expiring", rate: 100, through: deadLettersTo("expired"), shape: waiting,
			sinks: []*sink{{queue: "expired", unordered: true}}},
		{name: "rejecting", rate: 100, sinks: []*sink{
			{queue: "rejecting", args: deadLettersTo("rejected"), settle: func(m *message, d *amqp.Delivery) error {
				if everyFifth(m) {
					return d.Reject(false)
				}
				return d.Ack(false)
			}},
			{queue: "rejected", wants: everyFifth},
		}},
		{name: "delayed", rate: 100, exchange: "x-delayed-message", exchangeArgs: amqp.Table{"x-delayed-type": "fanout"},
			shape: waiting, sinks: []*sink{{queue: "due", keys: []string{""}, unordered: true}}},
		{name: "retried", rate: 50, sinks: []*sink{{queue: "retried", args: amqp.Table{"x-delayed-retry-min": 50}, unordered: true,
			settle: func(m *message, d *amqp.Delivery) error {
				if count, _ := d.Headers["x-delivery-count"].(int64); everyFifth(m) && count < 2 {
					return d.Nack(false, true)
				}
				return d.Ack(false)
			}}}},
		{name: "unique", rate: 50, deduplicated: true,
			sinks: []*sink{{queue: "unique", args: amqp.Table{"x-dedup-window": time.Minute.Milliseconds()}}}},
		{name: "careless", rate: 20, exchange: "fanout", exchangeArgs: amqp.Table{"alternate-exchange": "missing"},
			sinks: []*sink{{queue: "found"}}},
		{name: "committed", rate: 40, transacted: true, sinks: []*sink{{queue: "committed", transacted: true}}},
		{name: "backlog", rate: 400, shape: func(m *message) { halfTransient(m); m.size += 2 << 10 },
			sinks: []*sink{{queue: "backlog", away: partOf(cycle, 0.7)}}},
		// These stay to the end, each in whatever file was being written when it came.
		{name: "pinned", rate: 2, sinks: []*sink{{queue: "pinned", away: func(time.Duration) bool { return true }}}},
	}
}

// partOf chooses the first part of each period.
func partOf(period time.Duration, part float64) func(time.Duration) bool {
	return func(elapsed time.Duration) bool { return float64(elapsed%period) < part*float64(period) }
}

func (f *flow) declare(ch *bt.Channel) {
	if f.exchange != "" {
		ch.DeclareExchange(f.name, f.exchange, bt.Durable, f.exchangeArgs)
	}
	if f.through != nil {
		ch.DeclareQueue(f.name, bt.Durable, f.through)
	}
	for _, k := range f.sinks {
		ch.Bind(ch.DeclareQueue(k.queue, bt.Durable, k.args), f.name, k.keys...)
	}
}

func (f *flow) send(ch *amqp.Channel, m *message) (*amqp.DeferredConfirmation, error) {
	p := amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: m.priority, Type: f.name,
		MessageId: strconv.Itoa(m.number), Body: bt.Body(m.number, m.size)}
	if m.transient {
		p.DeliveryMode = amqp.Transient
	}
	if f.through != nil {
		p.Expiration = fmt.Sprint(m.wait.Milliseconds())
	} else if m.wait > 0 {
		p.Headers = amqp.Table{"x-delay": m.wait.Milliseconds()}
	}
	if f.exchange == "" {
		return ch.PublishWithDeferredConfirm("", f.name, false, false, p)
	}
	return ch.PublishWithDeferredConfirm(f.name, fmt.Sprintf("order.%d.%d", m.number%5, m.number), false, false, p)
}

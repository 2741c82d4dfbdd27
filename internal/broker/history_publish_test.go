package broker_test

import (
	"fmt"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// delayedExchange leads to a history's queue.
const delayedExchange = "delayed"

func milliseconds(hours int) int64 { return int64(hours) * time.Hour.Milliseconds() }

// newMessages returns messages that are sent together. Those of one moment die in
// the order of delivery, and how the broker batches them must not matter. So if
// they have deadlines, they share a priority.
func (h *history) newMessages(count int) []*modelMessage {
	ownTTLs := h.timed && h.rng.IntN(2) == 0
	priority, firstID := uint8(h.rng.IntN(10)), h.rng.IntN(100)
	messages := make([]*modelMessage, count)
	for i := range messages {
		h.published++
		size := bt.Pick(h.rng, 20, 20, 100, 100, 100, 600, 3000)
		if h.rng.IntN(150) == 0 {
			size = bt.Pick(h.rng, 33*kib, 33*kib, 33*kib, 140*kib)
		}
		m := &modelMessage{number: h.published, size: size + h.rng.IntN(size), priority: priority, persistent: h.rng.IntN(4) > 0}
		if !ownTTLs && h.queue.ttl == 0 {
			m.priority = uint8(h.rng.IntN(10))
		} else if ownTTLs && h.rng.IntN(5) > 0 {
			m.ttl = h.someHours()
		}
		if h.rng.IntN(2) == 0 {
			m.id = fmt.Sprint(firstID + i)
		}
		messages[i] = m
	}
	return messages
}

// frames publishes m. A brief expiration, in milliseconds, takes the place of its TTL.
func (h *history) frames(m *modelMessage, brief string, delay int) []byte {
	p, to := wire.BasicProperties{Priority: &m.priority, MessageID: &m.id}, wire.BasicPublish{RoutingKey: h.queue.name}
	if m.persistent {
		p.DeliveryMode = new(amqp.Persistent)
	}
	if brief != "" {
		p.Expiration = &brief
	} else if m.ttl > 0 {
		p.Expiration = new(fmt.Sprint(milliseconds(m.ttl)))
	}
	if delay > 0 {
		p.Headers, to.Exchange = bt.Table(map[string]any{"x-delay": milliseconds(delay)}), delayedExchange
	}
	return bt.MessageFrames(1, to, p.Append(nil), string(bt.Body(m.number, m.size)))
}

// publish sends a burst. How the broker batches it must not matter, and a limit
// would make it matter, so a queue that has one gets each message by itself.
func (h *history) publish() {
	count := bt.Pick(h.rng, 1, 3, 10, 70)
	expiration := bt.Pick(h.rng, "", "", "", "0", "1")
	if h.queue.limited() && expiration == "1" {
		expiration = "0"
	}
	h.note("publish %d from number %d, some with expiration %q", count, h.published+1, expiration)
	var burst [][]byte
	for i, m := range h.newMessages(count) {
		brief := bt.Pick(h.rng, "", expiration)
		if brief != "" {
			m.priority = 0
		}
		burst = append(burst, h.frames(m, brief, 0))
		taken := h.queue.publish(m, brief != "")
		if h.queue.limited() || i == count-1 {
			h.send(burst, taken)
			burst = nil
		}
	}
}

// delay publishes through the delayed exchange, unless the way in which the
// messages are batched as they come due would matter.
func (h *history) delay() {
	q := h.queue
	if q.retryMin > 0 || q.limited() && (q.overflow != "drop-head" || q.maxPriority > 0 || q.quorum) {
		return
	}
	var burst [][]byte
	for _, m := range h.newMessages(bt.Pick(h.rng, 1, 10, 70)) {
		if m.ttl > 0 || q.ttl > 0 {
			m.priority = 0
		}
		hours := h.someHours()
		m.due, q.delayed = q.now+hours, append(q.delayed, m)
		burst = append(burst, h.frames(m, "", hours))
	}
	h.note("delay %d up to number %d", len(burst), h.published)
	h.send(burst, true)
}

func (h *history) send(burst [][]byte, taken bool) {
	h.raw.Write(append(burst, bt.MethodFrame(1, &wire.BasicQos{}))...) // Its -ok follows the confirms.
	for answers := 0; ; answers++ {
		switch answer := h.raw.Next().(type) {
		case *wire.BasicQosOk:
			bt.Equal(h.t, "having been answered", answers > 0, true)
			h.compareCounts(h.neverPaged)
			return
		default:
			_, acked := answer.(*wire.BasicAck)
			bt.Equal(h.t, fmt.Sprintf("%v being an ack", answer.ID()), acked, taken)
		}
	}
}

// transact acks a few messages and publishes a few as one, on a connection of its own.
func (h *history) transact() {
	raw, held := h.raw, h.held
	h.raw, h.held = h.dial(), nil
	defer func() {
		h.raw.Close()
		h.raw, h.held = raw, held
	}()
	h.raw.Call(&wire.TxSelect{})
	for range h.rng.IntN(3) {
		h.get()
	}
	for _, m := range h.held {
		h.raw.Send(&wire.BasicAck{DeliveryTag: m.tag})
	}
	commit, messages := h.rng.IntN(4) > 0, h.newMessages(1+h.rng.IntN(4))
	for _, m := range messages {
		m.size = min(m.size, kib) // Open transactions may take half of the smallest budget.
		h.raw.Write(h.frames(m, "", 0))
	}
	h.note("transaction of %d acks, and %d up to number %d, committed: %v", len(h.held), len(messages), h.published, commit)
	switch {
	case !commit:
		h.raw.Call(&wire.TxRollback{})
		h.reopenChannel()
	case h.queue.refuses(messages...):
		h.raw.Send(&wire.TxCommit{})
		h.raw.WantChannelClose(406, "PRECONDITION_FAILED - transaction not committed")
		h.judge("requeue", 0, len(h.held))
	default:
		h.raw.Call(&wire.TxCommit{})
		for _, m := range messages {
			if h.queue.accept(m) {
				h.queue.add(m)
				h.queue.trim() // a limit acts on each in turn, as on any publishes
			}
		}
		h.judge("ack", 0, len(h.held))
	}
}

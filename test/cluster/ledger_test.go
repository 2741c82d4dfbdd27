package cluster_test

import (
	"fmt"
	"slices"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// ledger is what clients have done and been told, and the promises that it shows broken.
type ledger struct {
	bt.Findings

	mu       sync.Mutex
	entries  []*entry       // by number
	latest   map[origin]int // the number last seen for the first time
	confirms int
}

// entry is one message.
type entry struct {
	number int
	origin
	size      int
	confirmed bool
	// fresh counts its deliveries that were not marked as repeats, and taken those
	// that were acked, in the queue where it should end.
	fresh, taken int
	seen         bool // a consumer has had it, and has acked or rejected it
	buried       bool // its ack has been committed
	// with is the first message of its transaction.
	with *entry
}

// origin is what messages share if they must keep their order.
type origin struct {
	queue    string
	channel  *amqp.Channel
	priority uint8
}

func (e *entry) String() string { return fmt.Sprintf("message %d of %s", e.number, e.queue) }

// doomed reports that consumers reject it, so that it should end as a dead letter.
func (e *entry) doomed() bool { return e.queue == "work" && e.number%5 == 0 }

func (e *entry) publishing() amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Priority: e.priority, MessageId: fmt.Sprint(e.number), Body: bt.Body(e.number, e.size)}
}

func (l *ledger) add(from origin, size int) *entry {
	l.mu.Lock()
	defer l.mu.Unlock()
	e := &entry{number: len(l.entries), origin: from, size: size}
	l.entries = append(l.entries, e)
	return e
}

func (l *ledger) confirm(entries ...*entry) {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range entries {
		e.confirmed = true
		l.confirms++
	}
}

func (l *ledger) bury(d *amqp.Delivery) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if number := bt.NumberOf(string(d.Body)); number >= 0 && number < len(l.entries) {
		l.entries[number].buried = true
	}
}

// settled reports that a consumer has acked or rejected the message with that number.
func (l *ledger) settled(number int) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	return l.entries[number].seen
}

// reader is one consumer's view of one queue.
type reader struct {
	*ledger
	queue string
	// first says that the queue has had no other, so that nothing is a repeat.
	first bool
}

func (l *ledger) reader(queue string, first bool) *reader { return &reader{l, queue, first} }

// settle checks a delivery, and acks or rejects it.
func (r *reader) settle(d *amqp.Delivery) error {
	if r.check(d) {
		return d.Ack(false)
	}
	return d.Reject(false)
}

func (r *reader) check(d *amqp.Delivery) (ack bool) {
	r.mu.Lock()
	defer r.mu.Unlock()
	number := bt.NumberOf(string(d.Body))
	if number < 0 || number >= len(r.entries) || len(d.Body) != r.entries[number].size {
		r.Report("invented: %s delivered %.40q", r.queue, d.Body)
		return true
	}
	e := r.entries[number]
	if r.queue == "dead" && e.doomed() { // A move between groups is at least once.
		e.taken++
		return true
	}
	if r.queue != e.queue {
		r.Report("invented: %s delivered %v", r.queue, e)
	}
	if e.buried {
		r.Report("undone: the ack of %v had been committed", e)
	}
	if r.first || !d.Redelivered {
		if e.fresh++; e.fresh > 1 {
			r.Report("stored twice: %v", e)
		}
	}
	// Consumers that compete for a queue see it in no one order.
	if !e.seen && r.queue != "work" {
		if latest := r.latest[e.origin]; latest > number {
			r.Report("out of order: %v came after %d", e, latest)
		}
		r.latest[e.origin] = number
	}
	if e.seen = true; !e.doomed() {
		e.taken++
	}
	return !e.doomed()
}

// audit returns the findings, once every queue has been emptied. The excused
// queues have lost their only disk.
func (l *ledger) audit(excused ...string) []string {
	l.mu.Lock()
	defer l.mu.Unlock()
	for _, e := range l.entries {
		if e.confirmed && e.taken == 0 && !slices.Contains(excused, e.queue) {
			l.Report("lost: %v was confirmed", e)
		}
		if e.with != nil && e.taken != e.with.taken {
			l.Report("torn: %v and %v were one transaction", e.with, e)
		}
	}
	return l.Found()
}

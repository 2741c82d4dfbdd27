package client

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The headers with which a retried message remembers its past.
const (
	attemptHeader  = "retry-attempt"
	exchangeHeader = "retry-exchange"
	keyHeader      = "retry-key"
)

// defaultRequeueDelay is the pause before a failed message goes back to a queue
// that has no retry queues.
const defaultRequeueDelay = time.Second

// Delivery is a message taken from a queue. The broker keeps the message until
// the delivery is settled, which happens once: by the result of a [Handler], or
// by one of the methods here.
type Delivery struct {
	// Message has the exchange and key of the first publish, also on a retry.
	Message
	// Queue is where it was taken from.
	Queue string
	// Attempt is 1, plus the retries that [Queue.WithRetries] has given it.
	Attempt int
	// Redelivered says that the broker may have handed out this attempt before,
	// so that its work may already be done.
	Redelivered bool

	client       *Client
	ch           *channel
	raw          *amqp.Delivery
	requeueDelay time.Duration
	settled      atomic.Bool
	onSettled    func() // can be nil
}

func (c *Client) newDelivery(ch *channel, queue string, raw *amqp.Delivery) *Delivery {
	d := &Delivery{
		Queue: queue, Redelivered: raw.Redelivered,
		client: c, ch: ch, raw: raw, requeueDelay: defaultRequeueDelay,
	}
	d.Message, d.Attempt = original(raw, queue)
	return d
}

// original undoes what a retry did to a message, and returns its attempt.
func original(raw *amqp.Delivery, queue string) (m Message, attempt int) {
	m = messageOf(raw)
	count, retried := m.Headers[attemptHeader].(int32)
	if !retried {
		return m, 1
	}
	m.Exchange, _ = m.Headers[exchangeHeader].(string)
	m.Key, _ = m.Headers[keyHeader].(string)
	m.Headers = maps.Clone(m.Headers)
	for _, name := range [...]string{attemptHeader, exchangeHeader, keyHeader} {
		delete(m.Headers, name)
	}
	// A dead letter that someone has put back starts afresh.
	if !strings.HasPrefix(lastDeath(m.Headers), Queue{Name: queue}.retryPrefix()) {
		return m, 1
	}
	return m, max(1, int(count))
}

// lastDeath returns the queue that the message was last dead-lettered from, if any.
func lastDeath(headers Table) string {
	deaths, _ := headers["x-death"].([]any)
	if len(deaths) == 0 {
		return ""
	}
	death, _ := deaths[0].(Table)
	queue, _ := death["queue"].(string)
	return queue
}

// Ack tells the broker that the work is done, and that it can forget the message.
// Brokers do not answer acks, so one sent as the connection fails can be lost.
// After a reconnect Ack returns [ErrStale] and sends nothing, as do the other methods.
func (d *Delivery) Ack() error { return d.settle(d.ack) }

// DeadLetter gives the message up. It goes to the queue's dead-letter queue or
// exchange, and is dropped if there is none.
func (d *Delivery) DeadLetter() error { return d.settle(func() error { return d.reject(false) }) }

// Retry has the message delivered again later. In a queue declared
// [Queue.WithRetries], it waits on the broker for the next delay, or is
// dead-lettered if none is left. In any other, Retry waits for a second, or until
// ctx ends, and then puts it back.
func (d *Delivery) Retry(ctx context.Context) error {
	return d.settle(func() error { return d.retry(ctx, ctx) })
}

func (d *Delivery) settle(how func() error) error {
	if d.ch == nil {
		return invalid("delivery: it did not come from a broker")
	}
	if d.settled.Swap(true) {
		return ErrSettled
	}
	if d.onSettled != nil {
		defer d.onSettled()
	}
	if d.ch.raw.IsClosed() {
		return ErrStale
	}
	return how()
}

func (d *Delivery) ack() error {
	return d.tell(func(ch *amqp.Channel) error { return ch.Ack(d.raw.DeliveryTag, false) })
}

func (d *Delivery) reject(requeue bool) error {
	return d.tell(func(ch *amqp.Channel) error { return ch.Reject(d.raw.DeliveryTag, requeue) })
}

func (d *Delivery) tell(op func(*amqp.Channel) error) error {
	if d.ch.use(op) != nil {
		return ErrStale
	}
	return nil
}

// retry acks the message only once its copy is confirmed, so that a failure in
// between repeats it rather than loses it. The end of pause cuts short the wait
// before a requeue.
func (d *Delivery) retry(ctx, pause context.Context) (err error) {
	switch q := d.client.topology.queue(d.Queue); {
	case q.retries == nil:
	case d.Attempt > len(q.retries):
		return d.reject(false)
	default:
		if err = d.client.Publish(ctx, d.nextAttempt(q.retryQueue(q.retries[d.Attempt-1]))); err == nil {
			return d.ack()
		}
		err = fmt.Errorf("requeued instead of retried: %w", err)
	}
	sleep(pause, d.requeueDelay)
	return errors.Join(err, d.reject(true))
}

// nextAttempt is the message as it arrived, whatever a handler has set in d,
// addressed to a retry queue.
func (d *Delivery) nextAttempt(retryQueue string) Message {
	m, _ := original(d.raw, d.Queue)
	m.Headers = with(m.Headers, attemptHeader, int32(d.Attempt+1))
	m.Headers[exchangeHeader], m.Headers[keyHeader] = m.Exchange, m.Key
	// CC would send copies elsewhere, and the broker writes the others itself.
	maps.DeleteFunc(m.Headers, func(name string, _ any) bool {
		return name == "CC" || name == "x-death" || name == "x-delivery-count" ||
			strings.HasPrefix(name, "x-first-death-") || strings.HasPrefix(name, "x-last-death-")
	})
	// A TTL would cut the delay short, and the publisher's UserID may not be ours to claim.
	m.Exchange, m.Key, m.TTL, m.UserID = "", retryQueue, 0, ""
	return m
}

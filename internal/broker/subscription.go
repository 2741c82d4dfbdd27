package broker

import (
	"errors"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Direct reply-to. A requester consumes from ReplyQueue, and gets a queue of its
// own that is reached only by an address that nobody can guess. Being a queue,
// it keeps a slow requester's replies within the memory budget.
const (
	ReplyQueue         = "amq.rabbitmq.reply-to"
	replyPrefix        = ReplyQueue + "."
	replyAddressLength = len(replyPrefix) + 22
)

func (b *Broker) replyQueue(v *topology.VHost, address string) *topology.Queue {
	if !strings.HasPrefix(address, replyPrefix) {
		return nil
	}
	found, _ := b.replies.Load(address)
	if q, _ := found.(*topology.Queue); q != nil && q.VHost == v {
		return q
	}
	return nil
}

// Subscription is a consumer and its queue. The caller sets Sink, NoAck,
// Exclusive and Arguments, and Subscribe the rest.
type Subscription struct {
	queue.Consumer
	Arguments wire.Table
	Queue     *topology.Queue
	// Timeout is how long a delivery may stay unacked, or 0 for ever.
	Timeout time.Duration
	// ReplyAddress is set for a direct reply-to consumer.
	ReplyAddress string
}

// Subscribe starts a consumer.
func (s *Session) Subscribe(w *queue.Work, sub *Subscription, name string) (err error) {
	if name == ReplyQueue {
		if !sub.NoAck {
			return wire.Errorf(wire.PreconditionFailed, "reply consumer cannot acknowledge")
		}
		sub.ReplyAddress = topology.RandomName(replyPrefix)
		sub.Queue = s.broker.topology.ReplyQueue(s.vhost, sub.ReplyAddress)
		s.broker.replies.Store(sub.ReplyAddress, sub.Queue)
	} else {
		if sub.Queue, err = s.Queue(topology.Read, name); err != nil {
			return err
		}
		if err := sub.configure(sub.Arguments); err != nil {
			return err
		}
	}
	switch err := sub.Queue.Subscribe(w, &sub.Consumer); {
	case errors.Is(err, queue.ErrDeleted):
		return s.vhost.NotFound("queue", sub.Queue.Name)
	case err != nil:
		return wire.Errorf(wire.AccessRefused, "%s %s", sub.Queue, err)
	}
	return nil
}

// MayConsume returns an error if the user has lost the right to a subscription.
func (s *Session) MayConsume(sub *Subscription) error {
	if sub.ReplyAddress != "" {
		return nil
	}
	return s.Permit(topology.Read, "queue", sub.Queue.Name)
}

func (sub *Subscription) configure(arguments wire.Table) error {
	invalid := func(name string, cause any) error {
		return wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for %s: %s", name, sub.Queue, cause)
	}
	if f, given := arguments.Get("x-priority"); given {
		var ok bool
		if sub.Priority, ok = f.Int(); !ok {
			return invalid("x-priority", "it must be an integer")
		}
	}
	if _, given := arguments.Get("x-stream-offset"); given {
		return invalid("x-stream-offset", "the queue is not a stream")
	}
	sub.Timeout = sub.Queue.Settings().ConsumerTimeout
	if f, given := arguments.Get(topology.ArgConsumerTimeout); given {
		var err error
		if sub.Timeout, err = topology.Milliseconds(f, 0); err != nil {
			return invalid(topology.ArgConsumerTimeout, err)
		}
	}
	return nil
}

// Unsubscribe ends a consumer, and with it a queue that lived only for consumers.
func (s *Session) Unsubscribe(w *queue.Work, sub *Subscription) {
	q, b := sub.Queue, s.broker
	switch last := q.Unsubscribe(w, &sub.Consumer); {
	case sub.ReplyAddress != "":
		b.replies.Delete(sub.ReplyAddress)
		_, _ = q.Delete(w, 0) // it fails only on a condition
	case last && q.AutoDelete && !b.stopping.Load():
		_, _, _ = b.topology.DeleteQueue(w, q, queue.IfUnused) // a new consumer has saved it
	}
}

// WithDeliveryCount returns the properties that a client sees of a message that
// has been returned. They are built in scratch.
func WithDeliveryCount(d *queue.Delivery, scratch *[2][]byte) wire.Properties {
	const header = "x-delivery-count"
	scratch[0] = without(scratch[0][:0], d.Properties.Headers(), header).AppendInt64(header, d.Returns)
	scratch[1] = d.Properties.WithHeaders(scratch[1][:0], scratch[0])
	return scratch[1]
}

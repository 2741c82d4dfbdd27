package broker

import (
	"fmt"
	"strconv"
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
	ReplyQueue  = "amq.rabbitmq.reply-to"
	replyPrefix = ReplyQueue + "."
)

// An address is the prefix and 22 random characters, and in a cluster then a dot
// and the number of the requester's node.
func splitReplyAddress(address string) (node uint64, ok bool) {
	rest, ok := strings.CutPrefix(address, replyPrefix)
	random, number, clustered := strings.Cut(rest, ".")
	var err error
	if clustered {
		node, err = strconv.ParseUint(number, 10, 32)
	}
	return node, ok && len(random) == 22 && err == nil
}

func isReplyAddress(address string) bool {
	_, ok := splitReplyAddress(address)
	return ok
}

func (b *Broker) newReplyAddress() string {
	if b.cluster == nil {
		return topology.RandomName(replyPrefix)
	}
	return fmt.Sprintf("%s.%d", topology.RandomName(replyPrefix), b.cluster.Number())
}

// replyQueue returns the queue that an address leads to, or nil. Whether one on
// another node is still there shows when it is used.
func (b *Broker) replyQueue(v *topology.VHost, address string) *topology.Queue {
	node, ok := splitReplyAddress(address)
	if !ok {
		return nil
	}
	if b.cluster != nil && uint32(node) != b.cluster.Number() {
		if site := b.cluster.ReplySite(uint32(node)); site != nil {
			return b.topology.ReplyQueue(v, address, site)
		}
	}
	found, _ := b.replies.Load(address)
	if q, _ := found.(*topology.Queue); q != nil && q.VHost == v {
		return q
	}
	return nil
}

// QueueToGetFrom returns the queue that a basic.get names.
func (s *Session) QueueToGetFrom(name string) (*topology.Queue, error) {
	return s.queueToRead(name, wire.NotImplemented, "basic.get not supported by volatile")
}

// queueToRead is Queue for reading, with the refusal that a reply address gets.
func (s *Session) queueToRead(name string, code wire.ReplyCode, refusal string) (*topology.Queue, error) {
	q, err := s.Queue(topology.Read, name)
	if err != nil && isReplyAddress(name) && s.Permit(topology.Read, "queue", name) == nil {
		return nil, wire.Errorf(code, "%s %s", refusal, s.vhost.Describe("queue", name))
	}
	return q, err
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
		sub.ReplyAddress = s.broker.newReplyAddress()
		sub.Queue = s.broker.topology.ReplyQueue(s.vhost, sub.ReplyAddress, nil)
		s.broker.replies.Store(sub.ReplyAddress, sub.Queue)
	} else {
		if sub.Queue, err = s.queueToRead(name, wire.PreconditionFailed, "only creator channel may consume from"); err != nil {
			return err
		}
		if err := sub.configure(sub.Arguments); err != nil {
			return err
		}
	}
	return sub.Queue.Refusal(sub.Queue.Subscribe(w, &sub.Consumer))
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
		if timeout, err := topology.Milliseconds(f, 0); err == nil { // RabbitMQ passes over any other value
			sub.Timeout = timeout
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

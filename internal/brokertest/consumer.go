package brokertest

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Consumer is a subscription whose deliveries a test reads in order.
type Consumer struct {
	Tag        string
	Deliveries <-chan amqp.Delivery

	t       testing.TB
	channel *Channel
}

// Subscribe starts a consumer that acks by hand.
func (ch *Channel) Subscribe(queue string, args amqp.Table) *Consumer {
	ch.t.Helper()
	return ch.subscribe(queue, false, args)
}

// SubscribeNoAck starts a consumer whose deliveries need no ack.
func (ch *Channel) SubscribeNoAck(queue string) *Consumer {
	ch.t.Helper()
	return ch.subscribe(queue, true, nil)
}

func (ch *Channel) subscribe(queue string, noAck bool, args amqp.Table) *Consumer {
	ch.t.Helper()
	tag := newPrefix()
	deliveries, err := ch.Consume(queue, tag, noAck, false, false, false, args)
	Must(ch.t, err)
	return &Consumer{Tag: tag, Deliveries: deliveries, t: ch.t, channel: ch}
}

// Next waits for the next delivery, which must have the given body.
func (c *Consumer) Next(body string) amqp.Delivery {
	c.t.Helper()
	delivery := Receive(c.t, "the delivery of "+abridged(body), c.Deliveries)
	Equal(c.t, "body", string(delivery.Body), body)
	return delivery
}

// Want is Next for each of the bodies.
func (c *Consumer) Want(bodies ...string) []amqp.Delivery {
	c.t.Helper()
	deliveries := make([]amqp.Delivery, len(bodies))
	for i, body := range bodies {
		deliveries[i] = c.Next(body)
	}
	return deliveries
}

// Cancel ends the subscription, and checks that the test has read all that was delivered.
func (c *Consumer) Cancel() {
	c.t.Helper()
	Must(c.t, c.channel.Cancel(c.Tag, false))
	for delivery := range c.Deliveries {
		c.t.Fatalf("the consumer also received %.100q", delivery.Body)
	}
}

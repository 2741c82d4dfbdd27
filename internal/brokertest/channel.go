package brokertest

import (
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Channel is an amqp091-go channel, with shorthands that fail the test on error.
type Channel struct {
	*amqp.Channel
	Conn *Conn

	t       testing.TB
	closed  chan *amqp.Error
	returns chan amqp.Return
}

// Text returns a persistent message with the given body.
func Text(body string) amqp.Publishing {
	return amqp.Publishing{DeliveryMode: amqp.Persistent, Body: []byte(body)}
}

// Name returns a name that no other test uses.
func (ch *Channel) Name() string { return ch.Conn.Broker.Name() }

// Queue declares a durable queue and returns its name.
func (ch *Channel) Queue(args amqp.Table) string {
	ch.t.Helper()
	return ch.DeclareQueue(ch.Name(), Durable, args)
}

// Exchange declares a durable exchange and returns its name.
func (ch *Channel) Exchange(kind string, args amqp.Table) string {
	ch.t.Helper()
	return ch.DeclareExchange(ch.Name(), kind, Durable, args)
}

// Flags are the switches of a declare. Combine them with |.
type Flags uint8

// Exclusive applies to queues only, and Internal to exchanges.
const (
	Durable Flags = 1 << iota
	AutoDelete
	Exclusive
	Internal

	Transient Flags = 0
)

// DeclareQueue declares a queue and returns its name.
func (ch *Channel) DeclareQueue(name string, flags Flags, args amqp.Table) string {
	ch.t.Helper()
	queue, err := ch.QueueDeclare(name, flags&Durable != 0, flags&AutoDelete != 0, flags&Exclusive != 0, false, args)
	Must(ch.t, err)
	return queue.Name
}

// DeclareExchange declares an exchange and returns its name.
func (ch *Channel) DeclareExchange(name, kind string, flags Flags, args amqp.Table) string {
	ch.t.Helper()
	Must(ch.t, ch.ExchangeDeclare(name, kind, flags&Durable != 0, flags&AutoDelete != 0, flags&Internal != 0, false, args))
	return name
}

// Bind binds a queue to an exchange with each of the keys.
func (ch *Channel) Bind(queue, exchange string, keys ...string) {
	ch.t.Helper()
	for _, key := range keys {
		Must(ch.t, ch.QueueBind(queue, key, exchange, false, nil))
	}
}

// BoundQueue declares a durable queue, binds it, and returns its name.
func (ch *Channel) BoundQueue(exchange string, keys ...string) string {
	ch.t.Helper()
	queue := ch.Queue(nil)
	ch.Bind(queue, exchange, keys...)
	return queue
}

// Delete deletes a queue and returns the count in delete-ok.
func (ch *Channel) Delete(queue string) int {
	ch.t.Helper()
	count, err := ch.QueueDelete(queue, false, false, false)
	Must(ch.t, err)
	return count
}

// Purge purges a queue and returns the count in purge-ok.
func (ch *Channel) Purge(queue string) int {
	ch.t.Helper()
	count, err := ch.QueuePurge(queue, false)
	Must(ch.t, err)
	return count
}

// Prefetch sets the limit of each consumer that starts from now on.
func (ch *Channel) Prefetch(count int) {
	ch.t.Helper()
	Must(ch.t, ch.Qos(count, 0, false))
}

// ChannelPrefetch sets the limit that the channel's consumers share.
func (ch *Channel) ChannelPrefetch(count int) {
	ch.t.Helper()
	Must(ch.t, ch.Qos(count, 0, true))
}

// Outcome is what a publisher hears about a mandatory message.
type Outcome string

// Returned stands for a return followed by an ack.
const (
	Acked    Outcome = "acked"
	Nacked   Outcome = "nacked"
	Returned Outcome = "returned"
)

// Offer publishes a mandatory message. In confirm mode it waits for the outcome;
// otherwise it reports Acked at once.
func (ch *Channel) Offer(exchange, key string, message amqp.Publishing) Outcome {
	ch.t.Helper()
	confirm, err := ch.PublishWithDeferredConfirm(exchange, key, true, false, message)
	Must(ch.t, err)
	if confirm == nil {
		return Acked
	}
	await(ch.t, "a confirm", confirm.Done())
	if ch.IsClosed() {
		ch.t.Fatalf("publishing closed the channel: %v", Receive(ch.t, "the close", ch.closed))
	}
	returned := len(ch.Returns()) > 0
	switch {
	case confirm.Acked() && returned:
		return Returned
	case confirm.Acked():
		return Acked
	case returned:
		ch.t.Fatal("a message was both returned and nacked")
	}
	return Nacked
}

// Send is Offer for a message that must reach a queue.
func (ch *Channel) Send(exchange, key string, message amqp.Publishing) {
	ch.t.Helper()
	Equal(ch.t, "outcome of publishing", ch.Offer(exchange, key, message), Acked)
}

// Put sends persistent messages to a queue through the default exchange.
func (ch *Channel) Put(queue string, bodies ...string) {
	ch.t.Helper()
	for _, body := range bodies {
		ch.Send("", queue, Text(body))
	}
}

// Returns takes the messages that have come back so far.
func (ch *Channel) Returns() []amqp.Return {
	returns := make([]amqp.Return, len(ch.returns))
	for i := range returns {
		returns[i] = <-ch.returns
	}
	return returns
}

// Inspect returns the queue's counts, from a passive declare.
func (ch *Channel) Inspect(queue string) amqp.Queue {
	ch.t.Helper()
	counts, err := ch.QueueDeclarePassive(queue, false, false, false, false, nil)
	Must(ch.t, err)
	return counts
}

// WantReady waits until the queue holds that many ready messages. Once a test has
// received what it expects, this also shows that nothing more was delivered.
func (ch *Channel) WantReady(queue string, count int) {
	ch.t.Helper()
	Eventually(ch.t, "the number of ready messages", func() int { return ch.Inspect(queue).Messages }, count)
}

// Take waits for a message with the given body to head the queue, and gets it unacked.
func (ch *Channel) Take(queue, body string) amqp.Delivery {
	ch.t.Helper()
	return ch.get(queue, body, false)
}

// WantQueue waits for these bodies in this order, removes them, and checks that
// nothing else is ready.
func (ch *Channel) WantQueue(queue string, bodies ...string) []amqp.Delivery {
	ch.t.Helper()
	deliveries := make([]amqp.Delivery, len(bodies))
	for i, body := range bodies {
		deliveries[i] = ch.get(queue, body, true)
	}
	extra, found, err := ch.Get(queue, true)
	Must(ch.t, err)
	if found {
		ch.t.Fatalf("after %q, the queue also held %.100q", bodies, extra.Body)
	}
	return deliveries
}

func (ch *Channel) get(queue, body string, noAck bool) (delivery amqp.Delivery) {
	ch.t.Helper()
	Eventually(ch.t, "basic.get finding "+abridged(body), func() bool {
		got, found, err := ch.Get(queue, noAck)
		Must(ch.t, err)
		delivery = got
		return found
	}, true)
	Equal(ch.t, "body", string(delivery.Body), body)
	return delivery
}

// WantClose waits for the broker to close the channel or its connection, with
// this code and a text that begins so. It returns the whole text.
func (ch *Channel) WantClose(code int, text string) string {
	ch.t.Helper()
	closed := Receive(ch.t, "the broker to close the channel", ch.closed)
	wantReply(ch.t, closed.Code, closed.Reason, code, text)
	return closed.Reason
}

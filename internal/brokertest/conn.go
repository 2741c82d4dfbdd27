package brokertest

import (
	"errors"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// Conn is an amqp091-go connection.
type Conn struct {
	*amqp.Connection
	Broker *Broker

	t testing.TB
}

// Dial opens a connection with the client's default settings.
func (b *Broker) Dial(t testing.TB) *Conn {
	t.Helper()
	return b.DialConfig(t, amqp.Config{})
}

// DialConfig opens a connection with the given settings.
func (b *Broker) DialConfig(t testing.TB, config amqp.Config) *Conn {
	t.Helper()
	conn, err := amqp.DialConfig(b.uri.String(), config)
	Must(t, err)
	// The error is dropped, because many tests end with the connection already closed.
	t.Cleanup(func() { _ = conn.CloseDeadline(time.Now().Add(Patience)) })
	return &Conn{Connection: conn, Broker: b, t: t}
}

// Channel opens a channel in confirm mode on a connection of its own.
func (b *Broker) Channel(t testing.TB) *Channel {
	t.Helper()
	return b.Dial(t).Channel()
}

// Channel opens a channel in confirm mode.
func (c *Conn) Channel() *Channel {
	c.t.Helper()
	ch := c.PlainChannel()
	Must(c.t, ch.Confirm(false))
	return ch
}

// TxChannel opens a transactional channel.
func (c *Conn) TxChannel() *Channel {
	c.t.Helper()
	ch := c.PlainChannel()
	Must(c.t, ch.Tx())
	return ch
}

// PlainChannel opens a channel with neither confirms nor transactions.
func (c *Conn) PlainChannel() *Channel {
	c.t.Helper()
	ch, err := c.Connection.Channel()
	Must(c.t, err)
	return &Channel{
		Channel: ch,
		Conn:    c,
		t:       c.t,
		closed:  ch.NotifyClose(make(chan *amqp.Error, 1)),
		returns: ch.NotifyReturn(make(chan amqp.Return, 64)),
	}
}

// HasQueue reports whether a passive declare finds the queue, locked or not.
// Like any declare, it restarts the clock of x-expires.
func (c *Conn) HasQueue(name string) bool {
	c.t.Helper()
	return c.finds(func(ch *Channel) error {
		_, err := ch.QueueDeclarePassive(name, false, false, false, false, nil)
		return err
	})
}

// HasExchange reports whether a passive declare finds the exchange.
func (c *Conn) HasExchange(name string) bool {
	c.t.Helper()
	return c.finds(func(ch *Channel) error {
		return ch.ExchangeDeclarePassive(name, "", false, false, false, false, nil)
	})
}

// finds runs a passive declare on a channel of its own, since a miss closes it.
func (c *Conn) finds(declare func(*Channel) error) bool {
	c.t.Helper()
	ch := c.PlainChannel()
	err := declare(ch)
	var refusal *amqp.Error
	if errors.As(err, &refusal) && (refusal.Code == amqp.NotFound || refusal.Code == amqp.ResourceLocked) {
		return refusal.Code == amqp.ResourceLocked
	}
	Must(c.t, err)
	Must(c.t, ch.Close())
	return true
}

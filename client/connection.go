package client

import (
	"context"
	"sync"
	"sync/atomic"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"
)

// closeHandshakeTime is how long the broker gets to answer connection.close.
const closeHandshakeTime = time.Second

// connection is one AMQP connection. It is never revived, and nor are its
// channels: that is what keeps an old delivery tag away from a new channel.
type connection struct {
	*amqp.Connection
	socket  *socket
	address string
	gone    chan struct{} // closed once its link has moved on
	blocked atomic.Pointer[chan struct{}]
}

// unblocked returns nil unless the broker is blocking the connection's
// publishes, and then a Go channel that is closed when that ends.
func (c *connection) unblocked() <-chan struct{} {
	if until := c.blocked.Load(); until != nil {
		return *until
	}
	return nil
}

func (c *connection) setBlocked(blocked bool) {
	if blocked {
		c.blocked.CompareAndSwap(nil, new(make(chan struct{})))
	} else if until := c.blocked.Swap(nil); until != nil {
		close(*until)
	}
}

func (c *connection) close() {
	if c.unblocked() != nil {
		c.socket.cut() // The broker is not reading, so it would not answer.
	}
	defer time.AfterFunc(closeHandshakeTime, c.socket.cut).Stop()
	c.Close()
}

// channel is an AMQP channel with one owner, who must close it. An owner that
// has several goroutines makes every call through use or call.
type channel struct {
	raw     *amqp.Channel
	conn    *connection
	closed  <-chan *amqp.Error // yields the reason, once
	release func()             // gives up its place in the pool

	mu sync.Mutex
}

// use runs op while no other goroutine uses the channel.
func (ch *channel) use(op func(*amqp.Channel) error) error {
	ch.mu.Lock()
	defer ch.mu.Unlock()
	return translate(op(ch.raw))
}

// call is use for an op that waits for the broker. If ctx ends first, op runs on.
func (ch *channel) call(ctx context.Context, op func(*amqp.Channel) error) error {
	_, err := await(ctx, func() (struct{}, error) { return struct{}{}, ch.use(op) }, nil)
	return err
}

// close returns once the broker has dealt with all that was sent on the channel.
func (ch *channel) close() {
	_ = ch.use((*amqp.Channel).Close) // It fails only if the channel is gone anyway.
	ch.release()
}

// discard closes the channel without waiting for the broker, or for a call in progress.
func (ch *channel) discard() { go ch.close() }

package client

import (
	"context"
	"errors"
	"fmt"
	"sync"

	amqp "github.com/rabbitmq/amqp091-go"
)

// mostIdlePulls is how many queues keep their channels between one Get and the next.
const mostIdlePulls = 64

// Get takes the next message from a queue, or returns [ErrEmpty]. The caller must
// settle the delivery. Each Get is a round trip, so it suits light traffic;
// [Client.Consume] suits the rest.
func (c *Client) Get(ctx context.Context, queue string) (*Delivery, error) {
	if err := checkName("queue name", queue); err != nil {
		return nil, err
	}
	for ctx.Err() == nil {
		p, err := c.pulls.borrow(ctx, c, queue)
		if err != nil {
			return nil, fmt.Errorf("get from queue %q: %w", queue, err)
		}
		d, err := await(ctx, func() (*Delivery, error) {
			raw, err := get(p.channel, queue)
			if err != nil {
				c.pulls.giveBack(p)
				return nil, err
			}
			d := c.newDelivery(p.channel, queue, raw)
			d.onSettled = func() { c.pulls.giveBack(p) }
			return d, nil
		}, func(late *Delivery) {
			_ = late.settle(func() error { return late.reject(true) }) // If it is stale, it is back already.
		})
		if !errors.Is(err, errConnectionLost) {
			return d, err
		}
	}
	return nil, ctx.Err()
}

func get(ch *channel, queue string) (*amqp.Delivery, error) {
	var raw amqp.Delivery
	var found bool
	err := ch.use(func(ch *amqp.Channel) (err error) {
		raw, found, err = ch.Get(queue, false)
		return err
	})
	switch {
	case err != nil:
		return nil, fmt.Errorf("get from queue %q: %w", queue, err)
	case !found:
		return nil, ErrEmpty
	}
	return &raw, nil
}

// pulls keeps a channel for each queue that Get reads, so that an error on one
// queue does not make the deliveries of another stale.
type pulls struct {
	mu      sync.Mutex
	byQueue map[string]*pull
}

type pull struct {
	*channel
	queue string
	users int // calls in progress and unsettled deliveries
}

func (ps *pulls) borrow(ctx context.Context, c *Client, queue string) (*pull, error) {
	if p := ps.share(queue, nil); p != nil {
		return p, nil
	}
	ch, err := c.consumers.open(ctx, c.linkFor(queue), func(ch *amqp.Channel) error {
		return declare(ch, c.topology.feeding(queue)...)
	})
	if err != nil {
		return nil, err
	}
	p := ps.share(queue, ch)
	if p.channel != ch {
		ch.discard()
	}
	return p, nil
}

// share returns the queue's pull if its channel is open, or else one on fresh, if there is that.
func (ps *pulls) share(queue string, fresh *channel) *pull {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p := ps.byQueue[queue]
	if p == nil || p.raw.IsClosed() {
		if fresh == nil {
			return nil
		}
		if p != nil {
			p.discard()
		}
		p = &pull{channel: fresh, queue: queue}
		ps.byQueue[queue] = p
	}
	p.users++
	return p
}

func (ps *pulls) giveBack(p *pull) {
	ps.mu.Lock()
	defer ps.mu.Unlock()
	p.users--
	if p.users == 0 && ps.byQueue[p.queue] == p && (len(ps.byQueue) > mostIdlePulls || p.raw.IsClosed()) {
		delete(ps.byQueue, p.queue)
		p.discard()
	}
}

package crash_test

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// identify returns which copy a delivery from the queue is.
func identify(prefix, queue, body, diedIn string) copyID {
	switch queue {
	case dead:
		queue = strings.TrimPrefix(diedIn, prefix)
	case strays:
		queue = mended
	}
	return copyID{bt.NumberOf(body), queue}
}

func (c *client) receive(queue string, d amqp.Delivery) (copyID, error) {
	diedIn, _ := d.Headers["x-first-death-queue"].(string)
	id := identify(c.prefix, queue, string(d.Body), diedIn)
	if id.number < 0 {
		return id, fmt.Errorf("%w: %s delivered %.60q", errBroken, queue, d.Body)
	}
	c.witness(fmt.Sprintf("%+v is delivered from %s", id, queue), func(o *oracle) {
		o.with(id, func(f *fate) { f.deliveredFrom = queue })
	})
	return id, nil
}

func (c *client) consume() error {
	l := bt.Pick(c.rng, c.confirming, c.confirming, c.transacting)
	if len(l.held) > 30 {
		return nil
	}
	return c.take(l, c.pick(sources), bt.Pick(c.rng, 1, 4, 16))
}

// drain acks what the queues have, which leaves the segments full of holes and
// the next inspections short.
func (c *client) drain() error {
	l := c.confirming
	kept := len(l.held)
	for _, queue := range []string{c.pick(sources), c.pick(sources), dead} {
		if err := c.take(l, queue, 0); err != nil {
			return err
		}
	}
	return c.settleFrom(kept, "ack")
}

// settleFrom gives one verdict on the confirming line's deliveries from the i'th on.
func (c *client) settleFrom(i int, verdict string) error {
	var all []settlement
	for _, d := range c.confirming.held[i:] {
		all = append(all, settlement{d, verdict})
	}
	c.confirming.held = c.confirming.held[:i]
	return c.settle(all)
}

// take holds, unacked, what a consumer is given in a round trip.
func (c *client) take(l *line, queue string, prefetch int) error {
	if err := l.Qos(prefetch, 0, false); err != nil {
		return err
	}
	deliveries, err := l.Consume(c.prefix+queue, "c", false, false, false, false, nil)
	if err != nil {
		return err
	}
	cancelled := make(chan error, 1)
	go func() { cancelled <- l.Cancel("c", false) }()
	for d := range deliveries {
		id, broken := c.receive(queue, d)
		err, l.held = errors.Join(err, broken), append(l.held, delivery{id, queue, d.DeliveryTag})
	}
	return errors.Join(err, <-cancelled)
}

func (c *client) getNoAck() error {
	queue := c.pick(sources)
	var got *copyID
	e := c.begin("get without ack from "+queue, func(o *oracle, sure bool) {
		if got == nil {
			o.doubt(queue) // The answer was lost, and any message may have been in it.
		} else {
			o.remove(*got, sure)
		}
	})
	d, found, err := c.confirming.Get(c.prefix+queue, true)
	if err != nil {
		return err
	}
	if got = new(copyID); found {
		*got, err = c.receive(queue, d)
	}
	c.unsynced = append(c.unsynced, e)
	return err
}

// settlement is an ack, a reject or a requeue of one delivery.
type settlement struct {
	delivery
	verdict string
}

// newSettlements takes up to count of the line's deliveries.
func (c *client) newSettlements(l *line, count int) (all []settlement) {
	for ; count > 0 && len(l.held) > 0; count-- {
		i := c.rng.IntN(min(len(l.held), 8))
		s := settlement{l.held[i], bt.Pick(c.rng, "ack", "ack", "ack", "reject", "requeue", "requeue")}
		if s.queue == dead && s.verdict == "reject" {
			s.verdict = "ack"
		} else if s.queue == orphaned && s.verdict == "reject" {
			s.verdict = "requeue"
		}
		all, l.held = append(all, s), slices.Delete(l.held, i, i+1)
	}
	return all
}

func (s settlement) effect(o *oracle, sure bool) {
	switch {
	case s.verdict == "ack":
		o.remove(s.copyID, sure)
	case s.verdict == "reject":
		o.move(s.copyID, s.queue, dead, sure)
	case sure && (s.queue == limited || s.queue == retried):
		o.with(s.copyID, func(f *fate) {
			if f.returns++; s.queue == limited && f.returns > deliveryLimit {
				o.move(s.copyID, limited, dead, true)
			}
		})
	}
}

func (s settlement) send(l *line) error {
	if s.verdict == "ack" {
		return l.Ack(s.tag, false)
	}
	return l.Reject(s.tag, s.verdict == "requeue")
}

func (c *client) settleSome() error {
	return c.settle(c.newSettlements(c.confirming, bt.Pick(c.rng, 1, 4, 12)))
}

func (c *client) settle(all []settlement) error {
	for _, s := range all {
		c.unsynced = append(c.unsynced, c.begin(fmt.Sprintf("%s %+v", s.verdict, s.copyID), s.effect))
		if err := s.send(c.confirming); err != nil {
			return err
		}
	}
	return nil
}

package crash_test

import (
	"errors"
	"fmt"
	"strconv"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// publication is a message for an exchange, or for the default one and a queue.
type publication struct {
	message
	exchange, queue string
	again           bool // it has been sent before
}

func (c *client) newMessage(persistent bool) message {
	c.published++
	size := bt.Pick(c.rng, 20, 60, 60, 200, 200, 900)
	if c.rng.IntN(100) == 0 {
		size = 33 << 10 // It is shared rather than copied, and spans journal batches.
	}
	return message{c.published, size + c.rng.IntN(size/4), uint8(c.rng.IntN(maxPriority + 1)), persistent}
}

func (c *client) newPublications(count int) (all []publication) {
	var p publication
	for i := range count {
		if i == 0 || c.rng.IntN(4) == 0 {
			p.exchange, p.queue = bt.Pick(c.rng, "", "", "", "", "", fanout, fanout, delayed), c.pick(targets)
		}
		p.message = c.newMessage(c.rng.IntN(5) > 0)
		all = append(all, p)
	}
	return all
}

func (p publication) resendable() bool { return p.exchange == "" && p.queue == unique && p.persistent }

func (p publication) effect(o *oracle, sure bool) {
	switch p.exchange {
	case fanout:
		for _, queue := range targets {
			o.put(p.message, queue, o.facts[bindingFact(queue)], sure)
		}
	case delayed:
		m := p.message
		m.persistent = true // It waits on disk, and may come due after a restart.
		o.put(m, later, yes, sure && p.persistent)
	case sorter:
		straying.put(o, p.message, sure)
	case careless:
		losing.put(o, p.message, sure)
	default:
		if p.resendable() {
			o.offer(p.message, p.again, sure)
		} else {
			o.put(p.message, p.queue, yes, sure)
		}
	}
}

func (c *client) send(l *line, p publication) (*amqp.DeferredConfirmation, error) {
	m, exchange := amqp.Publishing{Priority: p.priority, MessageId: strconv.Itoa(p.number), Body: bt.Body(p.number, p.size)}, p.exchange
	if p.persistent {
		m.DeliveryMode = amqp.Persistent
	}
	if exchange == delayed {
		m.Headers = amqp.Table{"x-delay": waitMillis}
	}
	if p.resendable() && !p.again {
		p.again = true
		c.resendable = append(c.resendable, p)
	}
	if exchange != "" {
		exchange = c.prefix + exchange
	}
	return l.PublishWithDeferredConfirm(exchange, c.prefix+p.queue, false, false, m)
}

func (c *client) publishBurst() error {
	return c.publishConfirmed(c.newPublications(bt.Pick(c.rng, 1, 3, 6, 16)))
}

func (c *client) publishConfirmed(all []publication) error {
	events, confirms := make([]*event, len(all)), make([]*amqp.DeferredConfirmation, len(all))
	for i, p := range all {
		events[i] = c.begin(fmt.Sprintf("publish %+v", p), p.effect)
		var err error
		if confirms[i], err = c.send(c.confirming, p); err != nil {
			return err
		}
	}
	for i, p := range all {
		if !confirms[i].Wait() {
			return fmt.Errorf("%+v was not confirmed", p)
		}
		c.confirm(events[i])
		if p.persistent && p.exchange == "" {
			c.confirm(c.unsynced...)
			c.unsynced = nil
		}
	}
	return nil
}

func (c *client) transact() error {
	l := c.transacting
	publications, settlements := c.newPublications(c.rng.IntN(6)), c.newSettlements(l, c.rng.IntN(10))
	var err error
	for i := range publications {
		p := &publications[i]
		p.size = min(p.size, 1<<10) // Open transactions may take only half of the budget.
		_, failed := c.send(l, *p)
		err = errors.Join(err, failed)
	}
	for _, s := range settlements {
		err = errors.Join(err, s.send(l))
	}
	if err != nil {
		return err
	}
	if c.rng.IntN(6) == 0 {
		for _, s := range settlements {
			l.held = append(l.held, s.delivery)
		}
		return l.TxRollback()
	}
	e := c.begin(fmt.Sprintf("commit %v and %v", publications, settlements), func(o *oracle, sure bool) {
		for _, s := range settlements {
			s.effect(o, sure)
		}
		for _, p := range publications {
			p.effect(o, sure)
		}
	})
	e.atomic = true
	return c.ask(e, l.TxCommit)
}

package crash_test

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync/atomic"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

// client does random things to queues of its own, and keeps their history across
// the broker's lives. It waits for each action's answers before the next.
type client struct {
	history
	prefix     string
	rng        *rand.Rand
	published  int
	resendable []publication

	// For one connection.
	httpAddr                string
	confirming, transacting *line
	hasFickle               bool
	// unsynced is events that get no answer. The journal has one order, so they are
	// durable once something that was sent later is.
	unsynced []*event
}

// line is a channel and its unacked deliveries.
type line struct {
	*amqp.Channel
	held []delivery
}

type delivery struct {
	copyID
	queue string
	tag   uint64
}

// errBroken marks a broken promise, as opposed to a broken connection.
var errBroken = errors.New("broken promise")

func newClient(prefix string, rng *rand.Rand, clock *atomic.Int64) *client {
	return &client{history: history{clock: clock}, prefix: prefix, rng: rand.New(rand.NewPCG(rng.Uint64(), 0))}
}

var actions = []struct {
	weight int
	do     func(*client) error
}{
	{24, (*client).publishBurst},
	{16, (*client).consume},
	{10, (*client).drain},
	{4, (*client).getNoAck},
	{24, (*client).settleSome},
	{12, (*client).transact},
	{6, (*client).rebind},
	{6, (*client).misroute},
	{6, (*client).replayAny},
	{4, (*client).resend},
	{3, (*client).sendTwice},
	{2, (*client).toggleQueue},
	{2, (*client).toggleExchange},
	{1, (*client).purge},
}

// work connects and takes steps while more says so, or until something fails.
func (c *client) work(b *bt.Broker, httpAddr string, more func() bool) error {
	c.httpAddr = httpAddr
	conn, err := amqp.Dial(b.URI().String())
	if err != nil {
		return err
	}
	defer conn.Close()
	var weighted []func(*client) error
	for _, a := range actions {
		weighted = append(weighted, slices.Repeat([]func(*client) error{a.do}, a.weight)...)
	}
	for err = c.setUp(conn); err == nil && more(); {
		err = bt.Pick(c.rng, weighted...)(c)
	}
	return err
}

// setUp declares everything, which also settles what a crash left in doubt.
func (c *client) setUp(conn *amqp.Connection) (err error) {
	c.confirming, c.transacting, c.unsynced = new(line), new(line), nil
	for _, l := range []*line{c.confirming, c.transacting} {
		if l.Channel, err = conn.Channel(); err != nil {
			return err
		}
	}
	ch := c.confirming
	if err := errors.Join(ch.Confirm(false), c.transacting.Tx(), c.declareExchange(fanout, "fanout", nil)); err != nil {
		return err
	}
	for _, queue := range allQueues {
		if err := c.declareQueue(queue); err != nil {
			return err
		}
	}
	if err := c.declareExchange(delayed, "x-delayed-message", amqp.Table{"x-delayed-type": "fanout"}); err != nil {
		return err
	}
	if err := errors.Join(ch.QueueBind(c.prefix+later, "", c.prefix+delayed, false, nil), c.setUpDetours()); err != nil {
		return err
	}
	if c.published > 0 {
		return c.resend()
	}
	return c.plant()
}

// plant begins a history with what chance might never bring: a small message
// that stays for good, a dead letter for each reason, and a replay from each detour.
func (c *client) plant() error {
	var first []publication
	for _, queue := range append([]string{keeper, plain, limited, timed}, slices.Repeat([]string{capped}, maxLength+1)...) {
		m := c.newMessage(true)
		m.size = 20
		first = append(first, publication{message: m, queue: queue})
	}
	err := c.publishConfirmed(first)
	for i := 0; err == nil && i <= deliveryLimit; i++ {
		err = errors.Join(c.take(c.confirming, limited, 1), c.settleFrom(0, "requeue"))
	}
	if err == nil {
		err = errors.Join(c.take(c.confirming, plain, 1), c.settleFrom(0, "reject"))
	}
	for _, d := range []detour{straying, losing} {
		if err == nil {
			err = c.misrouteTo(d)
		}
		if err == nil {
			err = c.replay(d)
		}
	}
	return err
}

// change sends a request whose answer says that the fact is durable.
func (c *client) change(fact string, to truth, request func() error) error {
	return c.ask(c.begin(fmt.Sprintf("make %s exist: %v", fact, to == yes), func(o *oracle, sure bool) { o.set(fact, to, sure) }), request)
}

func (c *client) ask(e *event, request func() error) error {
	err := request()
	if err == nil {
		c.confirm(e)
	}
	return err
}

func (c *client) declareExchange(name, kind string, arguments amqp.Table) error {
	return c.change(exchangeFact(name), yes, func() error {
		return c.confirming.ExchangeDeclare(c.prefix+name, kind, true, false, false, false, arguments)
	})
}

func (c *client) declareQueue(name string) error {
	c.hasFickle = c.hasFickle || name == fickle
	return c.change(queueFact(name), yes, func() error {
		_, err := c.confirming.QueueDeclare(c.prefix+name, true, false, false, false, queueArguments(c.prefix, name))
		return err
	})
}

func (c *client) toggleExchange() error {
	if c.rng.IntN(2) == 0 {
		return c.declareExchange(spare, "direct", nil)
	}
	return c.change(exchangeFact(spare), no, func() error { return c.confirming.ExchangeDelete(c.prefix+spare, false, false) })
}

func (c *client) toggleQueue() error {
	if !c.hasFickle {
		return c.declareQueue(fickle)
	}
	c.hasFickle = false
	// Settling these would do nothing any more.
	for _, l := range []*line{c.confirming, c.transacting} {
		l.held = slices.DeleteFunc(l.held, func(d delivery) bool { return d.queue == fickle })
	}
	e := c.begin("delete "+fickle, func(o *oracle, sure bool) {
		o.set(queueFact(fickle), no, sure)
		o.set(bindingFact(fickle), no, sure)
		o.empty(fickle, func(copyID, *fate) bool { return false }, sure)
	})
	e.atomic = true
	return c.ask(e, func() error {
		_, err := c.confirming.QueueDelete(c.prefix+fickle, false, false, false)
		return err
	})
}

// pick returns one of the queues that exist.
func (c *client) pick(queues []string) string {
	for {
		if queue := bt.Pick(c.rng, queues...); queue != fickle || c.hasFickle {
			return queue
		}
	}
}

func (c *client) rebind() error {
	queue, ch := c.pick(targets), c.confirming
	if c.rng.IntN(2) == 0 {
		return c.change(bindingFact(queue), yes, func() error { return ch.QueueBind(c.prefix+queue, "", c.prefix+fanout, false, nil) })
	}
	return c.change(bindingFact(queue), no, func() error { return ch.QueueUnbind(c.prefix+queue, "", c.prefix+fanout, nil) })
}

func (c *client) purge() error {
	queue, held := c.pick([]string{plain, ranked, fickle}), slices.Concat(c.confirming.held, c.transacting.held)
	e := c.begin("purge "+queue, func(o *oracle, sure bool) {
		o.empty(queue, func(id copyID, f *fate) bool {
			if slices.ContainsFunc(held, func(d delivery) bool { return d.copyID == id }) {
				return true
			}
			// One that may have left already, by an event that is not durable, is
			// not surely removed by the purge.
			doubtful := !f.owed || len(f.places) > 1
			f.owed = false
			return doubtful
		}, sure)
	})
	e.atomic = true
	return c.ask(e, func() error {
		_, err := c.confirming.QueuePurge(c.prefix+queue, false)
		return err
	})
}

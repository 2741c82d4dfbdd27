package cluster_test

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"sync"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

func quorum(pairs ...any) amqp.Table {
	args := amqp.Table{"x-queue-type": "quorum"}
	for i := 0; i < len(pairs); i += 2 {
		args[fmt.Sprint(pairs[i])] = pairs[i+1]
	}
	return args
}

// standing is the queues that the workload begins with. The last three are
// consumed while faults go on, so the others show exactly what was stored.
var standing = []struct {
	name string
	args amqp.Table
}{
	{"classic", nil},
	{"kept", quorum()},
	{"once", quorum("x-dedup-window", 3_600_000)},
	{"dead", quorum()},
	{"solo", quorum("x-delivery-limit", 10_000, "x-single-active-consumer", true)}, // or else requeues keep the order of their return
	{"committed", quorum("x-delivery-limit", 10_000)},
	{"work", quorum("x-dead-letter-exchange", "", "x-dead-letter-routing-key", "dead", "x-delivery-limit", 10_000)},
}

// workload is the clients of a simulation.
type workload struct {
	ledger
	*crew
	w *world

	declaring sync.Mutex
	declared  []string // besides the standing queues
}

func newWorkload(w *world) *workload {
	l := &workload{w: w, crew: newCrew(w.t)}
	l.latest = map[origin]int{}
	for i, q := range standing {
		conn := w.machines[i%len(w.machines)].dial()
		conn.Channel().DeclareQueue(q.name, bt.Durable, q.args)
		bt.Must(w.t, conn.Close())
	}
	l.keep(w.machines[1], false, func(c *client) error { return c.consume("solo") })
	l.keep(w.machines[2], false, (*client).consumeInTransactions)
	return l
}

// client is one connection of the workload.
type client struct {
	*workload
	*amqp.Channel
	m   *machine
	rng *rand.Rand
}

// join starts the clients of one node, with another node to check their declares through.
func (l *workload) join(m, other *machine) {
	var unconfirmed *entry
	l.keep(m, true, (*client).publish)
	l.keep(m, true, func(c *client) error { return c.insist(&unconfirmed) })
	l.keep(m, false, func(c *client) error { return c.consume("work") })
	l.keep(m, false, (*client).transact)
	l.keep(m, false, func(c *client) error { return c.declare(other) })
}

// keep does a job on one connection after another. A steadfast one must not be
// interrupted while its node runs.
func (l *workload) keep(m *machine, steadfast bool, job func(*client) error) {
	rng := rand.New(rand.NewPCG(l.w.rng.Uint64(), 0))
	l.Go(func() {
		for l.pause(200 * time.Millisecond) {
			r := m.running.Load()
			if r == nil {
				continue
			}
			connected, err := l.connect(m, rng, job)
			if connected && steadfast && l.ctx.Err() == nil && !r.ending.Load() && r.Err() == nil {
				l.Report("interrupted: a client of %s, which runs on: %v", m.name, err)
			}
		}
	})
}

func (l *workload) connect(m *machine, rng *rand.Rand, job func(*client) error) (connected bool, err error) {
	config := m.config()
	socket, err := config.Dial("", "")
	if err != nil {
		return false, err
	}
	defer socket.Close()
	defer context.AfterFunc(l.ctx, func() { socket.Close() })()
	config.SASL, config.Vhost, config.Locale = []amqp.Authentication{&amqp.PlainAuth{Username: "guest", Password: "guest"}}, "/", "en_US"
	conn, err := amqp.Open(socket, config)
	if err != nil {
		return false, err
	}
	ch, err := conn.Channel()
	if err != nil {
		return false, err
	}
	return true, job(&client{l, ch, m, rng})
}

func (c *client) rest(about time.Duration) bool {
	return c.pause(time.Duration(c.rng.Int64N(int64(2 * about))))
}

func (c *client) compose(queue string) *entry {
	return c.add(origin{queue, c.Channel, bt.Pick[uint8](c.rng, 0, 0, 9)}, bt.Pick(c.rng, 16, 16, 200, 200, 3000))
}

// offer publishes, and returns what waits for the answer and reports a confirm.
func (c *client) offer(e *entry, exchange string) (func() bool, error) {
	isolation := c.m.isolation.Load()
	answer, err := c.PublishWithDeferredConfirm(exchange, e.queue, exchange != "", false, e.publishing())
	return func() bool {
		if !answer.Wait() {
			return false
		}
		if isolation != 0 && isolation == c.m.isolation.Load() && e.queue != "classic" {
			c.Report("a minority has confirmed %v, through %s", e, c.m.name)
		}
		c.confirm(e)
		return true
	}, err
}

// publish keeps a window of publishes under way, and never repeats one.
func (c *client) publish() error {
	window := make(chan func() bool, 64)
	defer close(window)
	c.Go(func() {
		for wait := range window {
			wait()
		}
	})
	err := c.Confirm(false)
	for err == nil && c.rest(60*time.Millisecond) {
		for range 1 + c.rng.IntN(5) {
			var wait func() bool
			if wait, err = c.offer(c.compose(bt.Pick(c.rng, "kept", "work", "work", "solo", "committed", "classic")), ""); err != nil {
				break
			}
			window <- wait
		}
	}
	return err
}

// insist sends each message until it is confirmed, and sometimes after, to a queue that deduplicates.
func (c *client) insist(unconfirmed **entry) error {
	if err := c.Confirm(false); err != nil {
		return err
	}
	for c.rest(150 * time.Millisecond) {
		if *unconfirmed == nil {
			*unconfirmed = c.compose("once")
		}
		wait, err := c.offer(*unconfirmed, "")
		if err != nil {
			return err
		}
		if wait() && c.rng.IntN(3) > 0 {
			*unconfirmed = nil
		}
	}
	return nil
}

func (c *client) consume(queue string) error {
	r := c.m.running.Load()
	if err := c.Qos(1+c.rng.IntN(20), 0, false); err != nil {
		return err
	}
	deliveries, err := c.Consume(queue, "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	reader := c.reader(queue, false)
	for d := range deliveries {
		if c.rng.IntN(8) == 0 {
			c.rest(200 * time.Millisecond)
		}
		// It leaves with messages unacked. Where order is checked, it sees its channel
		// closed first: until then it competes with the consumer that follows it.
		if c.rng.IntN(200) == 0 {
			if queue == "solo" {
				return c.Close()
			}
			return nil
		}
		_ = reader.settle(&d) // The deliveries end too.
	}
	if c.ctx.Err() == nil && r != nil && !r.ending.Load() && r.Err() == nil {
		c.Report("interrupted: a consumer of %s, which runs on", c.m.name)
	}
	return nil
}

// consumeInTransactions makes acks that, once committed, nothing may undo.
func (c *client) consumeInTransactions() error {
	if err := errors.Join(c.Tx(), c.Qos(1, 0, false)); err != nil {
		return err
	}
	deliveries, err := c.Consume("committed", "", false, false, false, false, nil)
	if err != nil {
		return err
	}
	reader := c.reader("committed", false)
	for d := range deliveries {
		if err := errors.Join(reader.settle(&d), c.TxCommit()); err != nil {
			return err
		}
		c.bury(&d)
	}
	return nil
}

func (c *client) transact() error {
	err := c.Tx()
	for err == nil && c.rest(300*time.Millisecond) {
		batch := []*entry{c.compose("kept"), c.compose("kept"), c.compose("kept")}
		for _, e := range batch {
			e.with = batch[0]
			_ = c.Publish("", e.queue, false, false, e.publishing()) // The commit fails too.
		}
		if err = c.TxCommit(); err == nil {
			c.confirm(batch...)
		}
	}
	return err
}

// declare makes and binds a queue, and at once publishes to it through another node.
func (c *client) declare(other *machine) error {
	if !c.rest(4 * time.Second) {
		return nil
	}
	name := fmt.Sprint("made-", c.rng.Uint32())
	if _, err := c.QueueDeclare(name, true, false, false, false, quorum()); err != nil {
		return err
	}
	if c.rng.IntN(3) == 0 {
		_, err := c.QueueDelete(name, false, false, false)
		return err
	}
	c.declaring.Lock()
	c.declared = append(c.declared, name)
	c.declaring.Unlock()
	if err := c.QueueBind(name, name, "amq.direct", false, nil); err != nil {
		return err
	}
	_, err := c.connect(other, c.rng, func(c *client) error {
		returns := c.NotifyReturn(make(chan amqp.Return, 1))
		if err := c.Confirm(false); err != nil {
			return err
		}
		wait, err := c.offer(c.compose(name), "amq.direct")
		if err == nil && wait() && len(returns) > 0 {
			c.Report("stale: %s did not know the binding of %s, which had been acknowledged", other.name, name)
		}
		return err
	})
	return err
}

package badclients_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

var fromHoard = on1(&wire.BasicConsume{Queue: "hoard"})

// deaf opens that many connections, which send the frames and read nothing.
func (n *node) deaf(l listener, count int, frames ...[]byte) []*bad {
	all := make([]*bad, count)
	n.each(count, func(i int) (err error) {
		all[i], err = n.open(l, frames...)
		return err
	})
	return all
}

// awaitReady waits until the queue has no more than that many messages ready.
func (n *node) awaitReady(queue string, most int) {
	ch := n.Channel(n.t)
	n.await("the messages to be delivered", func() bool { return ch.Inspect(queue).Messages <= most })
	bt.Must(n.t, ch.Conn.Close())
}

func TestNeverReads(t *testing.T) {
	// Each consumer is sent a message, and in the end reads it after all.
	consumers := func(name string, quick, secure, backlog bool, count, size int) scenario {
		var all []*bad
		return scenario{
			name: name, quick: quick,
			misbehave: func(n *node) {
				l, before := n.amqp, 0
				if secure {
					l = n.amqps
				}
				if backlog {
					before = count
				}
				n.fill("hoard", before, size)
				all = n.deaf(l, count, on1(&wire.BasicQos{PrefetchCount: 1}), fromHoard)
				n.fill("hoard", count-before, size)
				n.awaitReady("hoard", 0)
			},
			after: func(n *node) {
				n.each(count, func(i int) error {
					_ = all[i].SetDeadline(time.Now().Add(patience)) // a failure shows in the read
					return all[i].wantBody(wire.IDBasicDeliver, size)
				})
			},
		}
	}
	asking := func(count int, first []byte, request func() []byte) func(*node) {
		return func(n *node) {
			n.fill("hoard", 0, 1)
			frames := request()
			all := n.deaf(n.amqp, count, first)
			frames = bytes.Repeat(frames, max(64*kib/len(frames), 1))
			n.each(count, func(i int) error { return all[i].push(frames, sized(8, 64)*mib+2*len(frames)) })
		}
	}
	unroutable := func(size int) func() []byte {
		return func() []byte { return message(wire.BasicPublish{RoutingKey: "nowhere", Mandatory: true}, size) }
	}
	run(t,
		scenario{name: "one consumer", misbehave: func(n *node) {
			n.fill("hoard", 0, 1)
			n.deaf(n.amqp, 1, fromHoard)
			n.fill("hoard", sized(300, 1024)*kib, kib)
		}},
		consumers("16 MiB deliveries", false, false, false, sized(20, 100), largestMessage),
		consumers("16 MiB from a backlog", true, false, true, sized(16, 100), largestMessage),
		consumers("1 MiB deliveries", false, false, true, sized(300, 1000), mib),
		consumers("1 MiB with TLS", false, true, true, sized(300, 400), mib),
		scenario{name: "gets", misbehave: func(n *node) {
			count := sized(10, 50)
			n.fill("hoard", 2*count, largestMessage)
			n.deaf(n.amqp, count, bytes.Repeat(on1(&wire.BasicGet{Queue: "hoard"}), 100))
			n.awaitReady("hoard", count)
		}},
		scenario{name: "replies", misbehave: asking(sized(10, 100), nil, func() []byte { return on1(&wire.QueueDeclare{Queue: "hoard", Durable: true}) })},
		scenario{name: "confirms and small returns", misbehave: asking(sized(20, 500), on1(&wire.ConfirmSelect{}), unroutable(kib))},
		scenario{name: "16 MiB returns", misbehave: asking(sized(40, 100), nil, unroutable(largestMessage))},
	)
}

func TestNeverAcks(t *testing.T) {
	// hoarder reads all that it is sent.
	hoarder := func(n *node, frames ...[]byte) {
		n.fill("hoard", 0, 1)
		b := n.deaf(n.amqp, 1, frames...)[0]
		n.nuisance.Go(func() { _, _ = io.Copy(io.Discard, b) }) // it ends with the socket
	}
	hoarding := func(count, size int) func(*node) {
		return func(n *node) {
			hoarder(n, fromHoard)
			n.fill("hoard", count, size)
			n.awaitReady("hoard", 0)
		}
	}
	run(t,
		scenario{name: "1 KiB messages", misbehave: hoarding(sized(300, 1024)*kib, kib)},
		scenario{name: "16 MiB messages", misbehave: hoarding(sized(20, 64), largestMessage)},
		scenario{name: "and then rejects 16 MiB messages all at once", misbehave: func(n *node) {
			count := sized(20, 64)
			n.fill("dead", 0, 1)
			deadLetters := bt.Table(map[string]any{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": "dead"})
			b := n.deaf(n.amqp, 1, on1(&wire.QueueDeclare{Queue: "hoard", Durable: true, Arguments: deadLetters}), fromHoard)[0]
			frames := message(toHoard, largestMessage)
			for range count {
				bt.Must(n.t, errors.Join(b.send(frames), b.wantBody(wire.IDBasicDeliver, largestMessage)))
			}
			bt.Must(n.t, b.send(on1(&wire.BasicNack{Multiple: true})))
			n.drain("dead", count, largestMessage)
		}},
		// Taking turns, they leave no two deliveries that can be remembered as one.
		scenario{name: "consumers that share channels", misbehave: func(n *node) {
			for range 4 {
				hoarder(n, fromHoard, fromHoard)
			}
			n.fill("hoard", sized(2, 8)*mib, 1)
		}},
		scenario{name: "gets", misbehave: func(n *node) {
			var frames []byte
			for i := range 2 {
				n.fill(fmt.Sprint("hoard", i), 100*kib, 1)
				frames = append(frames, on1(&wire.BasicGet{Queue: fmt.Sprint("hoard", i)})...)
			}
			bt.Must(n.t, wantRefusal(n.flood(func(int) []byte { return frames }), wire.PreconditionFailed, "unacked", "memory-limit"))
		}},
	)
}

package badclients_test

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// flood sends numbered requests on a new connection until one is refused, and returns that.
func (n *node) flood(request func(i int) []byte) error { return n.floodUpTo(4*mib, request) }

// floodUpTo is flood for at most that many requests.
func (n *node) floodUpTo(count int, request func(i int) []byte) error {
	b, err := n.open(n.amqp)
	if err != nil {
		return err
	}
	answer := make(chan error, 1)
	go func() { answer <- b.skipTo(wire.IDChannelFlowOk) }()
	var frames []byte
	for i := 0; i < count && err == nil && len(answer) == 0; i++ {
		if frames = append(frames, request(i)...); len(frames) > 64*kib {
			frames, err = frames[:0], b.send(frames)
		}
	}
	_ = b.send(frames, on1(&wire.ChannelFlow{Active: true})) // the answer says why it failed
	return <-answer
}

func TestFlood(t *testing.T) {
	padded := bt.Table(map[string]any{"pad": strings.Repeat("x", 100*kib)})
	declaring := func(name string, quick bool, request func(name string) wire.Method) scenario {
		return scenario{
			name: name, quick: quick,
			misbehave: func(n *node) {
				n.fill("hoard", 0, 1)
				err := n.flood(func(i int) []byte { return on1(request(fmt.Sprint("flood-", i))) })
				bt.Must(n.t, wantRefusal(err, wire.PreconditionFailed, "no room for another", "memory-limit"))
			},
			// It starts again within the same memory, from the journal and then from a
			// checkpoint. Deleting makes room.
			after: func(n *node) {
				n.crash()
				n.stop()
				n.start()
				ch := n.Channel(n.t)
				for _, name := range []string{"hoard", "good-small", "good-large"} {
					_, err := ch.QueueDelete(name, false, false, false)
					bt.Must(n.t, err)
				}
				ch.Queue(nil)
				bt.Must(n.t, ch.Conn.Close())
			},
		}
	}
	binding := func(exchange string, key func(name string) string, arguments func(name string) wire.Table) func(string) wire.Method {
		return func(name string) wire.Method {
			return &wire.QueueBind{Queue: "hoard", Exchange: exchange, RoutingKey: key(name), Arguments: arguments(name)}
		}
	}
	same, none := func(name string) string { return name }, func(string) wire.Table { return nil }
	// leaking opens connections that each ask for that many, until the node has no room.
	leaking := func(what string, count int, request func(i int) []byte) func(*node) {
		return func(n *node) {
			n.fill("hoard", 0, 1)
			var err error
			for i := 0; err == nil && i < 1000; i++ {
				err = n.floodUpTo(count, request)
			}
			bt.Must(n.t, wantRefusal(err, wire.NotAllowed, "no room for another "+what, "memory-limit"))
		}
	}
	run(t,
		declaring("of queues", true, func(name string) wire.Method { return &wire.QueueDeclare{Queue: name, Durable: true} }),
		declaring("of queues with large arguments", false, func(name string) wire.Method {
			return &wire.QueueDeclare{Queue: name, Durable: true, NoWait: true, Arguments: padded}
		}),
		declaring("of exchanges", false, func(name string) wire.Method {
			return &wire.ExchangeDeclare{Exchange: name, Type: "topic", Durable: true}
		}),
		declaring("of direct bindings", false, binding("amq.direct", same, none)),
		declaring("of long topic bindings", false, binding("amq.topic", func(name string) string { return name + strings.Repeat(".a", 100) }, none)),
		declaring("of headers bindings", false, binding("amq.headers", same, func(name string) wire.Table {
			return bt.Table(map[string]any{name + "a": 1, name + "b": 2, name + "c": 3})
		})),
		scenario{name: "of declares and deletes", misbehave: func(n *node) {
			frames := append(on1(&wire.QueueDeclare{Queue: "hoard", Durable: true, NoWait: true, Arguments: padded}), on1(&wire.QueueDelete{Queue: "hoard", NoWait: true})...)
			bt.Must(n.t, n.floodUpTo(sized(8000, 20000), func(int) []byte { return frames }))
		}},
		scenario{name: "of channels", misbehave: leaking("channel", 2000, func(i int) []byte { return bt.MethodFrame(uint16(i+2), &wire.ChannelOpen{}) })},
		scenario{name: "of consumers", misbehave: leaking("consumer", 2000, func(int) []byte { return fromHoard })},
		scenario{name: "of channel errors", misbehave: func(n *node) {
			round := append(on1(&wire.QueueDeclare{Queue: "missing", Passive: true}), on1(&wire.ChannelCloseOk{})...)
			round = append(round, on1(&wire.ChannelOpen{})...)
			b := n.deaf(n.amqp, 1)[0]
			for range sized(2000, 50000) {
				bt.Must(n.t, errors.Join(b.send(round), wantRefusal(b.skipTo(wire.IDChannelOpenOk), wire.NotFound), b.skipTo(wire.IDChannelOpenOk)))
			}
		}},
		scenario{name: "of connections", fills: true, misbehave: func(n *node) { n.connectUntilRefused(n.amqp, "memory-limit") }},
		scenario{name: "of connections with TLS", fills: true, misbehave: func(n *node) { n.connectUntilRefused(n.amqps, "memory-limit") }},
	)
}

// connectUntilRefused leaks connections until one is refused for the setting.
func (n *node) connectUntilRefused(l listener, setting string) {
	n.t.Helper()
	var err error
	for i := 0; err == nil && i < 5000; i++ {
		_, err = n.open(l)
	}
	bt.Must(n.t, wantRefusal(err, wire.NotAllowed, "no room for another", setting))
}

func TestDescriptors(t *testing.T) {
	const files, count, size = 128, 128, mib
	var backlog *bad
	run(t, scenario{
		name: "used up", quick: true, files: files, fills: true,
		// With every socket taken, a backlog needs new journal files and segments.
		misbehave: func(n *node) {
			n.fill("hoard", 0, 1)
			backlog = n.deaf(n.amqp, 1, on1(&wire.ConfirmSelect{}))[0]
			n.connectUntilRefused(n.amqp, "open files")
			for _, l := range []listener{n.amqp, n.http, n.metrics} {
				n.each(files/2, func(int) error { _, err := n.dial(l); return err })
			}
			frames := message(toHoard, size)
			for range count {
				bt.Must(n.t, errors.Join(backlog.send(frames), backlog.skipTo(wire.IDBasicAck)))
			}
		},
		after: func(n *node) {
			n.hangUp()
			n.await("a new connection", func() bool { return connectAndCommit("amqp://guest:guest@"+n.amqp.address) == nil })
			n.crash()
			n.drain("hoard", count, size)
		},
	})
}

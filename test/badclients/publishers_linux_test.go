package badclients_test

import (
	"bytes"
	"errors"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

var toHoard = wire.BasicPublish{RoutingKey: "hoard"}

// stall has that many connections send the frames, and no more.
func (n *node) stall(l listener, count int, frames ...[]byte) {
	n.each(count, func(int) error {
		if _, err := n.open(l, frames...); !cutOff(err) {
			return err
		}
		return nil
	})
}

func TestStall(t *testing.T) {
	upTo := func(secure bool, count int, end func(size int) int) func(*node) {
		return func(n *node) {
			frames, l := message(toHoard, largestMessage), n.amqp
			if secure {
				l = n.amqps
			}
			n.stall(l, count, frames[:end(len(frames))])
		}
	}
	halfway := func(size int) int { return size / 2 }
	run(t,
		scenario{name: "at the header", misbehave: upTo(false, sized(100, 1000), func(int) int { return 100 })},
		scenario{name: "after 60 KiB", misbehave: upTo(false, sized(500, 1900), func(int) int { return 60 * kib })},
		scenario{name: "halfway", misbehave: upTo(false, sized(32, 1000), halfway)},
		scenario{name: "at the last byte", quick: true, misbehave: upTo(false, sized(16, 1000), func(size int) int { return size - 2 })},
		scenario{name: "halfway with TLS", misbehave: upTo(true, sized(32, 400), halfway)},
		scenario{name: "in a large method frame", misbehave: func(n *node) {
			frame := on1(&wire.QueueDeclare{Arguments: bt.Table(map[string]any{"pad": strings.Repeat("x", 127*kib)})})
			n.stall(n.amqp, sized(300, 1000), frame[:len(frame)-1])
		}},
		scenario{name: "on 2,000 channels", misbehave: func(n *node) {
			var frames []byte
			for id := uint16(2); id <= 2001; id++ {
				frames = append(frames, bt.MethodFrame(id, &wire.ChannelOpen{})...)
				frames = append(frames, bt.MethodFrame(id, &toHoard)...)
				frames = wire.AppendBody(append(frames, bt.HeaderFrame(id, largestMessage, nil)...), id, noise()[:100*kib], frameMax)
			}
			n.stall(n.amqp, sized(2, 8), frames)
		}},
	)
}

func TestCrowd(t *testing.T) {
	count := sized(20, 200)
	run(t, scenario{
		name: "of large messages that end at once",
		misbehave: func(n *node) {
			n.fill("hoard", 0, 1)
			frames := message(toHoard, largestMessage)
			n.each(count, func(int) error {
				b, err := n.open(n.amqp, frames, ping)
				if err != nil {
					return err
				}
				return b.skipTo(wire.IDExchangeDeclareOk)
			})
		},
		after: func(n *node) { n.drain("hoard", count, largestMessage) },
	})
}

// drain consumes that many messages, which must be whole.
func (n *node) drain(queue string, count, size int) {
	n.t.Helper()
	b, err := n.open(n.amqp, on1(&wire.BasicConsume{Queue: queue, NoAck: true}))
	for i := 0; i < count && err == nil; i++ {
		err = b.wantBody(wire.IDBasicDeliver, size)
	}
	bt.Must(n.t, err)
}

// leaveTransaction finds how many such messages a transaction may hold, and leaves one
// open that has as many, less a few for the good client's.
func (n *node) leaveTransaction(size int) (b *bad, count int) {
	n.fill("hoard", 0, 1)
	together := max(256*kib/(size+512), 1)
	step := append(bytes.Repeat(message(toHoard, size), together), ping...)
	fillUp := func(most int) (err error) {
		b, err = n.open(n.amqp, on1(&wire.TxSelect{}))
		for count = 0; err == nil && count < most; count += together {
			if err = b.send(step); err == nil {
				err = b.skipTo(wire.IDExchangeDeclareOk)
			}
		}
		return err
	}
	bt.Must(n.t, wantRefusal(fillUp(1<<30), wire.PreconditionFailed, "transactions", "memory-budget"))
	bt.Must(n.t, fillUp(count-together-1))
	return b, count
}

func TestTransaction(t *testing.T) {
	open := func(size int) func(*node) { return func(n *node) { n.leaveTransaction(size) } }
	committed := func(size int) func(*node) {
		return func(n *node) {
			b, count := n.leaveTransaction(size)
			bt.Must(n.t, errors.Join(b.send(on1(&wire.TxCommit{})), b.skipTo(wire.IDTxCommitOk)))
			n.drain("hoard", count, size)
		}
	}
	var last *bad
	run(t,
		scenario{name: "left open with empty messages", misbehave: func(n *node) { n.leaveTransaction(1) }},
		scenario{name: "left open with 16 KiB messages", misbehave: open(16 * kib)},
		scenario{name: "left open with 16 MiB messages", misbehave: open(largestMessage)},
		scenario{name: "committed at the limit", misbehave: committed(16 * kib)},
		scenario{
			name:      "recovered at the limit",
			misbehave: func(n *node) { last, _ = n.leaveTransaction(16 * kib) },
			after: func(n *node) {
				bt.Must(n.t, errors.Join(last.send(on1(&wire.TxCommit{})), last.skipTo(wire.IDTxCommitOk)))
				n.crash()
				n.drain("hoard", 2000, 16*kib)
			},
		},
	)
}

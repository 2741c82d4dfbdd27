package broker_test

import (
	"strings"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wire"
)

// A backlog is twelve times the rig's memory budget.
const backlog, backlogBody = 12 << 10, kib

// watchMemory fails the test if the node ever holds much more than its budget.
// The pool never refuses a loan, so the batch that crosses the line is let off.
//
// It looks at each file operation, which is when memory is fullest, and slows
// down the writes that would relieve it, as a real disk does.
func (r *rig) watchMemory() {
	pool := r.Core.Pool()
	var peak atomic.Int64
	r.disk.SetHook(func(op vfs.Op, name string) error {
		if op == vfs.OpWrite && strings.HasPrefix(name, "segments/") {
			time.Sleep(100 * time.Microsecond)
		}
		for used, seen := pool.Used(), peak.Load(); used > seen && !peak.CompareAndSwap(seen, used); {
			seen = peak.Load()
		}
		return nil
	})
	r.t.Cleanup(func() {
		if limit := 2 * pool.Budget(); peak.Load() > limit {
			r.t.Errorf("memory peaked at %d bytes, with a budget of %d", peak.Load(), pool.Budget())
		}
	})
}

func (r *rig) wantNoMemoryHeld() {
	r.t.Helper()
	bt.Eventually(r.t, "the memory on loan", r.Core.Pool().Used, 0)
}

func TestBacklogStaysWithinTheBudget(t *testing.T) {
	for name, size := range map[string]int{"small bodies": backlogBody, "large bodies": 96 * kib} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.watchMemory()
			ch, count := r.Channel(t), backlog*backlogBody/size
			queue := ch.Queue(nil)
			fill(t, ch, queue, count, size)
			drain(t, ch, queue, 0, count)
			bt.Must(t, ch.Conn.Close())
			r.wantNoMemoryHeld()
		})
	}
}

func TestBacklogOfATransientQueueStaysWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.watchMemory()
	ch := r.Channel(t)
	queue := ch.DeclareQueue("", bt.Exclusive, nil)
	fill(t, ch, queue, backlog, backlogBody)
	drain(t, ch, queue, 0, backlog)
}

func TestConsumerThatNeverAcksStaysWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.watchMemory()
	ch, hoarder := r.Channel(t), r.Channel(t)
	queue := ch.Queue(nil)
	c := hoarder.Subscribe(queue, nil)
	fill(t, ch, queue, backlog, backlogBody)
	for i := range backlog {
		next(t, c, i)
	}
	bt.Must(t, hoarder.Conn.Close())
	drain(t, ch, queue, 0, backlog)
	bt.Must(t, ch.Conn.Close())
	r.wantNoMemoryHeld()
}

func TestConsumerThatNeverReadsStaysWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.watchMemory()
	ch, stalled := r.Channel(t), r.Raw(t)
	queue := ch.Queue(nil)
	stalled.Call(&wire.BasicConsume{Queue: queue})
	fill(t, ch, queue, 2*backlog, backlogBody)
	if ch.Inspect(queue).Messages == 0 {
		t.Fatal("the socket took everything, so the consumer never stalled")
	}
	stalled.Close()
	ch.WantReady(queue, 2*backlog)
	drain(t, ch, queue, 0, 2*backlog)
	bt.Must(t, ch.Conn.Close())
	r.wantNoMemoryHeld()
}

func TestBacklogThatDiesAtOnceStaysWithinTheBudget(t *testing.T) {
	for name, size := range map[string]int{"small bodies": backlogBody, "large bodies": 96 * kib} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			r.watchMemory()
			ch, count := r.Channel(t), backlog*backlogBody/size
			dead := ch.Queue(nil)
			queue := ch.Queue(deadLettersTo(dead))
			fill(t, ch, queue, count, size)
			c := ch.Subscribe(queue, nil)
			for i := range count {
				next(t, c, i)
			}
			bt.Must(t, ch.Nack(0, true, false))
			ch.WantReady(dead, count)
			drain(t, ch, dead, 0, count)
		})
	}
}

func deadLettersTo(queue string) amqp.Table {
	return amqp.Table{"x-dead-letter-exchange": "", "x-dead-letter-routing-key": queue}
}

func TestRecoveryStaysWithinTheBudget(t *testing.T) {
	r := newRig(t)
	r.options.Sizes.Checkpoint = 1 << 40 // The whole backlog is in the journal.
	r.restart()
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	fill(t, ch, queue, backlog, backlogBody)
	r.cutPower()
	if used := r.Core.Pool().Used(); used > r.options.MemoryBudget {
		t.Errorf("recovery left %d bytes in memory", used)
	}
	drain(t, r.Channel(t), queue, 0, backlog)
}

// A publisher that is held back keeps the input that it has not handled, which
// only letting it go on can free.
func TestPublishersDoNotBlockEachOtherForGood(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, 64*kib, broker.Sizes{})
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	r.Core.BlockPublishers(true)
	const publishers = 32
	for range publishers { // Each holds 4 KiB.
		raw := r.Raw(t)
		raw.Put(queue, "waiting")
		bt.Expect[*wire.ConnectionBlocked](raw)
	}
	bt.Equal(t, "the budget being spent", r.Core.Pool().Spent(), true)
	r.Core.BlockPublishers(false)
	ch.WantReady(queue, publishers)
}

func TestAbandonedWorkGivesItsMemoryBack(t *testing.T) {
	large := bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "q"}, nil, strings.Repeat("x", 100*kib))
	for name, abandon := range map[string]func(raw *bt.Raw){
		"half a message": func(raw *bt.Raw) { raw.Write(large[:len(large)/2]) },
		"an open transaction": func(raw *bt.Raw) {
			raw.Call(&wire.TxSelect{})
			raw.Write(large)
			raw.Put("q", "small")
			raw.Sync()
		},
		"a refused message": func(raw *bt.Raw) {
			raw.Write(bt.MessageFrames(1, wire.BasicPublish{Exchange: "missing"}, nil, strings.Repeat("x", 100*kib)))
			raw.WantChannelClose(404, "NOT_FOUND")
		},
		"an unread return": func(raw *bt.Raw) {
			raw.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "missing", Mandatory: true}, nil, strings.Repeat("x", 100*kib)))
		},
		"unacked messages": func(raw *bt.Raw) {
			raw.Write(large)
			raw.Put("q", "small")
			raw.Call(&wire.BasicConsume{Queue: "q"})
		},
	} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			raw := r.Raw(t)
			raw.Call(&wire.QueueDeclare{Queue: "q", Exclusive: true})
			abandon(raw)
			raw.Close()
			conn := r.Dial(t)
			bt.Eventually(t, "the connection's queue existing", func() bool { return conn.HasQueue("q") }, false)
			bt.Must(t, conn.Close())
			r.wantNoMemoryHeld()
		})
	}
}

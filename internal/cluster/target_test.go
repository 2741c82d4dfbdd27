package cluster_test

import (
	"log/slog"
	"math/rand/v2"
	"runtime/debug"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	amqp "github.com/rabbitmq/amqp091-go"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var silent = slog.New(slog.DiscardHandler)

// alone is a cluster of one, on a copy of what a power cut would leave of the disk.
func alone(disk vfs.FS) broker.Options {
	return broker.Options{
		FS: disk.(*vfs.Mem).Crash(rand.New(rand.NewPCG(1, 1))), Logger: silent, MemoryBudget: 64 << 20,
		Sizes:   broker.Sizes{JournalFile: 32 << 10, Segment: 32 << 10, Block: 4 << 10},
		Machine: func() clock.Machine { return clock.Machine{Wall: time.Now().UnixNano()} },
		Cluster: &cluster.Options{Name: "n0", Peers: map[string]string{"n0": "n0:1"}, Secret: "a secret for tests", Network: new(bubble.Network)},
	}
}

// changed returns what the disk is once a client has done something to its node.
func changed(t *testing.T, disk vfs.FS, change func(*bt.Channel)) (after vfs.FS) {
	bubble.Run(t, func(t *testing.T) {
		node := bubble.Start(t, alone(disk))
		bt.AwaitSteady(t, node.Core)
		ch := node.Channel()
		change(ch)
		bt.Must(t, ch.Conn.Close())
		bt.Must(t, node.Close())
		after = node.Core.FS()
	})
	return after
}

// furnished returns the disk of a stopped node whose two queues have messages.
func furnished(t *testing.T) vfs.FS {
	furnishing.Do(func() {
		furnishing.disk = changed(t, vfs.NewMem(), func(ch *bt.Channel) {
			for _, kind := range []string{"quorum", "classic"} {
				ch.DeclareQueue(kind, bt.Durable, amqp.Table{"x-queue-type": kind, "x-dedup-window": 1000, "x-delivery-limit": 1})
				ch.Put(kind, "a", "b", "c")
			}
		})
	})
	return furnishing.disk
}

var furnishing struct {
	sync.Once
	disk vfs.FS
}

// target is a node to which things are forged. Each input has a new one, so that a
// failure can be replayed. So it has no front ends, which would cost more than it does.
type target struct {
	*broker.Broker
	cluster.Forger
}

// collectRarely is for fuzzing, in which a small heap is soon all garbage.
func collectRarely(f *testing.F) {
	before := debug.SetGCPercent(400)
	f.Cleanup(func() { debug.SetGCPercent(before) })
}

// withTarget runs a test, and then stops the node. It returns why that failed, if it did.
func withTarget(t *testing.T, disk vfs.FS, test func(*target)) (failure error) {
	core, err := broker.Open(alone(disk))
	bt.Must(t, err)
	defer func() {
		core.BeginStop()
		failure = core.Close()
	}()
	test(&target{Broker: core, Forger: cluster.Forger{Node: core.Cluster()}})
	return nil
}

// ready waits until the node leads its groups, and aims at the furnished quorum queue.
func (n *target) ready(t *testing.T) {
	bt.AwaitSteady(t, n.Broker)
	n.Queue = n.Topology().VHost("/").Queue("quorum")
}

// drain takes the bodies of a queue's messages, as far as a hundred.
func (n *target) drain(q *queue.Queue) (bodies []string, err error) {
	w := n.Work()
	defer w.Finish()
	for more := true; more && err == nil && len(bodies) < 100; {
		more, err = q.Get(w, true, func(d *queue.Delivery, _ int) int {
			bodies = append(bodies, string(d.Body))
			return 0
		})
	}
	return bodies, err
}

// holder is a consumer that takes so many messages and never settles them.
type holder struct{ room atomic.Int32 }

func (h *holder) Take(f *queue.Feed) bool {
	for h.room.Load() > 0 && f.Next() != nil {
		h.room.Add(-1)
	}
	return h.room.Load() > 0
}

func (h *holder) Credit() int                            { return int(h.room.Load()) }
func (*holder) Subscribed(*queue.Work, journal.Position) {}
func (*holder) Cancelled(*queue.Work)                    {}

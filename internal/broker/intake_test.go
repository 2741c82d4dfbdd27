package broker_test

import (
	"errors"
	"math/rand/v2"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wire"
)

// beginMessage returns the frames of a message of 1 MiB, as far as that many bytes of its body.
func beginMessage(channel uint16, queue string, sent int) []byte {
	frames := append(bt.MethodFrame(channel, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(channel, 1024*kib, nil)...)
	return wire.AppendBody(frames, channel, make([]byte, sent), 128*kib)
}

func noise(size int) string {
	b := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{}).Read(b) // It never fails.
	return string(b)
}

// failSpool fails the operation on the spool's files after it has worked that many
// times, and returns how often it has been tried.
func (r *rig) failSpool(failing vfs.Op, after int64) *atomic.Int64 {
	tries := new(atomic.Int64)
	r.disk.SetHook(func(op vfs.Op, name string) error {
		if op == failing && strings.HasPrefix(name, spool.Dir+"/") && tries.Add(1) > after {
			return errors.New("the disk says no")
		}
		return nil
	})
	return tries
}

func (r *rig) wantSpooled(files int) {
	r.t.Helper()
	bt.Eventually(r.t, "the files in the spool", func() int {
		names, _ := r.disk.List(spool.Dir) // It may not exist yet.
		return len(names)
	}, files)
}

func TestAClientThatStallsInAMessageGivesWayToOthers(t *testing.T) {
	t.Parallel()
	r := newRigWith(t, 4096*kib, broker.Sizes{})
	ch := r.Channel(t)
	queue, stalled := ch.Queue(nil), r.Raw(t)
	stalled.Write(beginMessage(1, queue, 400*kib))
	bt.Eventually(t, "that the stalled message has been read", func() bool { return r.Core.Pool().Used() >= 400*kib }, true)

	fill(t, ch, queue, 2, 1024*kib)
	drain(t, ch, queue, 0, 2)
	stalled.WantConnectionClose(506, "RESOURCE_ERROR - it has stopped in the middle of a message")
}

func TestAMessageThatFindsNoMemoryArrivesByTheSpool(t *testing.T) {
	r := newRig(t)
	queue, body := r.Channel(t).Queue(nil), noise(mib)
	frames := bt.MessageFrames(1, wire.BasicPublish{RoutingKey: queue}, nil, body)
	slow, gone := r.Raw(t), r.Raw(t)
	slow.Write(frames[:len(frames)/2])
	r.wantSpooled(1)
	gone.Write(frames[:len(frames)/2])
	r.wantSpooled(2)
	gone.Close()
	slow.Write(frames[len(frames)/2:])
	bt.Equal(t, "that the body is whole", slow.Get(queue).Body == body, true)
	r.wantSpooled(0)
}

func TestAMessageThatTheSpoolRefusesArrivesInMemory(t *testing.T) {
	for name, after := range map[string]int64{"at once": 0, "midway": 3} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			tries := r.failSpool(vfs.OpWrite, after)
			raw, queue, body := r.Raw(t), r.Channel(t).Queue(nil), noise(mib)
			raw.Put(queue, body)
			bt.Equal(t, "that the body is whole", raw.Get(queue).Body == body, true)
			bt.Equal(t, "that the spool refused", tries.Load() > after, true)
			r.wantSpooled(0)
		})
	}
}

func TestAMessageThatCannotBeReadBackIsNotPublished(t *testing.T) {
	r := newRig(t)
	r.failSpool(vfs.OpRead, 0)
	ch, raw := r.Channel(t), r.Raw(t)
	queue := ch.Queue(nil)
	raw.Put(queue, noise(mib))
	raw.WantConnectionClose(541, "INTERNAL_ERROR - a message could not be read back")
	ch.WantQueue(queue)
	r.wantSpooled(0)
}

func TestOutputThatIsNotReadLeavesMemoryAndKeepsItsOrder(t *testing.T) {
	for name, works := range map[string]bool{"by the spool": true, "unless the spool refuses": false} {
		t.Run(name, func(t *testing.T) {
			r := newRig(t)
			ch, deaf := r.Channel(t), r.Raw(t)
			queue, body := ch.Queue(nil), noise(12*mib) // More than sockets hold.
			ch.Put(queue, body, "next")
			if !works {
				r.failSpool(vfs.OpWrite, 0)
			}
			deaf.Call(&wire.BasicConsume{Queue: queue, NoAck: true})
			const returned = 100 * kib
			if works {
				r.wantSpooled(1)
				bt.Eventually(t, "that memory is ample", r.Core.Pool().Ample, true)
				deaf.Write(bt.MessageFrames(1, wire.BasicPublish{RoutingKey: "nowhere", Mandatory: true}, nil, body[:returned]))
				bt.Eventually(t, "the returns", func() uint64 { return r.Core.Counters().Returned }, 1)
			} else {
				r.wantLogged("stays in memory")
			}

			bt.Expect[*wire.BasicDeliver](deaf)
			bt.Equal(t, "that the delivery is whole", deaf.Content().Body == body, true)
			if works {
				bt.Expect[*wire.BasicReturn](deaf)
				bt.Equal(t, "that the return is whole", deaf.Content().Body == body[:returned], true)
			}
			deaf.WantDelivery("next")
			r.wantSpooled(0)
			r.wantNoMemoryHeld()
		})
	}
}

func TestManyLargeMessagesAtOnceTakeTurnsWithinTheBudget(t *testing.T) {
	const publishers = 24
	r := newRigWith(t, 4096*kib, broker.Sizes{})
	r.watchMemory()
	ch := r.Channel(t)
	queue := ch.Queue(nil)
	frames := beginMessage(1, queue, 1024*kib)
	var wg sync.WaitGroup
	for range publishers {
		raw := r.Raw(t)
		wg.Go(func() { raw.Write(frames) })
	}
	wg.Wait()
	ch.WantReady(queue, publishers)
}

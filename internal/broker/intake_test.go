package broker_test

import (
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

// beginMessage returns the frames of a message of 1 MiB, as far as that many bytes of its body.
func beginMessage(channel uint16, queue string, sent int) []byte {
	frames := append(bt.MethodFrame(channel, &wire.BasicPublish{RoutingKey: queue}), bt.HeaderFrame(channel, 1024*kib, nil)...)
	return wire.AppendBody(frames, channel, make([]byte, sent), 128*kib)
}

func TestAClientThatStallsInAMessageGivesWayToOthers(t *testing.T) {
	r := newRigWith(t, 1024*kib, broker.Sizes{})
	ch := r.Channel(t)
	queue, stalled := ch.Queue(nil), r.Raw(t)
	stalled.Write(beginMessage(1, queue, 600*kib))
	bt.Eventually(t, "that the stalled message has been read", func() bool { return r.Core.Pool().Used() >= 600*kib }, true)

	fill(t, ch, queue, 3, kib) // small ones never wait
	drain(t, ch, queue, 0, 3)
	fill(t, ch, queue, 2, 512*kib)
	stalled.WantConnectionClose(506, "RESOURCE_ERROR - it has stopped in the middle of a message")
	drain(t, ch, queue, 0, 2)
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

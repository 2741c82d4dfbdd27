package protocol_test

import (
	"testing"
	"time"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/wire"
)

func withHeartbeat(t *testing.T, b *bt.Broker, seconds uint16) *bt.Raw {
	t.Helper()
	login := b.Login()
	login.TuneOk.Heartbeat = seconds
	return b.RawLogin(t, login)
}

func TestASilentPeerGetsHeartbeatsAndIsThenDropped(t *testing.T) {
	b := start(t)
	off, longerThanOffered := withHeartbeat(t, b, 0), withHeartbeat(t, b, 600)
	began := time.Now()
	silent := withHeartbeat(t, b, 1)
	for range 2 {
		typ, _ := silent.ReadFrame()
		bt.Equal(t, "frame type", typ, wire.FrameHeartbeat)
	}
	silent.WantSilentHangUp()
	wantNotBefore(t, "dropped", began, 2*time.Second)

	for _, r := range []*bt.Raw{off, longerThanOffered} {
		r.Send(&wire.BasicQos{})
		typ, _ := r.ReadFrame()
		bt.Equal(t, "type of the first frame since login", typ, wire.FrameMethod)
	}
}

func TestAnyFrameCountsAsLife(t *testing.T) {
	b := start(t)
	beating, publishing := withHeartbeat(t, b, 1), withHeartbeat(t, b, 1)
	repeatFor(4*time.Second, func() {
		beating.Write(wire.AppendHeartbeat(nil))
		publishing.Put("nowhere", "")
	})
	beating.Sync()
	publishing.Sync()
}

func TestADeadPeersDeliveriesAreRequeued(t *testing.T) {
	b := start(t)
	ch, dead := b.Channel(t), withHeartbeat(t, b, 1)
	queue := ch.Queue(nil)
	ch.Put(queue, "a")
	dead.Call(&wire.BasicGet{Queue: queue})
	bt.Equal(t, "redelivered", ch.Subscribe(queue, nil).Next("a").Redelivered, true)
}

package amqp_test

import (
	"log/slog"
	"slices"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/brokertest/bubble"
	"github.com/leveret-mq/leveret/internal/wire"
)

const kib, mib = 1 << 10, 1 << 20

// server is one in a bubble, with 256 KiB for unfinished messages.
type server struct {
	*amqp.Server
	t     *testing.T
	login bt.Login
}

func withServer(t *testing.T, maxConnections int, test func(*testing.T, server)) {
	bubble.Run(t, func(t *testing.T) {
		s := amqp.NewServer(amqp.Options{
			Broker: bubble.Start(t, broker.Options{MemoryBudget: mib}).Core, Logger: slog.New(slog.DiscardHandler),
			MaxMessageSize: mib, HandshakeTimeout: time.Minute, MaxConnections: maxConnections,
		})
		t.Cleanup(func() { s.Close(wire.Errorf(wire.ConnectionForced, "the test is over")) })
		login := bt.At(t, "127.0.0.1:1").Login()
		login.TuneOk.Heartbeat = 0
		test(t, server{s, t, login})
	})
}

func (s server) socket() *bt.Raw {
	near, far := bubble.Pipe()
	s.Adopt(far, "")
	return bt.RawOn(s.t, near)
}

// stall sends all but the last byte of a message, and returns what sends that.
func (s server) stall(size int) (r *bt.Raw, finish func()) {
	r = s.socket().LogIn(s.login)
	begin := slices.Concat(bt.MethodFrame(1, &wire.BasicPublish{RoutingKey: "nowhere"}), bt.HeaderFrame(1, size, nil))
	r.Write(wire.AppendBody(begin, 1, make([]byte, size-1), 128*kib))
	synctest.Wait()
	return r, func() {
		r.Write(bt.Frame(wire.FrameBody, 1, []byte{0}))
		r.Sync()
	}
}

const stalled = "RESOURCE_ERROR - it has stopped in the middle of a message"

func TestAStallMayLastThreeSecondsOnceOthersNeedTheMemory(t *testing.T) {
	withServer(t, 0, func(t *testing.T, s server) {
		prompt, finish := s.stall(100 * kib)
		late, _ := s.stall(100 * kib)
		time.Sleep(time.Minute) // nobody minds
		needed := time.Now()
		_, other := s.stall(200 * kib)
		other()
		time.Sleep(3 * time.Second)
		finish()
		late.WantConnectionClose(506, stalled)
		if waited := time.Since(needed); waited > 3400*time.Millisecond { // stalls are looked for every 375 ms
			t.Errorf("it was closed after %v", waited)
		}
		prompt.Sync()
	})
}

func TestStalledMessagesMayTake1GiBOfDisk(t *testing.T) {
	withServer(t, 0, func(t *testing.T, s server) {
		r, finish := s.stall(mib)
		if s.Spooled() < mib/2 {
			t.Fatalf("only %d bytes are on disk", s.Spooled())
		}
		s.PretendSpooled(1<<30 - s.Spooled())
		time.Sleep(time.Minute)
		finish()
		r.Close()

		r, _ = s.stall(mib)
		s.PretendSpooled(1<<30 - s.Spooled() + 1)
		r.WantConnectionClose(506, stalled)
	})
}

func TestConnectionsMayTakeTheirShareOfTheOpenFiles(t *testing.T) {
	withServer(t, 2, func(_ *testing.T, s server) {
		first := s.socket().LogIn(s.login)
		s.socket().LogIn(s.login)
		third := s.socket()
		third.Authenticate(s.login)
		third.Send(&s.login.TuneOk, &s.login.Open)
		third.WantConnectionClose(530, "NOT_ALLOWED - no room for another connection: the node has 2")
		third.Close()
		first.Close()
		synctest.Wait()
		s.socket().LogIn(s.login)
	})
}

package leverettest_test

import (
	"net"
	"net/http"
	"os"
	"runtime"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"go.uber.org/goleak"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/leverettest"
)

// connect returns a channel in confirm mode, having declared the durable queue q.
func connect(t *testing.T, b *leverettest.Broker) (*amqp.Connection, *amqp.Channel) {
	t.Helper()
	conn, err := amqp.Dial(b.URL())
	brokertest.Must(t, err)
	t.Cleanup(func() { conn.Close() })
	ch, err := conn.Channel()
	brokertest.Must(t, err)
	brokertest.Must(t, ch.Confirm(false))
	_, err = ch.QueueDeclare("q", true, false, false, false, nil)
	brokertest.Must(t, err)
	return conn, ch
}

func publish(t *testing.T, ch *amqp.Channel, mode uint8) *amqp.DeferredConfirmation {
	t.Helper()
	confirm, err := ch.PublishWithDeferredConfirm("", "q", true, false, amqp.Publishing{DeliveryMode: mode, Body: []byte("hello")})
	brokertest.Must(t, err)
	return confirm
}

func ready(t *testing.T, b *leverettest.Broker) int {
	t.Helper()
	_, ch := connect(t, b)
	q, err := ch.QueueDeclarePassive("q", true, false, false, false, nil)
	brokertest.Must(t, err)
	return q.Messages
}

func TestBrokersShareNothing(t *testing.T) {
	first, second := leverettest.Start(t), leverettest.Start(t)
	_, ch := connect(t, first)
	publish(t, ch, amqp.Persistent).Wait()
	brokertest.Equal(t, "messages", []int{ready(t, first), ready(t, second)}, []int{1, 0})
}

func TestBrokerLeavesNoGoroutineAndNoPortBehind(t *testing.T) {
	before := goleak.IgnoreCurrent()
	var addr string
	t.Run("a test that uses everything and closes nothing", func(t *testing.T) {
		b := leverettest.Start(t)
		addr = b.Addr()
		_, ch := connect(t, b)
		publish(t, ch, amqp.Persistent).Wait()
		b.DropConnections()
		b.Restart()

		response, err := http.Get(b.HTTPURL() + "/health")
		brokertest.Must(t, err)
		response.Body.Close()
		brokertest.Equal(t, "status", response.StatusCode, http.StatusOK)

		conn, err := amqp.Dial(b.URL())
		brokertest.Must(t, err)
		ch, err = conn.Channel()
		brokertest.Must(t, err)
		_, err = ch.Consume("q", "", false, false, false, false, nil)
		brokertest.Must(t, err)
		b.BlockPublishers()
		blockings := conn.NotifyBlocked(make(chan amqp.Blocking, 2))
		publish(t, ch, amqp.Persistent)
		brokertest.Receive(t, "connection.blocked", blockings)
	})
	goleak.VerifyNone(t, before)
	if conn, err := net.Dial("tcp", addr); err == nil {
		conn.Close()
		t.Errorf("%s still accepts connections", addr)
	}
}

func TestDropConnectionsSkipsTheHandshakeAndRequeues(t *testing.T) {
	b := leverettest.Start(t)
	conn, ch := connect(t, b)
	closed := conn.NotifyClose(make(chan *amqp.Error, 1))
	publish(t, ch, amqp.Transient).Wait()
	_, _, err := ch.Get("q", false)
	brokertest.Must(t, err)

	b.DropConnections()
	brokertest.Equal(t, "ready", ready(t, b), 1)
	brokertest.Equal(t, "the broker sent a reason", brokertest.Receive(t, "the close", closed).Server, false)
}

func TestBlockPublishersHoldsMessagesUntilUnblocked(t *testing.T) {
	b := leverettest.Start(t)
	conn, ch := connect(t, b)
	blockings := conn.NotifyBlocked(make(chan amqp.Blocking, 2))

	b.BlockPublishers()
	publish(t, ch, amqp.Persistent)
	brokertest.Equal(t, "blocked", brokertest.Receive(t, "connection.blocked", blockings).Active, true)
	held := publish(t, ch, amqp.Persistent)
	if n := ready(t, b); n > 1 || held.Acked() {
		t.Fatalf("the blocked connection got its message in: %d ready", n)
	}

	b.UnblockPublishers()
	brokertest.Equal(t, "blocked", brokertest.Receive(t, "connection.unblocked", blockings).Active, false)
	brokertest.Equal(t, "confirmed", held.Wait(), true)
}

func TestRestartKeepsWhatIsPersistentAndEndsTheAlarm(t *testing.T) {
	b := leverettest.Start(t)
	_, ch := connect(t, b)
	publish(t, ch, amqp.Transient).Wait()
	publish(t, ch, amqp.Persistent).Wait()
	b.BlockPublishers()

	b.Restart()
	brokertest.Equal(t, "ready", ready(t, b), 1)
	_, ch = connect(t, b)
	publish(t, ch, amqp.Persistent).Wait()
	brokertest.Equal(t, "confirmed", publish(t, ch, amqp.Persistent).Wait(), true)
}

func TestSettingsReachTheBroker(t *testing.T) {
	dir := t.TempDir()
	b := leverettest.Start(t, func(c *leveret.Config) { c.DataDir, c.MaxMessageSize = dir, 4 })
	_, ch := connect(t, b)
	brokertest.Equal(t, "a body over the limit is confirmed", publish(t, ch, amqp.Persistent).Wait(), false)
	if files, err := os.ReadDir(dir); err != nil || len(files) == 0 {
		t.Fatalf("the data directory has %d files (%v)", len(files), err)
	}
}

// scope is a test that ends when its user says.
type scope struct {
	testing.TB
	end func()
}

func (s *scope) Cleanup(f func()) { s.end = f }

func BenchmarkStart(b *testing.B) {
	s := &scope{TB: b}
	for b.Loop() {
		leverettest.Start(s)
		b.StopTimer()
		s.end()
		b.StartTimer()
	}
}

func BenchmarkStartAndStop(b *testing.B) {
	s := &scope{TB: b}
	for b.Loop() {
		leverettest.Start(s)
		s.end()
	}
}

func TestRestartKeepsItsPortsWhileOtherTestsAskForAny(t *testing.T) {
	if runtime.GOOS != "linux" {
		t.Skip("ports are kept only on Linux")
	}
	b := leverettest.Start(t)
	var others sync.WaitGroup
	t.Cleanup(others.Wait)
	others.Go(func() {
		for t.Context().Err() == nil {
			l, err := net.Listen("tcp", "127.0.0.1:0")
			if err != nil {
				t.Error(err)
				return
			}
			l.Close()
			if l.Addr().String() == b.Addr() {
				t.Errorf("%s was given to another", b.Addr())
			}
		}
	})
	for range 500 {
		b.Restart()
	}
}

func TestRestartWorksWhileTheProgramStartsProcesses(t *testing.T) {
	b := leverettest.Start(t)
	brokertest.KeepStartingProcesses(t)
	for range 500 {
		b.Restart()
	}
}

// Package brokertest starts brokers for tests and talks to them through real
// sockets: with amqp091-go (Conn, Channel and Consumer), or frame by frame (Raw).
//
// A helper that cannot do its job fails the test, so helpers must be called from
// the test's own goroutine. Whatever a helper opens is closed when the test ends.
//
// If LEVERET_TEST_AMQP_URL is set, Start uses the broker that it names in place
// of a fresh one. Pointing it at RabbitMQ shows that a test demands no more than
// what RabbitMQ's clients are used to.
package brokertest

import (
	"crypto/rand"
	"fmt"
	"log/slog"
	"net"
	"os"
	"strconv"
	"sync"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
)

const urlVariable = "LEVERET_TEST_AMQP_URL"

// server is a broker running in this process.
type server interface {
	AMQPAddr() string
	HTTPAddr() string
	BlockPublishers(blocked bool)
	Close() error
}

// Broker is a broker under test.
type Broker struct {
	// Config is what the broker starts with. A change takes effect at Restart.
	Config Config

	uri    amqp.URI
	server server // nil if the broker is external, or stopped
	prefix string

	mu    sync.Mutex
	names []string
}

// Start returns a broker with default settings, for a test of behaviour that
// Leveret shares with RabbitMQ.
func Start(t testing.TB) *Broker {
	t.Helper()
	if b := startInCluster(t); b != nil {
		return b
	}
	url := os.Getenv(urlVariable)
	if url == "" {
		return StartLeveret(t, Config{})
	}
	uri, err := amqp.ParseURI(url)
	if err != nil {
		t.Fatalf("%s: %v", urlVariable, err)
	}
	b := &Broker{uri: uri, prefix: newPrefix()}
	t.Cleanup(func() { b.deleteNames(t) })
	return b
}

// StartLeveret starts a broker in this process, in memory unless config names a
// data directory. It is for tests of Leveret's deliberate differences, of its
// settings and of restarts, and skips them if the broker is external.
func StartLeveret(t testing.TB, config Config) *Broker {
	t.Helper()
	if os.Getenv(urlVariable) != "" {
		t.Skipf("%s is set, and this test needs to start and stop a Leveret of its own, "+
			"or checks where Leveret differs from RabbitMQ on purpose", urlVariable)
	}
	config.InMemory = config.DataDir == ""
	config.AMQPAddr, config.HTTPAddr = "127.0.0.1:0", "127.0.0.1:0"
	if config.Logger == nil {
		config.Logger = slog.New(slog.NewTextHandler(t.Output(), nil))
	}
	b := &Broker{Config: config, prefix: newPrefix()}
	t.Cleanup(func() { b.Stop(t) })
	b.Restart(t)
	return b
}

// StartOnDisk is StartLeveret with a temporary data directory, so that the
// broker has something to come back to after Restart.
func StartOnDisk(t testing.TB) *Broker {
	t.Helper()
	return StartLeveret(t, Config{DataDir: t.TempDir()})
}

// Stop stops the broker cleanly, if it is running in this process.
func (b *Broker) Stop(t testing.TB) {
	t.Helper()
	Must(t, b.Close())
}

// Close is Stop for a broker that may have stopped by itself. It returns why.
func (b *Broker) Close() error {
	running := b.server
	if b.server = nil; running == nil {
		return nil
	}
	return running.Close()
}

// Restart stops a broker from StartLeveret and starts it again, on new ports.
func (b *Broker) Restart(t testing.TB) {
	t.Helper()
	b.Stop(t)
	running, err := launch(b.Config)
	Must(t, err)
	b.server = running
	b.uri, err = amqp.ParseURI("amqp://guest:guest@" + running.AMQPAddr() + "/")
	Must(t, err)
}

// Addr returns the broker's AMQP address, as HOST:PORT.
func (b *Broker) Addr() string {
	return net.JoinHostPort(b.uri.Host, strconv.Itoa(b.uri.Port))
}

// HTTPAddr returns the HTTP address of a running broker from StartLeveret.
func (b *Broker) HTTPAddr() string { return b.server.HTTPAddr() }

// BlockPublishers raises an alarm on a running broker from StartLeveret, or clears it.
func (b *Broker) BlockPublishers(blocked bool) { b.server.BlockPublishers(blocked) }

// URI returns where and as whom a client logs in.
func (b *Broker) URI() amqp.URI { return b.uri }

// Name returns a queue or exchange name that no other test uses. On an external
// broker, whatever has that name is deleted when the test ends.
func (b *Broker) Name() string {
	b.mu.Lock()
	defer b.mu.Unlock()
	name := fmt.Sprintf("%s-%d", b.prefix, len(b.names))
	b.names = append(b.names, name)
	return name
}

func newPrefix() string { return "test-" + rand.Text()[:10] }

func (b *Broker) deleteNames(t testing.TB) {
	conn := b.Dial(t)
	ch := conn.Channel()
	for _, name := range b.names {
		Must(t, ch.ExchangeDelete(name, false, false))
		if _, err := ch.QueueDelete(name, false, false, false); err != nil {
			// The queue is exclusive, and goes with a connection that is still closing.
			ch = conn.Channel()
		}
	}
}

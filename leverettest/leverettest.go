// Package leverettest gives a test a real broker of its own.
//
//	func TestOrders(t *testing.T) {
//		broker := leverettest.Start(t)
//		app := startApp(broker.URL())
//		...
//		broker.DropConnections() // Does the app come back?
//	}
//
// The broker runs in the test's process, in memory, on free loopback ports. Any
// AMQP 0-9-1 client can use it, and parallel tests can each have one.
package leverettest

import (
	"log/slog"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret"
	"github.com/leveret-mq/leveret/internal/testport"
)

// Broker is a broker that lasts as long as its test. Its methods are safe for
// concurrent use.
type Broker struct {
	t                  testing.TB
	amqpAddr, httpAddr string

	mu      sync.Mutex
	running *leveret.Broker
}

// Start starts an empty broker, and stops it when the test ends. The broker's
// warnings and errors go to the test's log.
//
// Each function in configure can change the settings first. One that sets
// DataDir gets a broker on disk.
func Start(t testing.TB, configure ...func(*leveret.Config)) *Broker {
	t.Helper()
	config := leveret.Config{
		AMQPAddr: testport.Any(t), HTTPAddr: testport.Any(t),
		Logger: slog.New(slog.NewTextHandler(t.Output(), &slog.HandlerOptions{Level: slog.LevelWarn})),
	}
	for _, change := range configure {
		change(&config)
	}
	config.InMemory = config.InMemory || config.DataDir == ""
	running, err := leveret.Start(config)
	if err != nil {
		t.Fatalf("leverettest: starting the broker: %v", err)
	}
	b := &Broker{t: t, running: running, amqpAddr: running.AMQPAddr(), httpAddr: running.HTTPAddr()}
	t.Cleanup(func() {
		if err := b.current().Close(); err != nil {
			t.Errorf("leverettest: stopping the broker: %v", err)
		}
	})
	return b
}

func (b *Broker) current() *leveret.Broker {
	b.mu.Lock()
	defer b.mu.Unlock()
	return b.running
}

// URL returns the AMQP URL, with the login guest and the default vhost.
func (b *Broker) URL() string { return "amqp://guest:guest@" + b.amqpAddr + "/" }

// Addr returns the AMQP address, as HOST:PORT.
func (b *Broker) Addr() string { return b.amqpAddr }

// HTTPURL returns the root of the HTTP API, with the login guest and no trailing slash.
func (b *Broker) HTTPURL() string { return "http://guest:guest@" + b.httpAddr }

// DropConnections cuts every AMQP connection without a close handshake, as a
// failing network does. When it returns, the broker has seen them go.
func (b *Broker) DropConnections() { b.current().DropConnections() }

// BlockPublishers raises an alarm, as a full disk does. A connection that
// publishes is sent connection.blocked and gets no further; others carry on.
func (b *Broker) BlockPublishers() { b.current().BlockPublishers(true) }

// UnblockPublishers ends the alarm that BlockPublishers raised. So does Restart.
func (b *Broker) UnblockPublishers() { b.current().BlockPublishers(false) }

// Restart stops the broker cleanly and starts it again at the same addresses.
// Durable queues keep their persistent messages, and all else is gone, as on a
// server. If the broker cannot start again, the test is marked as failed.
func (b *Broker) Restart() {
	b.t.Helper()
	b.mu.Lock()
	defer b.mu.Unlock()
	restarted, err := b.running.Restart()
	if err != nil {
		b.t.Errorf("leverettest: restarting the broker: %v", err)
		return
	}
	b.running = restarted
}

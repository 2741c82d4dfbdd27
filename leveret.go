// Package leveret runs a Leveret broker inside a Go program. The leveret
// command's serve is a thin wrapper around it.
package leveret

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/metrics"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/version"
	"github.com/leveret-mq/leveret/internal/wire"
)

// httpPatience is how long requests in progress get at a stop.
const httpPatience = 2 * time.Second

// Broker is a running broker.
type Broker struct {
	config   Config
	fs       vfs.FS
	core     *broker.Broker
	stats    *stats.Tracker
	amqp     *amqp.Server
	http     *http.Server
	amqpAddr string
	httpAddr string
	metrics  metricsServer

	stop     chan struct{}
	stopOnce sync.Once
	done     chan struct{}
	err      error
}

// Start recovers the data directory and begins to accept connections.
func Start(c Config) (*Broker, error) {
	c, err := c.withDefaults()
	if err != nil {
		return nil, err
	}
	var fs vfs.FS = vfs.NewMem()
	if !c.InMemory {
		if fs, err = vfs.OS(c.DataDir); err != nil {
			return nil, fmt.Errorf("data directory %s: %w", c.DataDir, err)
		}
	}
	return start(c, fs)
}

func start(c Config, fs vfs.FS) (*Broker, error) {
	began := time.Now()
	// The directory comes first: of two brokers started alike, the second should
	// say that, rather than that a port is taken.
	core, err := broker.Open(broker.Options{
		FS: fs, Logger: c.Logger, MemoryBudget: c.MemoryBudget, DiskFreeLimit: c.DiskFreeLimit,
		LostMaxSize: c.LostMaxSize, LostMaxAge: c.LostMaxAge,
		FirstUser: broker.FirstUser{Name: c.DefaultUser, Password: c.DefaultPass, VHost: c.DefaultVHost},
	})
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", c.DataDir, err)
	}
	amqpListener, err := listen("AMQP", c.AMQPAddr)
	if err != nil {
		return nil, errors.Join(err, core.Close())
	}
	httpListener, err := listen("HTTP", c.HTTPAddr)
	if err != nil {
		return nil, errors.Join(err, amqpListener.Close(), core.Close())
	}
	metricsListener, err := listenForMetrics(c.MetricsAddr)
	if err != nil {
		return nil, errors.Join(err, httpListener.Close(), amqpListener.Close(), core.Close())
	}

	host, _ := os.Hostname() // it is only a label
	node := "leveret@" + cmp.Or(host, "localhost")
	tracker := stats.Start(core, c.Logger)
	scrapes := metrics.NewHandler(metrics.Options{Broker: core, Stats: tracker, Logger: c.Logger, Node: node})
	b := &Broker{
		config: c, fs: fs, core: core, stats: tracker, amqpAddr: amqpListener.Addr().String(), httpAddr: httpListener.Addr().String(),
		stop: make(chan struct{}), done: make(chan struct{}),
		amqp: amqp.NewServer(amqp.Options{
			Broker: core, Logger: c.Logger, Version: version.Number(), ClusterName: node,
			MaxMessageSize: c.MaxMessageSize, HandshakeTimeout: c.HandshakeTimeout,
		}),
	}
	b.http = api.NewServer(api.Options{
		Broker: core, Logger: c.Logger, Node: node, Metrics: scrapes, AdoptAMQP: b.amqp.Adopt,
		Listeners: []api.Listener{
			{Protocol: "amqp", Address: amqpListener.Addr().String()},
			{Protocol: "http", Address: httpListener.Addr().String()},
		},
	})
	b.metrics.serve(metricsListener, scrapes)
	b.amqp.Serve(amqpListener)
	go b.run(httpListener)
	c.Logger.Info("Server startup complete", "version", version.Number(), "amqp", b.amqpAddr, "http", b.httpAddr,
		"data_dir", c.DataDir, "memory_budget", c.MemoryBudget, "took", time.Since(began).Round(time.Millisecond))
	return b, nil
}

func listen(protocol, address string) (net.Listener, error) {
	l, err := net.Listen("tcp", address)
	var op *net.OpError
	if errors.As(err, &op) {
		return nil, fmt.Errorf("cannot listen for %s on %s: %w", protocol, address, op.Err)
	}
	return l, err
}

func (b *Broker) run(httpListener net.Listener) {
	defer close(b.done)
	served := make(chan error, 1)
	go func() { served <- b.http.Serve(httpListener) }()

	reason := wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
	select {
	case <-b.stop:
	case <-b.core.Failed():
		reason = amqp.ErrStorage
	}
	b.core.BeginStop()
	b.amqp.Close(reason)
	ctx, cancel := context.WithTimeout(context.Background(), httpPatience)
	defer cancel()
	if b.http.Shutdown(ctx) != nil {
		b.http.Close()
	}
	<-served
	b.metrics.close()
	b.stats.Stop()
	b.err = b.core.Close()
}

// AMQPAddr returns the host and port on which the broker accepts AMQP.
func (b *Broker) AMQPAddr() string { return b.amqpAddr }

// HTTPAddr returns the host and port on which the broker serves HTTP.
func (b *Broker) HTTPAddr() string { return b.httpAddr }

// Done is closed once the broker has stopped: after Close, or by itself if its
// disk failed. Close then returns why.
func (b *Broker) Done() <-chan struct{} { return b.done }

// Close tells clients that the broker is stopping, syncs everything, and waits
// until it has stopped. It may be called more than once.
func (b *Broker) Close() error {
	b.stopOnce.Do(func() { close(b.stop) })
	<-b.done
	return b.err
}

// Restart closes the broker and starts another on the same addresses, with the
// same data even if that is in memory.
func (b *Broker) Restart() (*Broker, error) {
	if err := b.Close(); err != nil {
		return nil, err
	}
	c := b.config
	c.AMQPAddr, c.HTTPAddr = b.amqpAddr, b.httpAddr
	c.MetricsAddr = b.MetricsAddr()
	return start(c, b.fs)
}

// DropConnections cuts every AMQP connection, as a failing network would, and
// returns once the broker has seen them go.
func (b *Broker) DropConnections() { b.amqp.Drop() }

// BlockPublishers blocks connections that publish, as a full disk would, or
// lets them go on.
func (b *Broker) BlockPublishers(blocked bool) { b.core.BlockPublishers(blocked) }

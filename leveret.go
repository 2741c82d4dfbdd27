// Package leveret runs a Leveret broker inside a Go program. The leveret
// command's serve is a thin wrapper around it.
package leveret

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"net"
	"net/http"
	"os"
	"sync"
	"syscall"
	"time"

	"github.com/leveret-mq/leveret/internal/amqp"
	"github.com/leveret-mq/leveret/internal/api"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/console"
	"github.com/leveret-mq/leveret/internal/lobby"
	"github.com/leveret-mq/leveret/internal/loglimit"
	"github.com/leveret-mq/leveret/internal/metrics"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/version"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// httpPatience is how long requests in progress get at a stop.
	httpPatience = 2 * time.Second
	// portPatience is how long a restart waits for its own ports. A process that the
	// program is starting has a copy of the old listeners until its exec.
	portPatience = 2 * time.Second
)

// Broker is a running broker.
type Broker struct {
	config  Config // with the addresses that it got
	fs      vfs.FS
	core    *broker.Broker
	stats   *stats.Tracker
	amqp    *amqp.Server
	http    *http.Server
	metrics *http.Server // needs no login

	serving  sync.WaitGroup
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
	secure, err := c.loadTLS()
	if err != nil {
		return nil, err
	}
	peers, err := c.Cluster.options()
	if err != nil {
		return nil, err
	}
	var sizes broker.Sizes
	if c.InMemory {
		// Here the journal is memory too, and each commit takes a whole block of it.
		sizes = broker.Sizes{JournalFile: 4 << 20, Checkpoint: 16 << 20}
	}
	// The directory comes first: of two brokers started alike, the second should
	// say that, rather than that a port is taken.
	core, err := broker.Open(broker.Options{
		FS: fs, Logger: c.Logger, MemoryLimit: c.MemoryLimit, MemoryBudget: c.MemoryBudget, DiskFreeLimit: c.DiskFreeLimit, Sizes: sizes,
		LostMaxSize: c.LostMaxSize, LostMaxAge: c.LostMaxAge, DefaultQueueType: c.DefaultQueueType, Cluster: peers,
		FirstUser: broker.FirstUser{Name: c.DefaultUser, Password: c.DefaultPass, VHost: c.DefaultVHost},
	})
	if err != nil {
		return nil, fmt.Errorf("data directory %s: %w", c.DataDir, err)
	}
	pending, err := c.loadDefinitions(core)
	if err != nil {
		return nil, errors.Join(err, core.Close())
	}
	var l listeners
	if err := l.open(&c); err != nil {
		return nil, errors.Join(err, core.Close())
	}
	listed, addresses := l.describe(&c, secure)

	host, _ := os.Hostname() // it is only a label
	node := cmp.Or(c.Cluster.Node, "leveret@"+cmp.Or(host, "localhost"))
	tracker := stats.Start(core, c.Logger)
	strangers, connections := shareSockets(openFileLimit(), c.MemoryLimit)
	clientLog := loglimit.New(c.Logger) // for what clients can cause at will
	waiting := lobby.New(strangers, clientLog)
	scrapes := metrics.NewHandler(metrics.Options{Broker: core, Stats: tracker, Logger: clientLog, Node: node, Lobby: waiting})
	b := &Broker{
		config: c, fs: fs, core: core, stats: tracker,
		stop: make(chan struct{}), done: make(chan struct{}),
		amqp: amqp.NewServer(amqp.Options{
			Broker: core, Logger: clientLog, Version: version.Number(), ClusterName: node, Lobby: waiting, MaxConnections: connections,
			MaxMessageSize: c.MaxMessageSize, HandshakeTimeout: c.HandshakeTimeout, CertificateUser: secure.user,
		}),
		metrics: metrics.NewServer(scrapes),
	}
	b.http = api.NewServer(api.Options{
		Broker: core, Logger: c.Logger, Lobby: waiting, Node: node, Stats: tracker, Metrics: scrapes, AdoptAMQP: b.amqp.Adopt,
		MaxMessageSize: c.MaxMessageSize, Listeners: listed, Console: console.Handler(),
	})
	b.serveAMQP(l.amqp, nil)
	b.serveAMQP(l.amqps, secure.amqps)
	b.serveHTTP(b.http, l.http, nil)
	b.serveHTTP(b.http, l.https, secure.https)
	b.serveHTTP(b.metrics, l.metrics, nil)
	if pending != nil {
		b.serving.Go(func() { b.importOnceCurrent(pending) })
	}
	go b.run()
	c.Logger.With("version", version.Number()).With(addresses...).Info("Server startup complete",
		"data_dir", c.DataDir, "memory_limit", c.MemoryLimit, "memory_budget", c.MemoryBudget, "took", time.Since(began).Round(time.Millisecond))
	return b, nil
}

func (b *Broker) serveAMQP(l net.Listener, secure *tls.Config) {
	if l != nil {
		b.amqp.Serve(l, secure)
	}
}

func (b *Broker) serveHTTP(s *http.Server, l net.Listener, secure *tls.Config) {
	if l == nil {
		return
	}
	if secure != nil {
		l = tls.NewListener(l, secure)
	}
	b.serving.Go(func() { _ = s.Serve(l) }) // it ends when the server is closed
}

func (b *Broker) run() {
	defer close(b.done)
	reason := wire.Errorf(wire.ConnectionForced, "broker forced connection closure with reason 'shutdown'")
	select {
	case <-b.stop:
	case <-b.core.Failed():
		if reason = amqp.ErrStorage; b.core.Cluster() != nil {
			reason = wire.Errorf(wire.InternalError, "the node is stopping: %s", b.core.Err())
		}
	}
	b.core.BeginStop()
	b.amqp.Close(reason)
	ctx, cancel := context.WithTimeout(context.Background(), httpPatience)
	defer cancel()
	if b.http.Shutdown(ctx) != nil {
		b.http.Close()
	}
	b.metrics.Close()
	b.serving.Wait()
	b.stats.Stop()
	b.err = b.core.Close()
}

// AMQPAddr returns the host and port on which the broker accepts AMQP.
func (b *Broker) AMQPAddr() string { return b.config.AMQPAddr }

// HTTPAddr returns the host and port on which the broker serves HTTP.
func (b *Broker) HTTPAddr() string { return b.config.HTTPAddr }

// AMQPSAddr is AMQPAddr for TLS.
func (b *Broker) AMQPSAddr() string { return b.config.AMQPSAddr }

// HTTPSAddr is HTTPAddr for TLS.
func (b *Broker) HTTPSAddr() string { return b.config.HTTPSAddr }

// MetricsAddr returns the host and port on which the broker serves metrics
// without a login, or "" if it does not.
func (b *Broker) MetricsAddr() string { return b.config.MetricsAddr }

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
	for began := time.Now(); ; time.Sleep(10 * time.Millisecond) {
		restarted, err := start(b.config, b.fs)
		if !errors.Is(err, syscall.EADDRINUSE) || time.Since(began) > portPatience {
			return restarted, err
		}
	}
}

// DropConnections cuts every AMQP connection, as a failing network would, and
// returns once the broker has seen them go.
func (b *Broker) DropConnections() { b.amqp.Drop() }

// BlockPublishers blocks connections that publish, as a full disk would, or
// lets them go on.
func (b *Broker) BlockPublishers(blocked bool) { b.core.BlockPublishers(blocked) }

// Package amqp is the AMQP 0-9-1 front end: connections, channels, and the
// order of what they send. The rules for messages are the broker's.
//
// A connection has one goroutine, its reader. It decodes all that one read gave
// it, commits that to the queues as one batch, and then flushes each connection
// that got something. Whoever flushes tries the socket itself; a writer
// goroutine exists only while a socket is full or there is more to send.
//
// Queues deliver from any goroutine, straight into a connection's outbox. So
// all that deliveries touch (tags, prefetch, unacked messages, the outbox) is
// guarded by the connection's one mutex, which is taken after a queue's and is
// never held across I/O or a call into a queue.
package amqp

import (
	"crypto/tls"
	"crypto/x509"
	"errors"
	"log/slog"
	"maps"
	"net"
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/lobby"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Options configure a Server.
type Options struct {
	Broker *broker.Broker
	Logger *slog.Logger
	// Version is announced to clients, and so is ClusterName until the cluster is named.
	Version, ClusterName string
	MaxMessageSize       int64
	HandshakeTimeout     time.Duration
	// Lobby bounds the connections that are not open yet. MaxConnections, unless it
	// is 0, is how many open ones the limit on file descriptors leaves room for.
	Lobby          *lobby.Lobby
	MaxConnections int
	// CertificateUser returns the user that a verified client certificate names.
	CertificateUser func(*x509.Certificate) string
}

// Server accepts AMQP connections.
type Server struct {
	Options
	intake  intake
	outflow outflow
	quota   quota
	wg      sync.WaitGroup

	mu        sync.Mutex
	listeners []net.Listener
	conns     map[*conn]struct{}
	closed    bool
}

// NewServer returns a server that is not listening yet.
func NewServer(o Options) *Server {
	budget, memory := o.Broker.Pool().Budget(), o.Broker.MemoryLimit()
	return &Server{
		Options: o, conns: map[*conn]struct{}{},
		intake:  intake{limit: budget / 4, loading: make(chan struct{}, 1)},
		outflow: outflow{limit: budget / 8},
		quota:   quota{limit: memory / 8, ledgerLimit: memory / 16},
	}
}

// Serve accepts connections from l, in the background, until Close. They
// speak TLS if secure is not nil.
func (s *Server) Serve(l net.Listener, secure *tls.Config) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.listeners = append(s.listeners, l)
	s.wg.Go(func() { s.accept(l, secure) })
}

func (s *Server) accept(l net.Listener, secure *tls.Config) {
	const firstPause, longestPause = 5 * time.Millisecond, 500 * time.Millisecond
	pause := firstPause
	for {
		socket, err := l.Accept()
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			// Most likely there are no file descriptors left, for now.
			if pause == firstPause {
				s.Logger.Error("cannot accept a connection", "error", err)
			}
			time.Sleep(pause)
			pause = min(2*pause, longestPause)
			continue
		}
		pause = firstPause
		s.admit(newConn(s, socket, secure))
	}
}

// Adopt serves a connection in the background. If it reached the node under a
// user's name, as through the HTTP API, nobody else can open it.
func (s *Server) Adopt(socket net.Conn, user string) {
	c := newConn(s, socket, nil)
	c.reservedFor = user
	s.admit(c)
}

func (s *Server) admit(c *conn) {
	s.Lobby.Enter(c.accepted, func() { c.cut(errEvicted) })
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.closed {
		c.socket.Close()
		s.Lobby.Leave(c.accepted)
		return
	}
	s.conns[c] = struct{}{}
	s.wg.Go(func() {
		c.run()
		s.mu.Lock()
		defer s.mu.Unlock()
		delete(s.conns, c)
		close(c.done)
	})
}

func (s *Server) open() []*conn {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.Collect(maps.Keys(s.conns))
}

// Drop cuts every connection as a failing network would, and waits until they have gone.
func (s *Server) Drop() {
	conns := s.open()
	for _, c := range conns {
		c.cut(errors.New("the connection was cut on request"))
	}
	for _, c := range conns {
		<-c.done
	}
}

// Close stops listening, closes every connection for the given reason, and
// waits until they have gone.
func (s *Server) Close(reason *wire.Error) {
	s.mu.Lock()
	s.closed = true
	listeners := s.listeners
	s.mu.Unlock()
	conns := s.open()
	for _, l := range listeners {
		l.Close()
	}
	// All stop taking deliveries before any gives its unacked messages back.
	for _, c := range conns {
		c.stopDeliveries()
	}
	for _, c := range conns {
		c.abort(reason)
	}
	s.wg.Wait()
}

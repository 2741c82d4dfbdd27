// Package api is the HTTP front end: RabbitMQ's management API, and Leveret's
// additions to it. It holds no rule of the broker's. What a user may do to a
// queue or an exchange is decided by a broker.Session, as it is for AMQP; this
// package decides only who may call a route, and what they see in a listing.
//
// A feature is a file with its routes and handlers, a line in routes.go, and a
// fragment under openapi/. The tests take the routes from the table, so one
// that is not described, or not guarded, fails them.
package api

import (
	"context"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/lobby"
	"github.com/leveret-mq/leveret/internal/loglimit"
	"github.com/leveret-mq/leveret/internal/stats"
)

// Options configure the server.
type Options struct {
	Broker *broker.Broker
	Stats  *stats.Tracker
	Logger *slog.Logger
	// Lobby bounds the connections.
	Lobby *lobby.Lobby
	// MaxMessageSize bounds the body of a message that is published.
	MaxMessageSize int64
	// Node is the node's name, and the cluster's until that is given another.
	Node string
	// Listeners are the addresses on which the node accepts connections.
	Listeners []Listener
	// Console, if not nil, serves every path outside /api that has no route. It
	// needs no login.
	Console http.Handler
	// Metrics, if not nil, serves /metrics to users who may monitor.
	Metrics http.Handler
	// AdoptAMQP, if not nil, takes over a connection that a user has upgraded to AMQP.
	AdoptAMQP func(socket net.Conn, user string)
}

// Listener is an address on which the node accepts connections.
type Listener struct {
	// Protocol is amqp, amqp/ssl, http, https or http/prometheus.
	Protocol string
	// Address is HOST:PORT.
	Address string
	// Expires, for a listener that speaks TLS, says when its certificate does.
	Expires func() time.Time
}

// server is what all requests share.
type server struct {
	Options
	router  *router
	origins *http.CrossOriginProtection
	logins  logins
	hashing sync.Mutex
	bulk    bulk
	// noisy logs what anyone can cause at will.
	noisy *slog.Logger
	// changingUsers keeps two requests from each removing the last administrator but one.
	changingUsers sync.Mutex
}

// NewServer returns the HTTP server of a broker. It may serve several listeners.
func NewServer(o Options) *http.Server {
	s := &server{Options: o, router: newRouter(routes()), origins: http.NewCrossOriginProtection()}
	s.bulk, s.noisy = newBulk(o.Broker.MemoryLimit()), loglimit.New(o.Logger)
	o.Broker.AnswerWith(s.answer)
	return &http.Server{
		Handler: s, ReadHeaderTimeout: 10 * time.Second, IdleTimeout: time.Minute,
		MaxHeaderBytes: 32<<10 - 4<<10, // net/http allows 4 KiB more than it is told
		ErrorLog:       loglimit.ForHTTP(s.noisy), ConnState: o.Lobby.Track,
		ConnContext: func(ctx context.Context, socket net.Conn) context.Context {
			return context.WithValue(ctx, socketKey{}, socket)
		},
	}
}

// socketKey finds a request's connection in its context.
type socketKey struct{}

func (s *server) ServeHTTP(w http.ResponseWriter, in *http.Request) {
	// Even a body that no handler reads is read, by net/http.
	if in.ContentLength != 0 {
		_ = http.NewResponseController(w).SetReadDeadline(time.Now().Add(patience)) // fails only if the client has gone
	}
	path := splitPath(in.URL)
	methods := s.router.find(path)
	if methods == nil && s.Console != nil && (len(path) == 0 || path[0] != "api") {
		s.Console.ServeHTTP(w, in)
		return
	}
	w.Header().Set("Cache-Control", "no-store")
	w.Header().Set("X-Content-Type-Options", "nosniff")
	r := &request{Request: in, server: s, broker: s.Broker, w: w, path: path}
	r.finish(r.serve(methods))
}

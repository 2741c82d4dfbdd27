// Package lobby bounds the sockets that a node holds for clients it has not let
// in: AMQP handshakes, and HTTP connections between requests.
//
// Refusing newcomers at the bound would let a few idle sockets lock everyone out.
// So the one that has waited longest gives way, once it has had fair time to log
// in. Until then newcomers stay in the system's backlog, where they cost nothing.
package lobby

import (
	"container/list"
	"crypto/tls"
	"log/slog"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// fairTime is enough for a distant client's handshake, TLS included.
	fairTime = time.Second
	poll     = 2 * time.Millisecond
)

// Lobby is shared by a node's listeners. A nil one has no bound.
type Lobby struct {
	capacity int
	log      *slog.Logger
	door     chan struct{} // listeners take turns at it, so that a flood on one starves no other

	mu    sync.Mutex
	seats map[net.Conn]*seat
	line  list.List // of the seats that are not kept, oldest first
}

type seat struct {
	socket net.Conn
	evict  func()
	since  time.Time
	place  *list.Element // nil while it is kept
}

// New returns a lobby for that many sockets, at least two.
func New(capacity int, log *slog.Logger) *Lobby {
	return &Lobby{capacity: capacity, log: log, door: make(chan struct{}, 1), seats: map[net.Conn]*seat{}}
}

// Enter returns once the socket has a seat, which takes about a second at worst.
// If it has to give the seat up, evict is called and must close it.
func (l *Lobby) Enter(socket net.Conn, evict func()) {
	if l == nil {
		return
	}
	s := &seat{socket: socket, evict: evict}
	l.door <- struct{}{}
	seated, ousted := l.try(s)
	for ; !seated; seated, ousted = l.try(s) {
		time.Sleep(poll)
	}
	<-l.door
	if ousted != nil {
		l.log.Warn("closing the longest wait among too many connections that have not logged in",
			"client", ousted.socket.RemoteAddr().String(), "limit", l.capacity, "setting", "memory-limit, and the limit on open files")
		ousted.evict()
	}
}

func (l *Lobby) try(s *seat) (seated bool, ousted *seat) {
	l.mu.Lock()
	defer l.mu.Unlock()
	if len(l.seats) >= l.capacity {
		if ousted = l.line.Front().Value.(*seat); time.Since(ousted.since) < fairTime {
			return false, nil
		}
		l.remove(ousted)
	}
	l.seats[s.socket] = s
	l.lineUp(s)
	return true, ousted
}

func (l *Lobby) lineUp(s *seat) { s.since, s.place = time.Now(), l.line.PushBack(s) }

func (l *Lobby) remove(s *seat) {
	if delete(l.seats, s.socket); s.place != nil {
		l.line.Remove(s.place)
	}
}

// Leave frees the socket's seat, if it has one.
func (l *Lobby) Leave(socket net.Conn) {
	if l == nil {
		return
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if s := l.seats[socket]; s != nil {
		l.remove(s)
	}
}

// Keep protects the socket's seat, while a user is served on it, until release is
// called. At most half of the seats are kept, so that newcomers always get in.
func (l *Lobby) Keep(socket net.Conn) (release func()) {
	if l == nil {
		return func() {}
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	s := l.seats[socket]
	if s == nil || s.place == nil || len(l.seats)-l.line.Len() >= l.capacity/2 {
		return func() {}
	}
	l.line.Remove(s.place)
	s.place = nil
	return func() {
		l.mu.Lock()
		defer l.mu.Unlock()
		if l.seats[socket] == s {
			l.lineUp(s)
		}
	}
}

// Track is an http.Server's ConnState.
func (l *Lobby) Track(socket net.Conn, state http.ConnState) {
	switch state {
	case http.StateNew:
		bare := socket
		if secure, ok := socket.(*tls.Conn); ok {
			bare = secure.NetConn() // TLS would wait to say goodbye
		}
		l.Enter(socket, func() { bare.Close() })
	case http.StateClosed, http.StateHijacked:
		l.Leave(socket)
	}
}

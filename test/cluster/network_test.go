package cluster_test

import (
	"context"
	"errors"
	"io"
	"math/rand/v2"
	"net"
	"os"
	"slices"
	"sync"
	"time"
)

var errRefused = errors.New("connection refused")

// network carries streams in memory. Like TCP, it holds bytes back while their
// way is cut, and delivers them in order if it is mended in time.
type network struct {
	mu        sync.Mutex
	rng       *rand.Rand
	listeners map[string]*listener
	streams   map[*stream]bool
	cuts      map[[2]string]bool // from and to
	unruly    bool               // Raft's messages are lost, delayed and repeated
}

func newNetwork(rng *rand.Rand) *network {
	return &network{rng: rng, listeners: map[string]*listener{}, streams: map[*stream]bool{}, cuts: map[[2]string]bool{}}
}

// change makes a change under the lock, and has every reader look again.
func (n *network) change(f func()) {
	n.mu.Lock()
	defer n.mu.Unlock()
	f()
	for s := range n.streams {
		s.wake()
	}
}

func (n *network) cut(from, to string) { n.change(func() { n.cuts[[2]string{from, to}] = true }) }

// sever cuts both ways.
func (n *network) sever(a, b string) {
	n.cut(a, b)
	n.cut(b, a)
}

func (n *network) mend() { n.change(func() { clear(n.cuts); n.unruly = false }) }

// reset breaks each connection between nodes with that probability.
func (n *network) reset(probability float64) {
	n.change(func() {
		for s := range n.streams {
			if s.from.name != "" && s.to.name != "" && n.rng.Float64() < probability {
				s.ended, s.chunks = true, nil
			}
		}
	})
}

// host is one run of a node, or with no name a client. It is a cluster.Network
// and a cluster.Tamperer.
type host struct {
	net  *network
	name string
	dead bool
}

// unplug lets nothing more leave or reach the host. Other nodes hear of that at
// once, as they do when a process is killed, unless it is silent.
func (h *host) unplug(silent bool) {
	h.net.change(func() {
		h.dead = true
		for s := range h.net.streams {
			if s.to == h || s.from == h && (!silent || s.to.name == "") {
				s.ended = true
			}
		}
	})
}

func (h *host) Tamper(_ string, send func()) {
	n := h.net
	n.mu.Lock()
	unruly, fate, delay := n.unruly, n.rng.IntN(10), time.Duration(n.rng.ExpFloat64()*float64(200*time.Millisecond))
	n.mu.Unlock()
	if !unruly || fate >= 3 {
		send()
	}
	if unruly && fate >= 2 && fate <= 3 {
		time.AfterFunc(delay, send)
	}
}

func (h *host) Listen(address string) (net.Listener, error) {
	l := &listener{host: h, conns: make(chan net.Conn)}
	l.closed, l.close = context.WithCancel(context.Background())
	h.net.change(func() { h.net.listeners[address] = l })
	return l, nil
}

func (h *host) Dial(ctx context.Context, address string) (net.Conn, error) {
	n := h.net
	n.mu.Lock()
	l := n.listeners[address]
	if l == nil || l.host.dead || h.dead {
		n.mu.Unlock()
		return nil, errRefused
	}
	if n.cuts[[2]string{h.name, l.host.name}] || n.cuts[[2]string{l.host.name, h.name}] {
		n.mu.Unlock()
		<-ctx.Done()
		return nil, ctx.Err()
	}
	out, in := n.newStream(h, l.host), n.newStream(l.host, h)
	n.mu.Unlock()
	near := &conn{in, out}
	select {
	case l.conns <- &conn{out, in}:
		return near, nil
	case <-l.closed.Done():
		return nil, errors.Join(errRefused, near.Close())
	}
}

type listener struct {
	host   *host
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.conns:
		return c, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error   { l.close(); return nil }
func (l *listener) Addr() net.Addr { return loopback }

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

// stream is one direction of a connection. It is guarded by the network's lock.
type stream struct {
	from, to *host
	latency  time.Duration
	signal   chan struct{}
	chunks   []chunk
	deadline time.Time
	// The writer has ended it, or the reader has closed it.
	ended, closed bool
}

type chunk struct {
	data []byte
	due  time.Time
}

func (n *network) newStream(from, to *host) *stream {
	s := &stream{from: from, to: to, signal: make(chan struct{}, 1)}
	if from.name != "" && to.name != "" {
		s.latency = time.Duration(n.rng.IntN(4)) * time.Millisecond
	}
	n.streams[s] = true
	return s
}

func (s *stream) wake() {
	select {
	case s.signal <- struct{}{}:
	default:
	}
}

// take reads what has arrived. If nothing has, it says when to look again, or zero.
func (s *stream) take(p []byte) (n int, again time.Time, err error) {
	now, network := time.Now(), s.to.net
	network.mu.Lock()
	defer network.mu.Unlock()
	switch {
	case s.closed || s.to.dead:
		return 0, again, net.ErrClosed
	case !s.deadline.IsZero() && !now.Before(s.deadline):
		return 0, again, os.ErrDeadlineExceeded
	case network.cuts[[2]string{s.from.name, s.to.name}]:
		return 0, s.deadline, nil
	case len(s.chunks) == 0 && s.ended:
		return 0, again, io.EOF
	}
	for n < len(p) && len(s.chunks) > 0 && !s.chunks[0].due.After(now) {
		c := &s.chunks[0]
		copied := copy(p[n:], c.data)
		if n, c.data = n+copied, c.data[copied:]; len(c.data) == 0 {
			s.chunks = s.chunks[1:]
		}
	}
	if len(s.chunks) > 0 {
		return n, s.chunks[0].due, nil
	}
	return n, s.deadline, nil
}

// conn is a net.Conn whose writes never wait.
type conn struct{ in, out *stream }

func (c *conn) Read(p []byte) (int, error) {
	for {
		n, again, err := c.in.take(p)
		if n > 0 || err != nil || len(p) == 0 {
			return n, err
		}
		var due <-chan time.Time
		if !again.IsZero() {
			due = time.After(time.Until(again))
		}
		select {
		case <-c.in.signal:
		case <-due:
		}
	}
}

func (c *conn) Write(p []byte) (int, error) {
	s := c.out
	s.from.net.mu.Lock()
	defer s.from.net.mu.Unlock()
	if s.from.dead || s.ended && !s.to.dead {
		return 0, io.ErrClosedPipe
	}
	if !s.closed && !s.to.dead {
		s.chunks = append(s.chunks, chunk{slices.Clone(p), time.Now().Add(s.latency)})
		s.wake()
	}
	return len(p), nil
}

func (c *conn) Close() error {
	h := c.out.from
	h.net.mu.Lock()
	defer h.net.mu.Unlock()
	c.in.closed, c.out.ended = true, c.out.ended || !h.dead
	delete(h.net.streams, c.in)
	c.in.wake()
	c.out.wake()
	return nil
}

func (c *conn) SetReadDeadline(t time.Time) error {
	c.in.to.net.mu.Lock()
	defer c.in.to.net.mu.Unlock()
	c.in.deadline = t
	c.in.wake()
	return nil
}

func (c *conn) SetDeadline(t time.Time) error    { return c.SetReadDeadline(t) }
func (c *conn) SetWriteDeadline(time.Time) error { return nil }
func (c *conn) LocalAddr() net.Addr              { return loopback }
func (c *conn) RemoteAddr() net.Addr             { return loopback }

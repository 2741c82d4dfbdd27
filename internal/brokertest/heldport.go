package brokertest

import (
	"context"
	"net"
	"sync"
)

// heldPort is a cluster.Network whose listening port belongs to the test, so that
// no other test can take it while its node is down. Callers are then hung up on.
type heldPort struct {
	port net.Listener

	mu     sync.Mutex
	latest *lease
}

// lease is a node's use of the port.
type lease struct {
	net.Listener
	conns  chan net.Conn
	closed context.Context
	close  context.CancelFunc
}

func newHeldPort(port net.Listener) *heldPort {
	h := &heldPort{port: port}
	go func() {
		for {
			conn, err := port.Accept()
			if err != nil {
				return
			}
			h.hand(conn)
		}
	}()
	return h
}

func (h *heldPort) hand(conn net.Conn) {
	h.mu.Lock()
	l := h.latest
	h.mu.Unlock()
	if l != nil {
		select {
		case l.conns <- conn:
			return
		case <-l.closed.Done():
		}
	}
	conn.Close()
}

func (h *heldPort) Listen(string) (net.Listener, error) {
	l := &lease{Listener: h.port, conns: make(chan net.Conn)}
	l.closed, l.close = context.WithCancel(context.Background())
	h.mu.Lock()
	defer h.mu.Unlock()
	h.latest = l
	return l, nil
}

func (h *heldPort) Dial(ctx context.Context, address string) (net.Conn, error) {
	return new(net.Dialer).DialContext(ctx, "tcp", address)
}

func (l *lease) Accept() (net.Conn, error) {
	select {
	case conn := <-l.conns:
		return conn, nil
	case <-l.closed.Done():
		return nil, net.ErrClosed
	}
}

func (l *lease) Close() error {
	l.close()
	return nil
}

package bubble

import (
	"context"
	"errors"
	"fmt"
	"net"
	"sync"
	"time"
)

// Socket is one end of a connection in memory. It passes for one over loopback,
// and a write returns once the other end has read it.
type Socket struct {
	net.Conn // what it reads
	out      net.Conn
}

// Pipe returns the two ends of a connection.
func Pipe() (near, far *Socket) {
	nearIn, farOut := net.Pipe()
	farIn, nearOut := net.Pipe()
	return &Socket{nearIn, nearOut}, &Socket{farIn, farOut}
}

func (s *Socket) Write(p []byte) (int, error) { return s.out.Write(p) }

// CloseWrite ends what the other end reads.
func (s *Socket) CloseWrite() error { return s.out.Close() }

// Close implements net.Conn.
func (s *Socket) Close() error { return errors.Join(s.Conn.Close(), s.out.Close()) }

// SetWriteDeadline implements net.Conn.
func (s *Socket) SetWriteDeadline(t time.Time) error { return s.out.SetWriteDeadline(t) }

// SetDeadline implements net.Conn.
func (s *Socket) SetDeadline(t time.Time) error {
	return errors.Join(s.SetReadDeadline(t), s.SetWriteDeadline(t))
}

// RemoteAddr implements net.Conn.
func (s *Socket) RemoteAddr() net.Addr { return loopback }

// LocalAddr implements net.Conn.
func (s *Socket) LocalAddr() net.Addr { return loopback }

var loopback = &net.TCPAddr{IP: net.IPv4(127, 0, 0, 1), Port: 1}

// Network is a cluster.Network of pipes. No address leads out of it.
type Network struct{ listeners sync.Map }

// Listen implements cluster.Network.
func (n *Network) Listen(address string) (net.Listener, error) {
	l := &listener{sockets: make(chan net.Conn)}
	l.open, l.close = context.WithCancel(context.Background())
	n.listeners.Store(address, l)
	return l, nil
}

// Dial implements cluster.Network.
func (n *Network) Dial(ctx context.Context, address string) (net.Conn, error) {
	if found, ok := n.listeners.Load(address); ok {
		l := found.(*listener)
		near, far := Pipe()
		select {
		case l.sockets <- far:
			return near, nil
		case <-l.open.Done():
		case <-ctx.Done():
		}
	}
	return nil, fmt.Errorf("nothing listens at %q", address)
}

type listener struct {
	sockets chan net.Conn
	open    context.Context
	close   context.CancelFunc
}

func (l *listener) Accept() (net.Conn, error) {
	select {
	case socket := <-l.sockets:
		return socket, nil
	case <-l.open.Done():
		return nil, net.ErrClosed
	}
}

func (l *listener) Close() error { l.close(); return nil }

func (l *listener) Addr() net.Addr { return loopback }

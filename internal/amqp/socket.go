package amqp

import "net"

// transport is a connection's socket, bare or under TLS.
type transport interface {
	net.Conn
	// read waits for bytes and adds them to the input.
	read() (int, error)
	// tryWrite sends what it can of the outbox without waiting, and returns how
	// much that was. An error is left for write to meet.
	tryWrite() int
	// write sends the rest, waiting as long as that takes.
	write() (int64, error)
	// CloseWrite tells the client that nothing more is coming.
	CloseWrite() error
}

// readPlain is read for a socket that cannot say when it is readable. It holds
// a buffer while it waits.
func (s *socket) readPlain() (int, error) {
	s.in.idle()
	room := s.in.room()
	n, err := s.Read(room)
	s.in.filled(n, len(room))
	if n > 0 {
		return n, nil // the error comes again
	}
	return 0, err
}

// write sends the outbox, waiting for the socket as long as that takes.
func (s *socket) write() (int64, error) {
	parts := net.Buffers(s.out.unsent())
	return parts.WriteTo(s.Conn)
}

// CloseWrite shuts the sending side, where the connection has one of its own.
func (s *socket) CloseWrite() error {
	if half, ok := s.Conn.(interface{ CloseWrite() error }); ok {
		return half.CloseWrite()
	}
	return nil
}

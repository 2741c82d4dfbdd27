package amqp

import "net"

// readPlain is read for a socket that cannot say when it is readable, such as
// one under TLS. It holds a buffer while it waits.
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

//go:build !linux && !darwin

package amqp

import "net"

// socket is a connection that has only the portable calls.
type socket struct {
	net.Conn
	in  *input
	out *outbox
}

func (s *socket) init(nc net.Conn, in *input, out *outbox) { s.Conn, s.in, s.out = nc, in, out }

// read waits for bytes and adds them to the input.
func (s *socket) read() (int, error) { return s.readPlain() }

// tryWrite leaves everything for write.
func (s *socket) tryWrite() int { return 0 }

//go:build linux || darwin

package amqp

import (
	"errors"
	"io"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxParts is the most that one writev takes.
const maxParts = 1024

// socket is a connection that, where it has a file descriptor, can wait for
// input without holding a buffer and can write without waiting.
type socket struct {
	net.Conn
	in  *input
	out *outbox
	raw syscall.RawConn

	// The callbacks of raw, made once, and their results.
	onReadable, onWritable func(fd uintptr) bool
	nRead, nWritten        int
	readErr                error
}

func (s *socket) init(nc net.Conn, in *input, out *outbox) {
	s.Conn, s.in, s.out = nc, in, out
	if tcp, ok := nc.(*net.TCPConn); ok {
		s.raw, _ = tcp.SyscallConn() // without it, the plain calls serve
		s.onReadable, s.onWritable = s.readNow, s.writeNow
	}
}

// read waits for bytes and adds them to the input.
func (s *socket) read() (int, error) {
	if s.raw == nil {
		return s.readPlain()
	}
	if err := s.raw.Read(s.onReadable); err != nil {
		return 0, err
	}
	return s.nRead, s.readErr
}

func (s *socket) readNow(fd uintptr) (done bool) {
	if s.tryRead(fd) || s.in.conversing && poll(func() bool { return s.tryRead(fd) }) {
		return true
	}
	s.in.shrink()
	return false
}

func (s *socket) tryRead(fd uintptr) (done bool) {
	room := s.in.room()
	n, err := unix.Read(int(fd), room)
	for errors.Is(err, unix.EINTR) {
		n, err = unix.Read(int(fd), room)
	}
	s.nRead, s.readErr = max(n, 0), nil
	switch {
	case n > 0:
		s.in.filled(n, len(room))
	case err == nil:
		s.readErr = io.EOF
	case errors.Is(err, unix.EAGAIN):
		return false
	default:
		s.readErr = os.NewSyscallError("read", err)
	}
	return true
}

// tryWrite sends what the socket takes of the outbox without waiting, and
// returns how much that was. An error is left for write to meet.
func (s *socket) tryWrite() int {
	s.nWritten = 0
	if s.raw != nil {
		_ = s.raw.Write(s.onWritable)
	}
	return s.nWritten
}

func (s *socket) writeNow(fd uintptr) (done bool) {
	var n int
	if parts := s.out.unsent(); len(parts) == 1 {
		n, _ = unix.Write(int(fd), parts[0])
	} else {
		n, _ = unix.Writev(int(fd), parts[:min(len(parts), maxParts)])
	}
	s.nWritten = max(n, 0)
	return true
}

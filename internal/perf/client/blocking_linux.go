package client

import (
	"errors"
	"net"
	"os"
	"syscall"

	"golang.org/x/sys/unix"
)

// maxRuns is the most that one writev takes.
const maxRuns = 1024

// blocking is a socket that waits in the kernel. Go's poller does not know it,
// so no other thread wakes when its bytes arrive.
type blocking struct {
	*os.File
	raw syscall.RawConn
}

// unpoll takes over the socket of conn, and closes conn.
func unpoll(conn *net.TCPConn) (socket, error) {
	defer conn.Close()
	raw, err := conn.SyscallConn()
	if err != nil {
		return nil, err
	}
	var fd int
	var dupErr error
	err = raw.Control(func(old uintptr) { fd, dupErr = unix.FcntlInt(old, unix.F_DUPFD_CLOEXEC, 0) })
	if err = errors.Join(err, dupErr); err != nil {
		return nil, err
	}
	err = unix.SetNonblock(fd, false)
	b := &blocking{File: os.NewFile(uintptr(fd), "socket")}
	if err == nil {
		b.raw, err = b.SyscallConn()
	}
	if err != nil {
		b.File.Close()
		return nil, err
	}
	return b, nil
}

func (b *blocking) gather(runs net.Buffers) error {
	var err error
	closed := b.raw.Write(func(fd uintptr) bool {
		for len(runs) > 0 && (err == nil || errors.Is(err, unix.EINTR)) {
			var n int
			n, err = unix.Writev(int(fd), runs[:min(len(runs), maxRuns)])
			for len(runs) > 0 && n >= len(runs[0]) {
				n, runs = n-len(runs[0]), runs[1:]
			}
			if n > 0 {
				runs[0] = runs[0][n:]
			}
		}
		return true
	})
	return errors.Join(closed, err)
}

// Close shuts the socket down first, since closing alone wakes no blocked thread.
func (b *blocking) Close() error {
	shut := b.raw.Control(func(fd uintptr) {
		_ = unix.Shutdown(int(fd), unix.SHUT_RDWR) // It fails only if the peer has already gone.
	})
	return errors.Join(shut, b.File.Close())
}

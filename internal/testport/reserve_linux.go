package testport

import (
	"fmt"
	"syscall"
	"testing"
)

// Reserve returns a loopback address that nothing listens on, for a server whose
// address must be known before it starts.
//
// A socket stays bound there until the test ends. So Linux gives the port to nobody who
// asks for any port, but allows listening on it by number. That socket never listens:
// a process being started would have a copy, and keep the server out until its exec.
func Reserve(t testing.TB) string {
	t.Helper()
	must := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("reserving a port: %v", err)
		}
	}
	socket, err := syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM|syscall.SOCK_CLOEXEC, 0)
	must(err)
	t.Cleanup(func() { must(syscall.Close(socket)) })
	must(syscall.SetsockoptInt(socket, syscall.SOL_SOCKET, syscall.SO_REUSEADDR, 1))
	must(syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}))
	bound, err := syscall.Getsockname(socket)
	must(err)
	return fmt.Sprint("127.0.0.1:", bound.(*syscall.SockaddrInet4).Port)
}

// Any returns an address for a server that reports the port it got, and wants the
// same one after a restart.
func Any(t testing.TB) string {
	t.Helper()
	return Reserve(t)
}

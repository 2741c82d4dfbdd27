// Package testport keeps a loopback port for one test, while others run beside it.
package testport

import (
	"io"
	"net"
	"testing"
)

// Reserve returns a loopback address that nothing listens on, for a server whose
// address must be known before it starts, or be the same after a restart.
//
// A connection that was accepted there stays open until the test ends. So the system
// gives the port to nobody who asks for any port, but allows listening on it by number.
func Reserve(t testing.TB) string {
	t.Helper()
	keep := func(socket io.Closer, err error) {
		t.Helper()
		if err != nil {
			t.Fatalf("reserving a port: %v", err)
		}
		t.Cleanup(func() { socket.Close() })
	}
	l, err := net.Listen("tcp", "127.0.0.1:0")
	keep(l, err)
	defer l.Close()
	keep(net.Dial("tcp", l.Addr().String()))
	keep(l.Accept())
	return l.Addr().String()
}

//go:build !linux

package testport

import (
	"net"
	"testing"
)

// Reserve returns a loopback address that was free a moment ago. Only on Linux is it kept.
func Reserve(t testing.TB) string {
	t.Helper()
	l, err := net.Listen("tcp", Any(t))
	if err != nil {
		t.Fatalf("reserving a port: %v", err)
	}
	defer l.Close()
	return l.Addr().String()
}

// Any leaves the choice of port to the server, so that at least its first start is safe.
func Any(testing.TB) string { return "127.0.0.1:0" }

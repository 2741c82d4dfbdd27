//go:build !linux

package client

import "net"

// unpoll leaves conn to Go's poller on this platform.
func unpoll(conn *net.TCPConn) (socket, error) { return &polled{Conn: conn}, nil }

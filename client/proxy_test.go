package client_test

import (
	"bytes"
	"encoding/binary"
	"net"
	"sync"
	"sync/atomic"
	"testing"
)

// proxy stands between a client and any broker, and fails as a network does.
type proxy struct {
	listener net.Listener
	muted    atomic.Bool  // what the broker sends is lost
	accepted atomic.Int64 // connections, including those turned away
	trap     atomic.Pointer[trap]

	mu     sync.Mutex
	target string // empty while it turns connections away
	open   map[net.Conn]net.Conn
}

func startProxy(t testing.TB, target string) *proxy {
	t.Helper()
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	must(t, err)
	return serveProxy(t, listener, target)
}

func serveProxy(t testing.TB, listener net.Listener, target string) *proxy {
	p := &proxy{listener: listener, target: target, open: map[net.Conn]net.Conn{}}
	var relays sync.WaitGroup
	relays.Go(func() {
		for {
			conn, err := listener.Accept()
			if err != nil {
				return
			}
			p.accepted.Add(1)
			relays.Go(func() { p.relay(conn) })
		}
	})
	t.Cleanup(func() {
		listener.Close()
		p.redirect("")
		relays.Wait()
	})
	return p
}

func (p *proxy) relay(client net.Conn) {
	defer client.Close()
	p.mu.Lock()
	broker, err := net.Dial("tcp", p.target)
	if err != nil {
		p.mu.Unlock()
		return
	}
	p.open[client] = broker
	p.mu.Unlock()

	var both sync.WaitGroup
	both.Go(func() { pipe(broker, client, func(sent []byte) bool { return p.spring(sent, client, broker) }) })
	pipe(client, broker, func([]byte) bool { return p.muted.Load() })
	both.Wait()
	p.mu.Lock()
	defer p.mu.Unlock()
	delete(p.open, client)
}

func pipe(to, from net.Conn, lose func([]byte) bool) {
	defer to.Close()
	buf := make([]byte, 64<<10)
	for {
		n, err := from.Read(buf)
		if err == nil && !lose(buf[:n]) {
			_, err = to.Write(buf[:n])
		}
		if err != nil {
			return
		}
	}
}

// trap ends a connection on which the client sends the bait: with a
// connection.close if it has a code, or else without a word.
type trap struct {
	bait   string
	code   uint16
	reason string
}

func (p *proxy) spring(sent []byte, client, broker net.Conn) bool {
	t := p.trap.Load()
	if t == nil || !bytes.Contains(sent, []byte(t.bait)) {
		return false
	}
	if t.code != 0 {
		method := binary.BigEndian.AppendUint16([]byte{0, 10, 0, 50}, t.code)
		method = append(append(append(method, byte(len(t.reason))), t.reason...), 0, 0, 0, 0)
		frame := binary.BigEndian.AppendUint32([]byte{1, 0, 0}, uint32(len(method)))
		_, _ = client.Write(append(append(frame, method...), 0xce)) // The client may have gone.
	}
	broker.Close()
	return true
}

// cut closes every connection, and ends any muting.
func (p *proxy) cut() {
	p.mu.Lock()
	defer p.mu.Unlock()
	for client, broker := range p.open {
		client.Close()
		broker.Close()
	}
	p.muted.Store(false)
}

// redirect cuts every connection, and sends new ones to target, or away if it is empty.
func (p *proxy) redirect(target string) {
	p.mu.Lock()
	p.target = target
	p.mu.Unlock()
	p.cut()
}

func (p *proxy) connections() int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return len(p.open)
}

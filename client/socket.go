package client

import (
	"net"
	"sync"
	"time"
)

const (
	// lingerTime is how long a closing socket may take to write its last frames.
	lingerTime = 100 * time.Millisecond
	// largestKeptBuffer keeps one burst from holding its memory for ever.
	largestKeptBuffer = 4 << 20
)

// socket is a connection whose Write never blocks and never fails. It queues the
// bytes for a goroutine that writes all that has gathered in one system call.
//
// amqp091-go writes each message by itself, holding locks that its heartbeats and
// its shutdown need too. On a plain socket, a broker that stops reading therefore
// holds publishers past their contexts, and makes a live connection look dead.
// And since a failed write only closes the socket, the library always shuts down
// from its reader, after it has passed on every return and confirm that arrived.
//
// What is queued is bounded above: by the publisher's window, the number of
// transactions, and the consumers' prefetch.
type socket struct {
	net.Conn
	wake    signal
	stopped chan struct{}

	mu      sync.Mutex
	queued  []byte
	closing bool
}

func newSocket(conn net.Conn) *socket {
	s := &socket{Conn: conn, wake: newSignal(), stopped: make(chan struct{})}
	go s.writeLoop()
	return s
}

func (s *socket) Write(p []byte) (int, error) {
	s.mu.Lock()
	first := len(s.queued) == 0
	if !s.closing {
		s.queued = append(s.queued, p...)
	}
	s.mu.Unlock()
	if first {
		s.wake.send()
	}
	return len(p), nil
}

func (s *socket) writeLoop() {
	defer close(s.stopped)
	defer s.cut()
	var batch []byte
	for range s.wake {
		s.mu.Lock()
		batch, s.queued = s.queued, batch[:0]
		closing := s.closing
		s.mu.Unlock()
		if len(batch) > 0 {
			if _, err := s.Conn.Write(batch); err != nil {
				return
			}
		}
		if closing {
			return
		}
		if cap(batch) > largestKeptBuffer {
			batch = nil
		}
	}
}

// cut closes the socket at once. The reader fails, and shuts the connection down.
func (s *socket) cut() { s.Conn.Close() }

// Close writes what is queued, if the peer takes it promptly, and closes the socket.
func (s *socket) Close() error {
	s.mu.Lock()
	s.closing = true
	s.mu.Unlock()
	s.wake.send()
	defer time.AfterFunc(lingerTime, s.cut).Stop()
	<-s.stopped
	return nil
}

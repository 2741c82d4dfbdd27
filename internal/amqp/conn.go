package amqp

import (
	"crypto/tls"
	"errors"
	"log/slog"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	// How long a client gets to take the last of its output and hang up: when it
	// asked to close, and when it is being closed.
	politeLinger = 30 * time.Second
	briefLinger  = time.Second
)

// errClientClosed ends a connection whose client sent connection.close.
var errClientClosed = errors.New("closed by the client")

// conn is one client's connection.
type conn struct {
	server   *Server
	broker   *broker.Broker
	pool     *buffer.Pool
	accepted net.Conn // as the lobby knows it
	socket   transport
	tunnel   *tunnel // the socket, if it is under TLS
	// reservedFor is the only user who may open it, unless it is empty.
	reservedFor string

	// Fixed by the handshake.
	client     client
	session    *broker.Session
	frameMax   int
	channelMax int

	// Owned by the reader.
	phase    phase
	in       input
	stream   stream
	turn     *turn
	method   wire.MethodID       // the one being handled, for a close to name
	channels map[uint16]*channel // changed under mu, so that others may read it
	crowded  <-chan struct{}     // closed when other nodes can take more of its publishes
	latest   *channel
	enrolled bool // the quota counts it
	excused  bool // it is past a closed gate, on its leeway
	leeway   broker.Leeway

	received, sent atomic.Int64 // bytes
	paused         atomic.Bool  // the reader is not reading, through no fault of the client
	blocked        atomic.Bool  // and that is for an alarm
	done           chan struct{}
	holding        holding
	charged        atomic.Int64 // bytes of the quota
	aborted        chan struct{}

	mu sync.Mutex
	output
	runnable fifo[resumable]
	awaiting []*channel // those with output that waits for the journal
	notified bool       // the journal is going to call Synced
	closing  bool       // no more deliveries
	cause    error      // of abort
	errands  []func()   // for the reader
	timer    *time.Timer
	scratch  [2][]byte
}

func newConn(s *Server, nc net.Conn, secure *tls.Config) *conn {
	c := &conn{
		server: s, broker: s.Broker, pool: s.Broker.Pool(), accepted: nc,
		channels: map[uint16]*channel{}, frameMax: frameMaxBeforeLogin, aborted: make(chan struct{}), done: make(chan struct{}),
	}
	c.in.pool, c.in.conversing = c.pool, true
	if secure != nil {
		c.tunnel = newTunnel(nc, secure, &c.in, &c.sending)
		c.socket = c.tunnel
		return c
	}
	bare := new(socket)
	bare.init(nc, &c.in, &c.sending)
	c.socket = bare
	return c
}

func (c *conn) log() *slog.Logger {
	return c.server.Logger.With("client", c.socket.RemoteAddr().String(), "user", c.client.user)
}

// run is the connection's whole life.
func (c *conn) run() {
	c.mu.Lock()
	c.timer = time.AfterFunc(c.server.HandshakeTimeout, func() { c.abort(errHandshakeTimeout) })
	c.mu.Unlock()

	cause := c.serve()
	method := c.method
	c.stopDeliveries()
	c.beginTurn()
	for _, ch := range c.channels {
		ch.sendPendingClose()
		ch.end()
		c.forgetChannel(ch)
	}
	if c.session != nil {
		c.session.Close(c.turn.work)
	}
	c.endTurn()
	c.in.release()
	c.unreserve(c.holding.frame)
	c.in.need = 0

	var failure *wire.Error
	switch {
	case errors.Is(cause, errClientClosed):
		c.farewell(&wire.ConnectionCloseOk{}, politeLinger)
		c.linger()
		if c.tunnel != nil {
			_ = c.tunnel.CloseWrite() // some clients wait for TLS to say goodbye too
		}
	case errors.As(cause, &failure):
		if failure.Code != wire.ConnectionForced {
			c.log().Warn("closing a connection", "reason", failure.Error())
		}
		closing := &wire.ConnectionClose{ReplyCode: failure.Code, ReplyText: failure.ReplyText()}
		if !c.isAborted() {
			closing.ClassID, closing.MethodID = method.Class(), method.Method()
		}
		c.farewell(closing, briefLinger)
		// Its close-ok cannot be told from the rest of what it may have sent.
		_ = c.socket.CloseWrite() // at worst the client waits for the full close
		c.linger()
	case errors.Is(cause, errEvicted): // the lobby has logged it
	case errors.As(cause, new(dropped)):
		c.log().Warn("dropping a connection", "reason", cause.Error())
		c.farewell(nil, briefLinger)
	case c.phase == open:
		c.log().Info("a client went away without closing its connection", "error", cause.Error())
	}
	c.socket.Close()
	c.server.Lobby.Leave(c.accepted)
	c.unenroll()
	c.discardOutput()
	if c.tunnel != nil {
		c.tunnel.release()
	}
}

// dropped is a reason to end a connection without a connection.close.
type dropped string

func (d dropped) Error() string { return string(d) }

// serve reads and handles frames until the connection must end, and returns why.
func (c *conn) serve() error {
	if err := c.secure(); err != nil {
		return err
	}
	for {
		err := c.receive()
		interrupted := errors.Is(err, os.ErrDeadlineExceeded)
		if err != nil && !interrupted {
			return err
		}
		c.beginTurn()
		if interrupted {
			err = c.runErrands()
		} else {
			err = c.handleInput()
		}
		c.endTurn()
		if err == nil {
			err = c.awaitOutput()
		}
		if err != nil {
			return err
		}
	}
}

// interrupt gets the reader out of its read. The caller holds mu.
func (c *conn) interrupt() { _ = c.socket.SetReadDeadline(time.Unix(1, 0)) }

// post has the reader run f. The caller holds mu.
func (c *conn) post(f func()) {
	c.errands = append(c.errands, f)
	c.interrupt()
}

func (c *conn) runErrands() error {
	c.mu.Lock()
	errands, cause := c.errands, c.cause
	c.errands = nil
	_ = c.socket.SetReadDeadline(time.Time{}) // a failure shows in the next read
	c.mu.Unlock()
	for _, f := range errands {
		f()
	}
	return cause
}

// abort ends the connection from any goroutine. If the cause is a *wire.Error,
// the client is told.
func (c *conn) abort(cause error) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.abortLocked(cause)
}

// cut is abort without a word to the client.
func (c *conn) cut(cause error) {
	c.abort(cause)
	c.socket.Close()
}

func (c *conn) abortLocked(cause error) {
	if c.cause != nil {
		return
	}
	c.cause, c.closing = cause, true
	close(c.aborted)
	c.interrupt()
	_ = c.socket.SetWriteDeadline(time.Now().Add(briefLinger)) // a failure shows in the next write
}

func (c *conn) isAborted() bool {
	select {
	case <-c.aborted:
		return true
	default:
		return false
	}
}

func (c *conn) abortCause() error {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.cause
}

func (c *conn) stopDeliveries() {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.closing = true
}

// farewell sends all that the client is still owed, confirms included, and then
// the last method, if there is one.
func (c *conn) farewell(last wire.Method, patience time.Duration) {
	var owed journal.Position
	var elsewhere []*queue.Outcome
	c.mu.Lock()
	for _, ch := range c.awaiting {
		for _, d := range ch.deferred.all() {
			if owed = max(owed, d.at); d.later != nil {
				elsewhere = append(elsewhere, d.later)
			}
		}
	}
	c.mu.Unlock()
	for deadline := time.Now().Add(patience); len(elsewhere) > 0; elsewhere = elsewhere[1:] {
		select {
		case <-elsewhere[0].Done():
		case <-time.After(time.Until(deadline)):
		}
	}
	if owed > 0 {
		_ = c.broker.Journal().Wait(owed) // releaseDurable nacks what did not make it
	}

	c.mu.Lock()
	c.releaseDurable()
	if last != nil {
		c.writeMethod(&c.out, 0, last)
	}
	if c.cause == nil {
		_ = c.socket.SetWriteDeadline(time.Now().Add(patience)) // a failure shows in the next write
	}
	c.mu.Unlock()
	c.Flush(true)
	c.awaitWriter()
}

// linger waits for the client to hang up. Closing a socket that has unread input
// resets it, so that the client may never see why; and some clients report an
// error if the server hangs up first, even after a close-ok.
func (c *conn) linger() {
	_ = c.socket.SetReadDeadline(time.Now().Add(briefLinger)) // a failure shows in the read
	for {
		c.in.release()
		if _, err := c.socket.read(); err != nil {
			c.in.release()
			return
		}
	}
}

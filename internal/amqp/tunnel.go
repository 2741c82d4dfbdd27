package amqp

import (
	"bufio"
	"crypto/tls"
	"errors"
	"net"
	"os"
	"sync"
	"time"
)

const (
	// recordSize is the most that one TLS record carries.
	recordSize = 16 << 10
	// sealedAtOnce bounds the plaintext that is encrypted ahead of the socket.
	sealedAtOnce = 256 << 10
)

// tunnel is a transport under TLS.
//
// Given the socket itself, crypto/tls would spend a system call on each record in
// either direction, end a turn after each 16 KiB, and block whoever writes. So it
// is given a link, which only moves bytes to and from buffers, and the tunnel
// fills and empties those the way a bare socket does: many records at a time,
// holding nothing while idle, and waiting only in read and write.
type tunnel struct {
	net.Conn // the TCP connection, for its addresses and deadlines, and to close
	tls      *tls.Conn
	link     link
	in       *input
	out      *outbox
	// sealed is how much of out has been encrypted and has not all been sent. It
	// belongs, with link.sending, to whoever is writing.
	sealed int
}

func newTunnel(nc net.Conn, config *tls.Config, in *input, out *outbox) *tunnel {
	t := &tunnel{Conn: nc, in: in, out: out}
	t.link.received.pool = in.pool
	t.link.init(nc, &t.link.received, &t.link.sending)
	t.tls = tls.Server(&t.link, config)
	return t
}

// handshake must succeed before anything is read or written.
func (t *tunnel) handshake() error {
	err := t.tls.Handshake()
	t.link.established = true
	return err
}

func (t *tunnel) read() (int, error) {
	for {
		if err := t.link.await(t.in); err != nil {
			return 0, err
		}
		room := t.in.room()
		if n, err := t.open(room); n > 0 || err != nil {
			t.in.filled(n, len(room))
			return n, err
		}
	}
}

// Read is read for a caller with a buffer of its own.
func (t *tunnel) Read(p []byte) (n int, err error) {
	for n == 0 && err == nil {
		if err = t.link.await(t.in); err == nil {
			n, err = t.open(p)
		}
	}
	return n, err
}

// open decrypts into p as many records as have arrived.
func (t *tunnel) open(p []byte) (n int, err error) {
	for n < len(p) && err == nil {
		var more int
		more, err = t.tls.Read(p[n:])
		n += more
	}
	if t.link.drained = errors.Is(err, os.ErrDeadlineExceeded); t.link.drained || n > 0 {
		return n, nil // any other error comes again
	}
	return 0, err
}

// recordWriters join small parts, such as frame headers between large bodies,
// into whole records.
var recordWriters = sync.Pool{New: func() any { return bufio.NewWriterSize(nil, recordSize) }}

// seal encrypts the start of the outbox into link.sending, which is empty.
func (t *tunnel) seal() error {
	w := recordWriters.Get().(*bufio.Writer)
	defer recordWriters.Put(w)
	w.Reset(t.tls)
	defer w.Reset(nil)
	size, most := 0, sealedAtOnce
	if !t.in.pool.Ample() {
		most = recordSize // it cannot be spooled once it is sealed
	}
	t.link.expect(min(t.out.size(), most))
	for _, part := range t.out.unsent() {
		n, _ := w.Write(part[:min(len(part), most-size)]) // Flush has the error
		if size += n; n < len(part) {
			break
		}
	}
	if err := w.Flush(); err != nil {
		return err
	}
	t.link.take()
	t.sealed = size
	return nil
}

// sent ends what seal began, and returns how much of the outbox that was.
func (t *tunnel) sent() (n int) {
	t.link.sending.reset()
	n, t.sealed = t.sealed, 0
	return n
}

func (t *tunnel) tryWrite() int {
	if t.sealed == 0 && t.seal() != nil {
		return 0
	}
	if t.link.sending.consume(t.link.tryWrite()); t.link.sending.size() > 0 {
		return 0
	}
	return t.sent()
}

func (t *tunnel) write() (total int64, err error) {
	for t.out.size() > 0 && err == nil {
		if t.sealed == 0 {
			err = t.seal()
		}
		if err == nil {
			_, err = t.link.write()
		}
		if n := t.sent(); err == nil {
			t.out.consume(n)
			total += int64(n)
		}
	}
	return total, err
}

// CloseWrite sends TLS's own goodbye, if the socket takes it, and may be called
// only once the writer has ended.
func (t *tunnel) CloseWrite() error {
	if t.tls.CloseWrite() == nil {
		t.link.take()
		_ = t.SetWriteDeadline(time.Now().Add(briefLinger)) // a failure shows in the write
		_, _ = t.link.write()                               // the client learns as much from the close
		t.sent()
	}
	return t.link.CloseWrite()
}

// release gives the buffers back, once the reader and the writer have ended.
func (t *tunnel) release() {
	t.link.received.release()
	t.link.queued.reset()
}

// link is the net.Conn beneath crypto/tls. Once the handshake is over, it never waits.
type link struct {
	socket
	established bool

	// Owned by the reader.
	received input
	drained  bool // crypto/tls has no whole record left

	// Reading may write too: an alert, or the answer to a change of keys. That
	// leaves with the next records, which is as soon as TLS requires.
	mu      sync.Mutex
	queued  outbox
	sending outbox
}

// await waits for the socket, without the plaintext's buffer, if there is nothing to decrypt.
func (l *link) await(plaintext *input) error {
	if !l.drained {
		return nil
	}
	plaintext.shrink()
	_, err := l.read()
	return err
}

// Read reports that it would have to wait as a timeout, which is the one error
// after which crypto/tls can go on.
func (l *link) Read(p []byte) (int, error) {
	if len(l.received.unread()) == 0 {
		if l.established {
			return 0, os.ErrDeadlineExceeded
		}
		if _, err := l.read(); err != nil {
			return 0, err
		}
	}
	n := copy(p, l.received.unread())
	l.received.start += n
	l.received.idle()
	return n, nil
}

var errUnreadReplies = errors.New("the client asks for TLS replies faster than it reads them")

func (l *link) Write(record []byte) (int, error) {
	if !l.established {
		return l.Conn.Write(record)
	}
	l.mu.Lock()
	defer l.mu.Unlock()
	if l.queued.size() > 2*sealedAtOnce {
		return 0, errUnreadReplies
	}
	l.queued.reserve(l.received.pool, len(record))
	l.queued.buf = append(l.queued.buf, record...)
	return len(record), nil
}

// SetWriteDeadline keeps crypto/tls from spoiling the socket's, as it does on closing.
func (*link) SetWriteDeadline(time.Time) error { return nil }

// expect sizes the next buffer for the records of that much plaintext.
func (l *link) expect(plaintext int) {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued.chunk = plaintext + methodRoom
}

// take moves what is queued to sending, which is empty.
func (l *link) take() {
	l.mu.Lock()
	defer l.mu.Unlock()
	l.queued, l.sending = l.sending, l.queued
	l.sending.cut()
}

package cluster

import (
	"bufio"
	"context"
	"encoding/binary"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/wake"
)

// A link carries frames: size u32 | kind u8 | payload. The size, little-endian,
// counts the payload.
type frameKind byte

const (
	frameAlive frameKind = iota
	frameJSON
	frameRaft
	frameRecord // of a snapshot
	// From a port to a service.
	frameParcel
	frameSettle
	frameGrant
	frameCall
	frameRefresh
	// And back.
	frameResult
	frameDeliveries
	frameCancel
	frameReply
	frameStats
)

const (
	frameHeaderSize = 5
	maxFrameSize    = 1<<30 + 1<<20
	// trustedSize is how much of a frame must have come before the rest gets memory.
	trustedSize = 4 << 20
	// A link that has sent nothing for aliveInterval says that it is alive, and one
	// that has heard nothing for silenceLimit is not.
	aliveInterval = 500 * time.Millisecond
	silenceLimit  = 4 * time.Second
	// keptBuffer is the largest write buffer that a link uses again.
	keptBuffer = 8 << 20
)

var errLinkClosed = errors.New("the link is closed")

// link is a connection to a node. Sending never blocks: what bounds its buffer is
// the credit and the windows of whoever sends.
type link struct {
	conn   net.Conn
	in     *bufio.Reader
	signal wake.Signal
	heard  atomic.Pointer[time.Time] // when bytes last came, even in the middle of a frame
	ctx    context.Context           // done once it is closed
	close  context.CancelFunc

	mu      sync.Mutex
	out     codec.Writer
	drained chan struct{} // closed after the next write; nil if nobody waits
	writing bool
}

// watchful fails a read that takes longer than a live peer would.
type watchful struct{ *link }

func (l watchful) Read(p []byte) (int, error) {
	now := time.Now()
	l.heard.Store(&now)
	_ = l.conn.SetReadDeadline(now.Add(silenceLimit)) // a failure shows in the read
	return l.conn.Read(p)
}

func (n *Node) newLink(conn, raw net.Conn) *link {
	l := &link{conn: conn, signal: wake.New()}
	l.in = bufio.NewReaderSize(watchful{l}, 32<<10)
	l.ctx, l.close = context.WithCancel(n.ctx)
	context.AfterFunc(l.ctx, func() { raw.Close() }) // closing TLS itself could wait for a stalled peer
	n.wg.Go(l.write)
	return l
}

// send queues the frame whose payload fill writes.
func (l *link) send(kind frameKind, fill func(w *codec.Writer)) {
	if l.ctx.Err() != nil {
		return
	}
	l.mu.Lock()
	start := len(l.out)
	l.out = append(l.out, 0, 0, 0, 0, byte(kind))
	fill(&l.out)
	binary.LittleEndian.PutUint32(l.out[start:], uint32(len(l.out)-start-frameHeaderSize))
	l.mu.Unlock()
	l.signal.Send()
}

func (l *link) sendBytes(kind frameKind, payload []byte) {
	l.send(kind, func(w *codec.Writer) { *w = append(*w, payload...) })
}

func (l *link) sendJSON(v any) {
	payload, err := json.Marshal(v)
	if err != nil {
		panic("cluster: " + err.Error())
	}
	l.sendBytes(frameJSON, payload)
}

func (l *link) backlog() int {
	l.mu.Lock()
	defer l.mu.Unlock()
	return len(l.out)
}

// flush waits until all that is queued has been written.
func (l *link) flush() error {
	for {
		l.mu.Lock()
		if len(l.out) == 0 && !l.writing {
			l.mu.Unlock()
			return nil
		}
		if l.drained == nil {
			l.drained = make(chan struct{})
		}
		drained := l.drained
		l.mu.Unlock()
		select {
		case <-drained:
		case <-l.ctx.Done():
			return errLinkClosed
		}
	}
}

func (l *link) write() {
	defer l.close()
	ticker := time.NewTicker(aliveInterval)
	defer ticker.Stop()
	var spare codec.Writer
	for quiet := false; ; {
		select {
		case <-l.ctx.Done():
			return
		case <-ticker.C:
			if quiet {
				spare = nil
				l.send(frameAlive, func(*codec.Writer) {})
			}
			quiet = true
			continue
		case <-l.signal:
		}
		l.mu.Lock()
		batch := l.out
		l.out, l.writing = spare[:0], true
		l.mu.Unlock()
		if len(batch) > 0 {
			if _, err := l.conn.Write(batch); err != nil {
				return
			}
		}
		if spare, quiet = batch, false; cap(spare) > keptBuffer {
			spare = nil
		}
		l.mu.Lock()
		if l.writing = false; l.drained != nil {
			close(l.drained)
			l.drained = nil
		}
		l.mu.Unlock()
	}
}

// receive returns the next frame, whose payload is the caller's to keep.
func (l *link) receive() (frameKind, []byte, error) {
	for {
		var header [frameHeaderSize]byte
		if _, err := io.ReadFull(l.in, header[:]); err != nil {
			return 0, nil, err
		}
		size := binary.LittleEndian.Uint32(header[:])
		if size > maxFrameSize {
			return 0, nil, fmt.Errorf("a frame of %d bytes is too large", size)
		}
		payload := make([]byte, min(size, trustedSize))
		_, err := io.ReadFull(l.in, payload)
		if err == nil && size > trustedSize {
			payload = append(make([]byte, 0, size), payload...)[:size]
			_, err = io.ReadFull(l.in, payload[trustedSize:])
		}
		if err != nil {
			return 0, nil, err
		}
		if kind := frameKind(header[4]); kind != frameAlive {
			return kind, payload, nil
		}
	}
}

func (l *link) receiveJSON(into any) error {
	kind, payload, err := l.receive()
	if err == nil && kind != frameJSON {
		err = codec.ErrMalformed
	}
	if err != nil {
		return err
	}
	return json.Unmarshal(payload, into)
}

// each calls handle for every frame until the link or a frame fails, and closes the link.
func (l *link) each(handle func(kind frameKind, r *codec.Reader)) error {
	defer l.close()
	for {
		kind, payload, err := l.receive()
		if err != nil {
			return err
		}
		r := codec.Reader{Rest: payload}
		if handle(kind, &r); r.Err != nil {
			return fmt.Errorf("frame of kind %d: %w", kind, r.Err)
		}
	}
}

package amqp

import "github.com/leveret-mq/leveret/internal/buffer"

const (
	smallestRead = 4 << 10
	largestRead  = 256 << 10
	// frugalRead is the largest when memory is not ample.
	frugalRead = 32 << 10
)

// input is the bytes that have been read and not yet handled. It borrows its
// buffer only while there are some, and asks for more at a time as the client
// sends more.
type input struct {
	pool       *buffer.Pool
	buf        *buffer.Buffer
	start, end int
	size       int // of the next read
	need       int // the whole size of the frame that has begun
	// conversing says that more is likely to come in a moment.
	conversing bool
}

func (in *input) unread() []byte {
	if in.buf == nil {
		return nil
	}
	return in.buf.B[in.start:in.end]
}

// room returns where to read into. What was handled before is overwritten.
func (in *input) room() []byte {
	size := max(in.size, smallestRead)
	if size > frugalRead && !in.pool.Ample() {
		size = frugalRead
	}
	rest := in.unread()
	if size = max(size, in.need, len(rest)+1); in.buf.Size() < size {
		in.move(size)
	} else if in.start > 0 {
		in.start, in.end = 0, copy(in.buf.B, rest)
	}
	return in.buf.B[in.end:size]
}

// move puts what is unread into a new buffer of that size.
func (in *input) move(size int) {
	rest, old := in.unread(), in.buf
	in.buf = in.pool.Get(size)
	in.start, in.end = 0, copy(in.buf.B, rest)
	old.Release()
}

// shrink is idle before a wait that may be long. It keeps little more than the
// frame that has begun.
func (in *input) shrink() {
	in.idle()
	if size := max(in.need, in.end-in.start, smallestRead); in.buf.Size() > 2*size {
		in.move(size)
	}
}

// filled takes in that n bytes were read into a room of the given size.
func (in *input) filled(n, room int) {
	in.end += n
	if n == room {
		in.size = min(4*max(in.size, smallestRead), largestRead)
	} else if n < in.size/16 {
		in.size -= in.size / 4
	}
}

// idle gives the buffer back if nothing is left in it.
func (in *input) idle() {
	if in.start == in.end {
		in.release()
	}
}

func (in *input) release() {
	in.buf.Release()
	in.buf, in.start, in.end = nil, 0, 0
}

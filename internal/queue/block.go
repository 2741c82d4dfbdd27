package queue

import (
	"encoding/binary"
	"math/bits"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
)

// slotSize is the room that a message takes in a block's index: the offset of
// its entry and the size of its body, a u32 each.
const slotSize = 8

// block is the messages first up to end of one level. It is guarded by its
// queue's lock. A message is ready, taken (delivered and unacked, or on its way
// to a dead-letter exchange), or gone.
type block struct {
	level      *level
	first, end Ref
	scan       Ref // no message before it is ready
	live       int // not gone
	ready      int

	// Body bytes of the live, the ready, and the live but unlogged messages.
	// They are estimates while stale is set, and exact again after a load.
	bytes, readyBytes, transientBytes int64
	// heads is about what the live messages take on disk besides their bodies.
	heads int64

	marks  []mark     // by span; missing ones are zero, so an untouched block has none
	planes [][]uint64 // delivery counts: planes[k][span] holds bit k of 64 counts

	contents
	saved saved
	sizes []uint32         // of its bodies while it is on disk, if kept: see keepSizes
	birth journal.Position // no record about its messages begins before this
	deadlines

	logged    bool // it has messages that are in the journal
	sealed    bool // it takes no more messages
	stale     bool
	loading   bool // a load has been asked for
	refilling bool // that load is only for its index
	leaving   bool // it is in the pager's line
}

// mark is the state of the 64 messages of a span. What is gone is also taken.
// Transient messages are marked only in a logged block.
// Unseen ones were sent to another node and came back before a client had them.
type mark struct{ taken, gone, transient, unseen uint64 }

// contents is a block's bytes, while it is resident. Entries fill data from the
// front and their slots from the back, and neither changes once written.
type contents struct {
	data *buffer.Buffer
	used int
	// The last entry's body, if it is shared rather than copied.
	largeBody  []byte
	largeOwner *buffer.Buffer
}

// saved is a block's copy in a segment: the messages before end that were live
// when it was written.
type saved struct {
	segment.Extent
	rows int
	end  Ref
}

// share is about the bytes that n of the extent's messages take.
func (s *saved) share(n int) int64 { return s.Size * int64(min(n, s.rows)) / int64(s.rows) }

func (c *contents) size() int64 { return int64(c.data.Size() + c.largeOwner.Size()) }

func (c *contents) retain() contents {
	c.data.Retain()
	c.largeOwner.Retain()
	return *c
}

func (c *contents) release() {
	c.data.Release()
	c.largeOwner.Release()
	*c = contents{}
}

func (c *contents) slot(i int) []byte { return c.data.B[len(c.data.B)-(i+1)*slotSize:][:slotSize] }

func (c *contents) setSlot(i, offset, bodySize int) {
	binary.LittleEndian.PutUint64(c.slot(i), uint64(offset)|uint64(bodySize)<<32)
}

// entry returns the bytes from the start of the i'th entry on.
func (c *contents) entry(i int) []byte { return c.data.B[binary.LittleEndian.Uint32(c.slot(i)):c.used] }

func (c *contents) bodySize(i int) int64 { return int64(binary.LittleEndian.Uint32(c.slot(i)[4:])) }

// read points m at the i'th message, and returns the size of its entry's head.
func (c *contents) read(i int, m *message.Message) int {
	entry := c.entry(i)
	head, size := m.ReadHead(entry)
	if head+size <= len(entry) {
		m.Body, m.Owner = entry[head:head+size], c.data
	} else {
		m.Body, m.Owner = c.largeBody, c.largeOwner
	}
	return head
}

func (b *block) resident() bool { return b.data != nil }

// dirty reports that the block has messages that no segment has.
func (b *block) dirty() bool { return b.saved.end != b.end }

func (b *block) index(r Ref) int { return int(r - b.first) }

func (b *block) spanIndex(s Span) int { return int(s.Base>>6 - b.first>>6) }

// fits reports whether an entry of size bytes can be added as message r.
func (b *block) fits(r Ref, size int) bool {
	return !b.sealed && b.index(r) < maxBlockMessages && b.used+size+(b.index(r)+1)*slotSize <= len(b.data.B)
}

// marksOf returns the state of s's messages.
func (b *block) marksOf(s Span) mark {
	if i := b.spanIndex(s); i < len(b.marks) {
		return b.marks[i]
	}
	return mark{}
}

// mark returns the state of s's messages, to be changed.
func (b *block) mark(s Span) *mark {
	i := b.spanIndex(s)
	if i >= len(b.marks) {
		b.growMarks(i)
	}
	return &b.marks[i]
}

func (b *block) growMarks(i int) {
	n := max(i, b.spanIndex((b.end-1).Span())) + 1
	b.marks = append(b.marks, make([]mark, n-len(b.marks))...)
}

func (b *block) readyIn(s Span) Span { return s.only(^b.marksOf(s).taken) }

func (b *block) liveIn(s Span) Span { return s.only(^b.marksOf(s).gone) }

// loggedIn returns the messages of s that the journal knows of.
func (b *block) loggedIn(s Span) Span {
	if !b.logged {
		return s.only(0)
	}
	return s.only(^b.marksOf(s).transient)
}

// firstReady returns the first ready message. There must be one.
func (b *block) firstReady() Ref {
	for {
		if free := ^b.marksOf(b.scan.Span()).taken >> (b.scan & 63); free != 0 {
			b.scan += Ref(bits.TrailingZeros64(free))
			return b.scan
		}
		b.scan = b.scan&^63 + 64
	}
}

// keepSizes lets b be weighed exactly once its bytes have left memory.
func (b *block) keepSizes() {
	b.sizes = make([]uint32, b.index(b.end))
	for i := range b.sizes {
		b.sizes[i] = uint32(b.bodySize(i))
	}
}

// weigh returns the body bytes of s, whose messages are live. If the block is
// on disk without its sizes, it gives an estimate and marks the block stale.
func (b *block) weigh(s Span) (bytes int64) {
	if s.Mask == 0 {
		return 0
	}
	if b.sizes != nil {
		for r := range s.refs() {
			bytes += int64(b.sizes[b.index(r)])
		}
		return bytes
	}
	if !b.resident() {
		b.stale = true
		return b.bytes * int64(s.Len()) / int64(b.live)
	}
	for r := range s.refs() {
		bytes += b.bodySize(b.index(r))
	}
	return bytes
}

// returns is how often r has been requeued, if the queue counts that.
func (b *block) returns(r Ref) (n int64) {
	i := b.spanIndex(r.Span())
	for k, plane := range b.planes {
		if i < len(plane) {
			n |= int64(plane[i]>>(r&63)&1) << k
		}
	}
	return n
}

// plane returns bit k of the counts of s's messages, to be changed.
func (b *block) plane(k int, s Span) *uint64 {
	for len(b.planes) <= k {
		b.planes = append(b.planes, nil)
	}
	i := b.spanIndex(s)
	if short := i + 1 - len(b.planes[k]); short > 0 {
		b.planes[k] = append(b.planes[k], make([]uint64, short)...)
	}
	return &b.planes[k][i]
}

// setReturns gives r, whose count is 0, another.
func (b *block) setReturns(r Ref, n int64) {
	for k, s := 0, r.Span(); n>>k != 0; k++ {
		*b.plane(k, s) |= s.Mask * uint64(n>>k&1)
	}
}

// countReturn adds one to the count of each message of s, all at once.
func (b *block) countReturn(s Span) {
	for k, carry := 0, s.Mask; carry != 0; k++ {
		p := b.plane(k, s)
		*p, carry = *p^carry, *p&carry
	}
}

package queue

import (
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
)

// When deadlines are scattered over a large backlog, every block has a message
// that is due soon, and keeping them all in memory would be keeping the backlog.
// So a block that leaves memory keeps the head of its index, and its messages
// are read one by one as they come due, unless they come so thick that the
// whole block is worth having.
const (
	keptIndex = 64
	thickly   = int64(2 * time.Second) // for keptIndex messages
)

// shortenIndex is called as b's bytes leave memory.
func (b *block) shortenIndex() {
	if !b.unordered || b.ready == 0 {
		b.due = nil
		return
	}
	b.nextDue()
	b.due = slices.Clone(b.due[max(len(b.due)-keptIndex, 0):])
}

// dueThinly reports that the messages in b's index come due far apart.
func (b *block) dueThinly() bool {
	n := len(b.due)
	return n > 0 && b.due[max(n-keptIndex, 0)].at-b.due[n-1].at >= thickly*int64(min(n, keptIndex)-1)/keptIndex
}

// pluckable reports whether expiry can go on without loading b, which is on disk.
func (q *Queue) pluckable(b *block, now int64) bool {
	if now-b.bound > thickly && q.store.pool.Ample() {
		return false // it is far behind, and there is memory to catch up with
	}
	b.pruneIndex()
	return b.dueThinly()
}

// pluck is one dying message to be read from its segment.
type pluck struct {
	letter int
	block  *block
	ref    Ref
	from   saved
}

// read returns the buffer that holds the message, or nil if it is damaged or
// cannot be read.
func (p *pluck) read(q *Queue, m *message.Message) *buffer.Buffer {
	s := q.store
	defer p.from.Release()
	part := p.from.Extent
	part.Size = int64(p.from.rows * rowSize)
	table := s.pool.Get(int(part.Size))
	defer table.Release()
	if s.segments.Read(part, table.B) != nil {
		return nil
	}
	offset, end, sum := findRow(table.B[:part.Size], p.block.index(p.ref), p.from.Size)
	if offset >= end {
		return nil
	}
	part.Offset, part.Size = part.Offset+offset, end-offset
	entry := s.pool.Get(int(part.Size))
	if data := entry.B[:part.Size]; s.segments.Read(part, data) == nil && checksum(q.id, p.ref, data) == sum {
		if _, ok := m.Read(data); ok {
			m.Owner = entry
			return entry
		}
	}
	entry.Release()
	return nil
}

package queue

import (
	"slices"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// When deadlines are scattered over a large backlog, every block has a message
// that is due soon, and keeping them all in memory would be keeping the backlog.
// So a block that leaves memory keeps the head of its index, and its messages
// are read one by one as they come due, unless they come so thick that the
// whole block is worth having.
const (
	keptIndex = 64
	thickly   = int64(2 * time.Second) // for keptIndex messages
	// refillAt is how much of the index is left when the next part is read, in the
	// background: expiry is in order, so waiting for one block holds up them all.
	refillAt = 4
	// plucksPerReader spreads a run of plucks over goroutines, so that a disk whose
	// reads are not cached serves several at once.
	plucksPerReader = 4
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

// describeIndex appends the head of b's index to a manifest. Without it, a start
// would have to read the whole backlog before it knew which message is first.
func (b *block) describeIndex(w *codec.Writer) {
	var head []dueEntry
	// A restart makes the taken ones ready, and the index may lack those.
	if b.ready == b.live && !b.dirty() {
		head = b.due[max(len(b.due)-keptIndex, 0):]
	}
	w.Int(int64(len(head)))
	at := b.earliest
	for _, e := range slices.Backward(head) {
		w.Int(int64(b.index(e.ref)))
		w.Int(e.at - at)
		at = e.at
	}
}

func (b *block) restoreIndex(r *codec.Reader) {
	n := r.UpTo(min(keptIndex, int64(b.end-b.first)))
	if n == 0 {
		return
	}
	b.due, b.unordered = make([]dueEntry, n), true
	at := b.earliest
	for i := n - 1; i >= 0; i-- {
		ref := b.first + Ref(r.UpTo(int64(b.end-b.first-1)))
		at += r.UpTo(never - at)
		b.due[i] = dueEntry{at, ref}
	}
}

// dueThinly reports that the messages in b's index come due far apart.
func (b *block) dueThinly() bool {
	n := len(b.due)
	return n > 0 && b.due[max(n-keptIndex, 0)].at-b.due[n-1].at >= thickly*int64(min(n, keptIndex)-1)/keptIndex
}

// pluckable reports whether expiry can go on without loading b, which is on disk.
func (q *Queue) pluckable(b *block, now int64) bool {
	b.pruneIndex()
	// A limit in bytes must not act on estimates of what has expired.
	exact := q.cfg.MaxBytes == Unlimited || b.sizes != nil
	return exact && b.dueThinly() && (!b.overdue(now) || !q.store.pool.Ample())
}

// overdue reports that expiry is far behind all that b's index would keep, so that
// the block is worth memory to catch up with. For less, loading it would cost more
// than the plucks, and expiry would fall further behind.
func (b *block) overdue(now int64) bool { return now-b.due[max(len(b.due)-keptIndex, 0)].at > thickly }

// tend is told that expiry has finished with b for now. It lets go of the block,
// or has its index refilled.
func (q *Queue) tend(b *block, now int64) {
	switch {
	case b.resident():
		if b.dueThinly() && !b.overdue(now) && q.resident > q.allowance(b) && !b.dirty() && !q.imminent(b) {
			q.evict(b)
		}
	case len(b.due) == refillAt && b.ready > refillAt && !b.loading:
		b.refilling = true
		q.fetch(b)
	}
}

// pluck is one dying message to be read from its segment.
type pluck struct {
	letter int
	block  *block
	ref    Ref
	from   saved
	entry  *buffer.Buffer // what read gave
}

// read returns the buffer that holds the message, or nil if it is damaged or
// cannot be read.
func (p *pluck) read(q *Queue, m *message.Message) *buffer.Buffer {
	s := q.store
	defer p.from.Release()
	// Its row is as far before its index as messages before it were gone when the
	// block was saved. The next row says where it ends.
	index := p.block.index(p.ref)
	first, last := max(index-(p.block.index(p.from.end)-p.from.rows), 0), min(index+2, p.from.rows)
	part := p.from.Extent
	part.Offset, part.Size = part.Offset+int64(first*rowSize), int64((last-first)*rowSize)
	table := s.pool.Get(int(part.Size))
	defer table.Release()
	held, err := s.segments.Held(p.from.Extent)
	if err != nil || s.segments.ReadLittle(part, table.B) != nil {
		return nil
	}
	offset, end, sum := findRow(table.B[:part.Size], index, held)
	if offset >= end {
		return nil
	}
	part.Offset, part.Size = p.from.Offset+offset, end-offset
	entry := s.pool.Get(int(part.Size))
	if data := entry.B[:part.Size]; s.segments.ReadLittle(part, data) == nil && checksum(q.id, p.ref, data) == sum {
		if _, ok := m.Read(data); ok {
			m.Owner = entry
			return entry
		}
	}
	entry.Release()
	return nil
}

// readAll reads the plucks into their letters.
func readAll(q *Queue, plucks []pluck, letters []Letter) {
	var readers sync.WaitGroup
	defer readers.Wait()
	read := func(some []pluck) {
		for i := range some {
			some[i].entry = some[i].read(q, &letters[some[i].letter].Message)
		}
	}
	for ; len(plucks) > plucksPerReader; plucks = plucks[plucksPerReader:] {
		some := plucks[:plucksPerReader]
		readers.Go(func() { read(some) })
	}
	read(plucks)
}

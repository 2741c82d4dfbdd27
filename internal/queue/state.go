package queue

import (
	"github.com/leveret-mq/leveret/internal/message"
)

// This file has the only ways in which a message changes state. A running queue
// and recovery both go through them. They keep the counts true, and know
// nothing of consumers or of the journal.

const (
	// largestGap is the longest run of missing messages that recovery bridges
	// within a block. Gaps are where transient messages were.
	largestGap = 256
	// overhead is about what a message takes in a block beyond its body.
	overhead = 48
)

// put adds m as the ready message r, at the end of l. More bytes may be about
// to follow, for which a new block leaves room.
func (q *Queue) put(l *level, r Ref, m *message.Message, more int) *block {
	size := m.Size()
	shared := len(m.Body) >= message.LargeBody && m.Owner != nil
	if shared {
		size, more = size-len(m.Body), 0
	}
	b := l.tail()
	if b == nil || r-b.end > largestGap || !b.fits(r, size) {
		b = q.extend(l, r, size, more, shared)
	} else if r != b.end {
		for gap := range spansOf(b.end, r) {
			marks := b.mark(gap)
			marks.taken, marks.gone = marks.taken|gap.Mask, marks.gone|gap.Mask
		}
	}

	b.setSlot(b.index(r), b.used, len(m.Body))
	head := m.PutHead(b.data.B[b.used:])
	b.used += head
	if !shared {
		b.used += copy(b.data.B[b.used:], m.Body)
	}
	bytes := int64(len(m.Body))
	if logged := q.stores(m); logged != b.logged {
		b.mix(r, bytes, logged)
	}
	b.end, l.next = r+1, r+1
	q.addLive(b, 1, bytes, int64(head+rowSize))
	q.addReady(b, 1, bytes)
	if m.Deadline != 0 || b.earliest != never {
		q.noteDeadline(b, r, m.Deadline)
	}
	if shared {
		b.largeBody, b.largeOwner = m.Body, m.Owner.Retain()
		q.resident += int64(m.Owner.Size())
		q.seal(b)
	}
	return b
}

// stores reports whether m would be in the journal.
func (q *Queue) stores(m *message.Message) bool {
	return q.durable && (m.Persistent || q.cfg.StoresAll || q.replica != nil)
}

// mix notes that message r differs from those before it in being logged or not.
func (b *block) mix(r Ref, bytes int64, logged bool) {
	if !logged {
		b.mark(r.Span()).transient |= r.Span().Mask
		b.transientBytes += bytes
		return
	}
	b.logged, b.transientBytes = true, b.bytes
	if b.live > 0 {
		for s := range spansOf(b.first, r) {
			b.mark(s).transient |= s.Mask
		}
	}
}

// extend starts a block at r. Blocks grow with the level, so that a short queue
// holds little and a long one has few blocks.
func (q *Queue) extend(l *level, r Ref, size, more int, alone bool) *block {
	if tail := l.tail(); tail != nil && !tail.sealed {
		q.seal(tail)
	}
	s := q.store
	room := min(max(l.weight, int64(more)), s.blockSize)
	if alone {
		room = 0
	} else if !s.pool.Ample() {
		room = min(room, s.pool.Budget()/4/max(s.count.Load(), 16)/int64(len(q.levels)))
	}
	b := &block{level: l, first: r, end: r, scan: r, birth: s.journalEnd(), deadlines: noDeadlines}
	if q.replica != nil {
		b.birth = 0 // its records are in a Raft log, which a checkpoint cuts where it likes
	}
	b.data = s.pool.Get(max(int(room), size+slotSize))
	q.resident += b.size()
	l.blocks = append(l.blocks, b)
	return b
}

func (q *Queue) addLive(b *block, n int, bytes, heads int64) {
	b.live += n
	b.heads += heads
	b.bytes += bytes
	b.level.weight += bytes + heads
	q.bytes += bytes
}

func (q *Queue) addReady(b *block, n int, bytes int64) {
	b.ready += n
	b.readyBytes += bytes
	b.level.ready += n
	q.ready += n
	q.readyBytes += bytes
}

// take makes the ready messages of s taken.
func (q *Queue) take(b *block, s Span) {
	s = b.readyIn(s)
	b.mark(s).taken |= s.Mask
	q.addReady(b, -s.Len(), -b.weigh(s))
	if b.ready == 0 {
		q.addReady(b, 0, -b.readyBytes) // what estimates left over
	}
}

// restore makes s, whose messages are live and taken, ready again in its place.
func (q *Queue) restore(b *block, s Span) {
	b.mark(s).taken &^= s.Mask
	q.addReady(b, s.Len(), b.weigh(s))
	b.scan = min(b.scan, max(s.Base, b.first))
	if l := b.level; b.first < l.cursor {
		l.head, l.cursor = nil, b.first
	}
	q.restoreDeadlines(b, s)
}

// remove makes s, whose messages are live, gone.
func (q *Queue) remove(b *block, s Span) {
	if s.Len() == b.live {
		q.drop(b)
		return
	}
	q.thin(b, s.Len())
	q.take(b, s)
	marks := b.mark(s)
	marks.gone |= s.Mask
	b.transientBytes -= b.weigh(s.only(marks.transient))
	q.addLive(b, -s.Len(), -b.weigh(s), -b.heads*int64(s.Len())/int64(b.live))
}

// drop makes all of b's messages gone, and b with them.
func (q *Queue) drop(b *block) {
	q.thin(b, b.live)
	q.addReady(b, -b.ready, -b.readyBytes)
	q.addLive(b, -b.live, -b.bytes, -b.heads)
	q.forgetDeadlines(b)
	q.evict(b)
	b.saved.Release()
	b.saved, b.sealed = saved{}, true
	b.level.unlink(b)
}

// thin tells the segments that n of b's messages are about to go.
func (q *Queue) thin(b *block, n int) {
	if b.saved.File != nil {
		q.store.segments.Thin(b.saved.share(n))
	}
}

// evict frees b's bytes.
func (q *Queue) evict(b *block) {
	if b.resident() {
		b.sealed = true
		b.shortenIndex()
		// A limit in bytes must not act on estimates of what is requeued or expires.
		if (b.ready < b.live || b.unordered) && q.cfg.MaxBytes != Unlimited {
			b.keepSizes()
		}
		q.resident -= b.size()
		b.release()
	}
}

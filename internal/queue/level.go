package queue

import (
	"iter"
	"sort"
)

// level is the log of one priority.
type level struct {
	blocks   []*block // in order; each has a live message
	next     Ref
	promised Ref // next, counting what a replica has recorded and not yet put
	// Delivery is in order, so the messages that have been delivered before are
	// exactly the live ones below this.
	delivered Ref
	ready     int
	head      *block // the first block with a ready message, when last looked for
	cursor    Ref    // no block that ends at or before it has a ready message
	returned  []Span // see giveBack
	unlisted  bool   // see unlist
	weight    int64  // about the memory that its live messages would take
}

// search returns the index of the first block that ends after r.
func (l *level) search(r Ref) int {
	if len(l.blocks) > 0 && l.blocks[0].end > r {
		return 0
	}
	return sort.Search(len(l.blocks), func(i int) bool { return l.blocks[i].end > r })
}

func (l *level) tail() *block {
	if len(l.blocks) == 0 {
		return nil
	}
	return l.blocks[len(l.blocks)-1]
}

// unlink takes b out of the log, moving the shorter side.
func (l *level) unlink(b *block) {
	i, last := l.search(b.first), len(l.blocks)-1
	if i < last-i {
		copy(l.blocks[1:], l.blocks[:i])
		l.blocks[0] = nil
		l.blocks = l.blocks[1:]
	} else {
		copy(l.blocks[i:], l.blocks[i+1:])
		l.blocks[last] = nil
		l.blocks = l.blocks[:last]
	}
	if last == 0 && cap(l.blocks) > 8 {
		l.blocks = nil
	}
	if l.head == b {
		l.head = nil
	}
}

// level returns the log of priority n, which is made on first use.
func (q *Queue) level(n uint8) *level {
	if int(n) < len(q.levels) && q.levels[n] != nil {
		return q.levels[n]
	}
	if short := int(n) + 1 - len(q.levels); short > 0 {
		q.levels = append(q.levels, make([]*level, short)...)
	}
	first := Ref(n) << levelShift
	q.levels[n] = &level{next: first, promised: first, delivered: first, cursor: first}
	return q.levels[n]
}

// blocks returns all of the queue's blocks, in a slice of their own.
func (q *Queue) blocks() (all []*block) {
	for _, l := range q.levels {
		if l != nil {
			all = append(all, l.blocks...)
		}
	}
	return all
}

// between yields the blocks that overlap first up to end, within one level.
// The loop's body may drop the block that it is given.
func (q *Queue) between(first, end Ref) iter.Seq[*block] {
	return func(yield func(*block) bool) {
		l := q.level(first.level())
		for first < end {
			i := l.search(first)
			if i == len(l.blocks) || l.blocks[i].first >= end {
				return
			}
			b := l.blocks[i]
			first = b.end
			if !yield(b) {
				return
			}
		}
	}
}

// firstBetween returns the first block that between would yield, or nil.
func (q *Queue) firstBetween(first, end Ref) *block {
	for b := range q.between(first, end) {
		return b
	}
	return nil
}

// split yields the live messages of s, block by block.
func (q *Queue) split(s Span) iter.Seq2[*block, Span] {
	return func(yield func(*block, Span) bool) {
		for b := range q.between(s.Base, s.Base+64) {
			if part := b.liveIn(s.within(b.first, b.end)); part.Mask != 0 && !yield(b, part) {
				return
			}
		}
	}
}

// front returns the block of the next message to deliver. There must be a
// ready message. If the block is not resident, it is being fetched.
func (q *Queue) front() *block {
	var l *level
	for n := len(q.levels) - 1; l == nil || l.ready == 0; n-- {
		l = q.levels[n]
	}
	var b *block
	if len(l.returned) > 0 {
		b = q.firstReturned(l)
	}
	if b == nil {
		b = q.head(l)
	}
	q.fetch(b)
	return b
}

// head returns the first of l's blocks that has a ready message. There must be one.
func (q *Queue) head(l *level) *block {
	if passed := l.head; passed == nil || passed.ready == 0 {
		i := l.search(l.cursor)
		for l.blocks[i].ready == 0 {
			i++
		}
		l.head, l.cursor = l.blocks[i], l.blocks[i].first
		q.movedOn(passed, l.blocks[i:])
	}
	return l.head
}

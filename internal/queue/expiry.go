package queue

import (
	"container/heap"
	"math"
	"slices"

	"github.com/leveret-mq/leveret/internal/message"
)

// never is the time that does not come.
const never int64 = math.MaxInt64

// deadlines is what a block knows of when its messages expire.
//
// A queue keeps its blocks in a heap by the earliest deadline that each might
// hold, and looks into one only when that time has come. While deadlines rise
// with the messages, as under one TTL for all, the next to expire is the first
// ready one. Only a block where they do not gets an index.
type deadlines struct {
	earliest  int64 // of all its messages, or never
	latest    int64 // the last one's, or never; valid once earliest is set
	bound     int64 // no ready message expires before it
	heapIndex int   // or -1
	unordered bool
	// due lists an unordered block's ready messages, latest first. It is built
	// when first needed, and may also list messages that have since been taken.
	// While the block is on disk it lists only the next few.
	due []dueEntry
}

var noDeadlines = deadlines{earliest: never, bound: never, heapIndex: -1}

type dueEntry struct {
	at  int64
	ref Ref
}

func latestFirst(x, y dueEntry) int {
	if x.at > y.at || x.at == y.at && x.ref > y.ref {
		return -1
	}
	if x == y {
		return 0
	}
	return 1
}

func orNever(deadline int64) int64 {
	if deadline == 0 {
		return never
	}
	return deadline
}

// observe takes in the deadline of one more message.
func (d *deadlines) observe(at int64, first bool) {
	if !first && (d.earliest == never || at < d.latest) && at != never {
		d.unordered = true
	}
	d.earliest, d.latest = min(d.earliest, at), at
}

func (b *block) deadlineOf(r Ref) int64 { return orNever(message.DeadlineOf(b.entry(b.index(r)))) }

// noteDeadline takes in the deadline of r, which has just been put.
func (q *Queue) noteDeadline(b *block, r Ref, deadline int64) {
	at := orNever(deadline)
	b.observe(at, r == b.first)
	b.list(dueEntry{at, r})
	if at < b.bound {
		q.setBound(b, at)
	}
}

// list adds a ready message to the index, if there is one.
func (b *block) list(e dueEntry) {
	if b.due == nil || e.at == never {
		return
	}
	if i, found := slices.BinarySearchFunc(b.due, e, latestFirst); !found {
		b.due = slices.Insert(b.due, i, e)
	}
}

// restoreDeadlines takes in that s is ready again.
func (q *Queue) restoreDeadlines(b *block, s Span) {
	if b.earliest == never {
		return
	}
	at := b.earliest
	if b.resident() {
		at = never
		for r := range s.refs() {
			e := dueEntry{b.deadlineOf(r), r}
			b.list(e)
			at = min(at, e.at)
		}
	} else {
		b.due = nil
	}
	if at < b.bound {
		q.setBound(b, at)
	}
}

func (q *Queue) forgetDeadlines(b *block) { q.setBound(b, never) }

func (q *Queue) setBound(b *block, at int64) {
	b.bound = at
	switch listed := b.heapIndex >= 0; {
	case listed && at == never:
		heap.Remove(&q.expiring, b.heapIndex)
	case listed:
		heap.Fix(&q.expiring, b.heapIndex)
	case at != never:
		heap.Push(&q.expiring, b)
	}
}

// nextDue returns the ready message that expires first. The block has one, and
// is resident or pluckable.
func (b *block) nextDue() dueEntry {
	if !b.unordered {
		r := b.firstReady()
		return dueEntry{b.deadlineOf(r), r}
	}
	if b.due == nil {
		b.due = make([]dueEntry, 0, b.ready)
		for s := range spansOf(b.first, b.end) {
			for r := range b.readyIn(s).refs() {
				if at := b.deadlineOf(r); at != never {
					b.due = append(b.due, dueEntry{at, r})
				}
			}
		}
		slices.SortFunc(b.due, latestFirst)
	}
	if b.pruneIndex(); len(b.due) == 0 {
		return dueEntry{at: never}
	}
	return b.due[len(b.due)-1]
}

// dueWith returns next, which is due, and its ready neighbours that are due as
// soon. Those that came in one batch under one TTL are.
func (b *block) dueWith(next Ref) Span {
	s := next.Span()
	if b.unordered {
		return s
	}
	for r := range b.readyIn(Span{s.Base, ^uint64(0)}.within(next+1, b.end)).refs() {
		if b.deadlineOf(r) > b.bound {
			break
		}
		s.Mask |= r.Span().Mask
	}
	return s
}

func (b *block) pruneIndex() {
	for n := len(b.due); n > 0 && b.readyIn(b.due[n-1].ref.Span()).Mask == 0; n-- {
		b.due = b.due[:n-1]
	}
}

// expire kills the ready messages that are due by the given time, earliest
// first. It returns when to look again: never, if a load will prompt that.
func (q *Queue) expire(w *Work, by int64) int64 {
	for len(q.expiring) > 0 {
		b := q.expiring[0]
		switch {
		case b.ready == 0:
			q.forgetDeadlines(b)
		case b.bound > by || q.fuel <= 0:
			return b.bound
		case !b.resident() && !q.pluckable(b, by):
			q.fetch(b)
			return never
		default:
			if e := b.nextDue(); e.at > b.bound {
				q.setBound(b, e.at)
				q.tend(b, by)
			} else {
				s := b.dueWith(e.ref)
				q.kill(w, b, s, Expired)
				q.fuel -= s.Len()
			}
		}
	}
	return never
}

// unexpired returns the block that expire has yet to look into for what was due
// by the given time, or nil if it has caught up. It falls behind when it runs out
// of fuel or waits for a load, either of which advances the queue again. Until
// then, whatever would take an expired message for a live one must wait.
func (q *Queue) unexpired(by int64) *block {
	if len(q.expiring) > 0 && q.expiring[0].bound <= by {
		return q.expiring[0]
	}
	return nil
}

// blockHeap orders blocks by bound, and then as they would be delivered.
type blockHeap []*block

func (h blockHeap) Len() int { return len(h) }

func (h blockHeap) Less(i, j int) bool {
	x, y := h[i], h[j]
	if x.bound != y.bound {
		return x.bound < y.bound
	}
	if x.level != y.level {
		return x.first > y.first
	}
	return x.first < y.first
}

func (h blockHeap) Swap(i, j int) {
	h[i], h[j] = h[j], h[i]
	h[i].heapIndex, h[j].heapIndex = i, j
}

func (h *blockHeap) Push(x any) {
	b := x.(*block)
	b.heapIndex = len(*h)
	*h = append(*h, b)
}

func (h *blockHeap) Pop() any {
	last := len(*h) - 1
	b := (*h)[last]
	(*h)[last], b.heapIndex = nil, -1
	*h = (*h)[:last]
	return b
}

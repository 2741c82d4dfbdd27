package queue

import (
	"errors"
	"fmt"
	"math"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
)

// The queues' section of the manifest. Integers are varints unless marked.
//
//	queue:  id | flags u8 | time of recovery u64, if flagged | levels | levels × level |
//	        deaths | deaths × (span | reason u8) | ids | ids × (hash 16 B | time u64)
//	level:  delivered ref | next ref | blocks | blocks × block
//	block:  first ref | count | file | offset | size | rows | body bytes | stale u8 |
//	        earliest deadline | next deadline | gone words | planes | planes × words | index
//	index:  count | count × (position in the block | time after the one before): the next to expire
//	words:  count | count × u64

// The flags of a queue.
const (
	flagOpened = 1 << iota
	flagFoundling
	flagRecovered
)

// maxPlanes bounds the bits of a delivery count.
const maxPlanes = 63

// Checkpoint saves every logged message whose record begins before from, and
// returns the queues' section of a manifest that replays from there. Queues run
// on meanwhile, so the section may also reflect later records: the manifest must
// not be written until all that the journal holds on return is durable.
//
// Final says that nothing will be delivered again before the next start.
func (s *Store) Checkpoint(from journal.Position, final bool, survey *segment.Survey) ([]byte, error) {
	w := s.Work()
	defer w.Finish()
	var section codec.Writer
	for _, q := range s.all() {
		if err := q.saveOld(w, from); err != nil {
			return nil, err
		}
		q.mu.Lock()
		ids := q.storedIDs()
		described := q.describe(&section, final, survey)
		q.mu.Unlock()
		if described {
			section.Int(int64((len(ids[0]) + len(ids[1])) / seenSize))
			section = append(append(section, ids[0]...), ids[1]...)
		}
		w.Flush()
	}
	return section, nil
}

// saveOld writes the blocks that the journal is about to forget, and those
// that keep a sparse segment alive.
func (q *Queue) saveOld(w *Work, from journal.Position) error {
	var due []*block
	q.mu.Lock()
	for _, b := range q.blocks() {
		if b.logged && b.dirty() && b.birth < from || b.saved.File != nil && b.saved.File.Sparse() {
			due = append(due, b)
		}
	}
	q.mu.Unlock()

	for _, b := range due {
		q.mu.Lock()
		cold := !b.resident()
		q.mu.Unlock()
		if cold {
			if err := q.load(w, b); err != nil {
				return err
			}
		}
		if err := q.save(b); err != nil {
			return err
		}
		q.mu.Lock()
		if cold && !q.imminent(b) {
			q.offload(b)
		}
		q.mu.Unlock()
	}
	return nil
}

// describe appends the queue's entry to the section, bar its ids, and tells the
// survey what it needs of each segment. It reports whether there is an entry.
func (q *Queue) describe(w *codec.Writer, final bool, survey *segment.Survey) bool {
	type listing struct {
		level  *level
		blocks []*block
		reach  Ref
	}
	var levels []listing
	for _, l := range q.levels {
		if l == nil {
			continue
		}
		// Replay adds only to the end of a level, so the list stops where the
		// segments do. The journal has the rest.
		var listed []*block
		whole, reach := true, l.next
		for _, b := range l.blocks {
			if b.saved.File != nil {
				survey.Count(b.saved.Extent, b.saved.share(b.live))
				if whole && b.logged {
					survey.List(b.saved.Extent)
					listed = append(listed, b)
				}
			}
			if whole && b.logged && b.dirty() {
				whole, reach = false, max(b.first, b.saved.end)
			}
		}
		// Replicas agree on refs, so even an empty level must not start again.
		if len(listed) > 0 || q.replica != nil {
			levels = append(levels, listing{l, listed, reach})
		}
	}
	opened := q.opened && (!final || q.replica != nil)
	if len(levels) == 0 && !opened && q.recoveredAt == 0 && (q.dedup == nil || !q.durable) {
		return false
	}

	w.Uint(uint64(q.id))
	var flags byte
	if opened {
		flags = flagOpened
	}
	if q.Foundling() {
		flags |= flagFoundling
	}
	if q.recoveredAt == 0 {
		w.Byte(flags)
	} else {
		w.Byte(flags | flagRecovered)
		w.Word(uint64(q.recoveredAt))
	}
	w.Int(int64(len(levels)))
	for _, l := range levels {
		writeRef(w, l.level.delivered)
		writeRef(w, l.reach)
		w.Int(int64(len(l.blocks)))
		for _, b := range l.blocks {
			b.describe(w)
		}
	}
	w.Int(int64(len(q.dying)))
	for _, d := range q.dying {
		writeSpan(w, d.Span)
		w.Byte(byte(d.reason))
	}
	return true
}

func (b *block) describe(w *codec.Writer) {
	writeRef(w, b.first)
	w.Int(int64(b.index(b.saved.end)))
	w.Uint(b.saved.File.Number)
	w.Int(b.saved.Offset)
	w.Int(b.saved.Size)
	w.Int(int64(b.saved.rows))
	w.Int(max(b.bytes-b.transientBytes, 0))
	w.Bool(b.stale || b.dirty())
	w.Int(b.earliest)
	if b.ready == b.live {
		w.Int(b.bound)
	} else {
		w.Int(b.earliest) // a restart makes the taken ones ready
	}
	marks := b.marks
	for len(marks) > 0 && marks[len(marks)-1].gone|marks[len(marks)-1].transient == 0 {
		marks = marks[:len(marks)-1]
	}
	w.Int(int64(len(marks)))
	for _, m := range marks {
		w.Word(m.gone | m.transient)
	}
	w.Int(int64(len(b.planes)))
	for _, plane := range b.planes {
		w.Int(int64(len(plane)))
		for _, word := range plane {
			w.Word(word)
		}
	}
	b.describeIndex(w)
}

// Restore gives the queues, which exist and are empty, what a manifest's
// section says that they held. It reads no segment.
func (s *Store) Restore(section []byte) error {
	r := &codec.Reader{Rest: section}
	for r.More() {
		id, flags := ID(r.Uint()), r.Byte()
		q := s.lookup(id)
		if q == &s.nobody && flags&flagFoundling != 0 {
			q = s.addFoundling(id)
		}
		q.mu.Lock()
		q.opened = flags&flagOpened != 0
		if flags&flagRecovered != 0 {
			q.recoveredAt = int64(r.Word())
		}
		for range r.Count() {
			delivered, reach := readRef(r), readRef(r)
			if reach.level() != delivered.level() {
				r.Fail()
			}
			l := q.level(delivered.level())
			for n := r.Count(); n > 0 && r.Err == nil; n-- {
				q.restoreBlock(l, r)
			}
			if l.delivered = delivered; q.replica != nil {
				l.next = max(l.next, reach)
			}
		}
		for range r.Count() {
			q.redoom(readSpan(r), readReason(r))
		}
		q.recall(r, r.Count())
		q.mu.Unlock()
	}
	if r.Err != nil {
		return fmt.Errorf("the manifest's queues: %w", r.Err)
	}
	return nil
}

func readWords(r *codec.Reader) []uint64 {
	words := make([]uint64, r.Count())
	for i := range words {
		words[i] = r.Word()
	}
	return words
}

func (q *Queue) restoreBlock(l *level, r *codec.Reader) {
	b := &block{level: l, first: readRef(r), logged: true, sealed: true, deadlines: noDeadlines}
	count := r.UpTo(maxBlockMessages)
	b.scan, b.end = b.first, b.first+Ref(count)
	file, offset, size := r.Uint(), r.UpTo(math.MaxInt64-math.MaxInt32), r.UpTo(math.MaxInt32)
	b.saved = saved{rows: int(r.UpTo(min(count, size/rowSize))), end: b.end}
	bytes := r.Int()
	b.stale, b.earliest = r.Bool(), r.Int()
	bound, gone := r.Int(), readWords(r)
	for range r.UpTo(maxPlanes) {
		b.planes = append(b.planes, readWords(r))
	}
	b.restoreIndex(r)
	if r.Err != nil || q.deleted {
		return
	}
	if b.saved.rows == 0 || b.first < l.next || b.first.level() != l.next.level() {
		r.Fail()
		return
	}

	live := int(count)
	for s := range spansOf(b.first, b.end) {
		if i := b.spanIndex(s); i < len(gone) && gone[i]&s.Mask != 0 {
			s = s.only(gone[i])
			*b.mark(s) = mark{taken: s.Mask, gone: s.Mask}
			live -= s.Len()
		}
	}
	l.next = b.end
	if live == 0 {
		return
	}
	b.saved.Extent = q.store.segments.Extent(file, offset, size)
	l.blocks = append(l.blocks, b)
	q.addLive(b, live, bytes, max(b.saved.share(live)-bytes, int64(live)*rowSize))
	q.addReady(b, live, bytes)
	q.setBound(b, bound)
}

// recovered ends the queue's recovery. It reads back stale blocks to make the
// byte counts exact, as far as the bytes in allowed go.
func (q *Queue) recovered(w *Work, allowed *int64) error {
	q.mu.Lock()
	if q.opened && q.replica == nil { // a replica stays open
		q.recoveredAt = q.store.started
	}
	var stale []*block
	for _, l := range q.levels {
		if l == nil {
			continue
		}
		if q.opened || l.delivered > l.next {
			l.delivered = l.next
		}
		for _, b := range l.blocks {
			if b.stale && *allowed > 0 {
				*allowed -= b.saved.Size
				stale = append(stale, b)
			}
		}
	}
	q.mu.Unlock()
	for _, b := range stale {
		// Damage in a replica waits until the other nodes can be asked.
		if err := q.load(w, b); err != nil && !errors.Is(err, ErrUnavailable) {
			return err
		}
		q.mu.Lock()
		q.offload(b)
		q.mu.Unlock()
	}
	return nil
}

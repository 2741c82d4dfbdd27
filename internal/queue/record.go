package queue

import (
	"fmt"
	"math"
	"sort"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// RecordKind is the first byte of the journal records that queues write.
//
//	record:  'Q' | count | count × (item number u32 | entry) | op ...
//	op:      kind u8 | queue id | fields
//	ref:     level u8 | number
//	span:    ref | mask u64
//
// Unmarked integers are varints. A message is written once however many queues
// it goes to; each of them has a put that names it by its item number.
const RecordKind = 'Q'

type opKind byte

const (
	opPut     opKind = iota + 1 // ref | item number | count | TTL: that many consecutive items
	opRemove                    // span
	opDrop                      // ref | count: remove that many consecutive messages
	opDoom                      // span | reason u8
	opReturns                   // span | planes | planes × u64: the delivery counts as they now are
	opSeen                      // hash of a message id, 16 bytes | time u64
	opOpen                      // see Queue.Open
)

// op is the latest operation, kept back while the next may merge with it.
type op struct {
	kind   opKind
	q      *Queue
	span   Span
	reason Reason
	ref    Ref
	item   int
	count  int
	ttl    time.Duration
}

func (w *Work) logPut(q *Queue, r Ref, item int, ttl time.Duration) {
	p := &w.pending
	if p.kind == opPut && p.q == q && p.ref+Ref(p.count) == r && p.item+p.count == item && p.ttl == ttl {
		p.count++
		return
	}
	w.writePending()
	*p = op{kind: opPut, q: q, ref: r, item: item, count: 1, ttl: ttl}
}

func (w *Work) logSpan(kind opKind, q *Queue, s Span, reason Reason) {
	p := &w.pending
	if s.Mask == 0 || p.kind == kind && p.q == q && p.reason == reason && p.span.Extend(s) {
		return
	}
	w.writePending()
	*p = op{kind: kind, q: q, span: s, reason: reason}
}

func (w *Work) logDrop(q *Queue, b *block) {
	if !b.logged {
		return
	}
	if p := &w.pending; p.kind != opDrop || p.q != q || p.ref+Ref(p.count) != b.first {
		w.writePending()
		*p = op{kind: opDrop, q: q, ref: b.first}
	}
	w.pending.count += b.index(b.end)
}

func (w *Work) logReturns(q *Queue, b *block, s Span) {
	if s.Mask == 0 {
		return
	}
	w.writePending()
	w.beginOp(opReturns, q)
	writeSpan(&w.ops, s)
	w.ops.Int(int64(len(b.planes)))
	for k := range b.planes {
		w.ops.Word(*b.plane(k, s))
	}
}

func (w *Work) beginOp(kind opKind, q *Queue) {
	w.ops.Byte(byte(kind))
	w.ops.Uint(uint64(q.id))
}

func (w *Work) writePending() {
	p := &w.pending
	if p.kind == 0 {
		return
	}
	w.beginOp(p.kind, p.q)
	switch p.kind {
	case opPut:
		writeRef(&w.ops, p.ref)
		w.ops.Int(int64(p.item))
		w.ops.Int(int64(p.count))
		w.ops.Uint(uint64(p.ttl+1) & math.MaxInt64) // Forever is 0
	case opDrop:
		writeRef(&w.ops, p.ref)
		w.ops.Int(int64(p.count))
	case opDoom:
		writeSpan(&w.ops, p.span)
		w.ops.Byte(byte(p.reason))
	default:
		writeSpan(&w.ops, p.span)
	}
	*p = op{}
}

func writeRef(w *codec.Writer, r Ref) {
	w.Byte(r.level())
	w.Uint(uint64(r) & (1<<levelShift - 1))
}

func readRef(r *codec.Reader) Ref {
	return Ref(r.Byte())<<levelShift | Ref(r.UpTo(1<<(levelShift-1)))
}

func writeSpan(w *codec.Writer, s Span) {
	writeRef(w, s.Base)
	w.Word(s.Mask)
}

func readSpan(r *codec.Reader) Span { return Span{readRef(r) &^ 63, r.Word()} }

func readReason(r *codec.Reader) Reason { return Reason(r.UpTo(int64(reasonCount - 1))) }

// writeRecord appends the operations so far to the journal, with the messages
// that they put, and returns the record's end, or 0 if there are none.
func (w *Work) writeRecord() journal.Position {
	w.writePending()
	ops := w.ops
	w.ops = ops[:0]
	if len(ops) == 0 || !w.store.running() {
		return 0
	}
	count, size := 0, len(ops)
	for i := range w.items {
		if it := &w.items[i]; it.written {
			it.Deadline = 0 // it differs by queue, so each put has the TTL
			count, size = count+1, size+4+it.Size()
		}
	}
	w.head = append(w.head[:0], RecordKind)
	w.head.Int(int64(count))

	rec := w.store.journal.Load().Begin(len(w.head) + size)
	rec.Write(w.head)
	var header [4 + message.MaxHeaderSize]byte
	for i := 0; count > 0; i++ {
		it := &w.items[i]
		if !it.written {
			continue
		}
		le.PutUint32(header[:], uint32(i))
		rec.Write(header[:4+it.PutHeader(header[4:])])
		if len(it.Notes) > 0 {
			rec.Write(it.Notes)
		}
		rec.Write(it.Address)
		rec.Write(it.Properties)
		rec.Write(it.Body)
		count--
	}
	rec.Write(ops)
	return rec.End()
}

// numbered is a message of a record that is being replayed.
type numbered struct {
	item int
	message.Message
}

// Replay applies a record that a queue wrote. It is for recovery, between
// Restore and Start. What the record says of a queue that no longer exists, or
// that the checkpoint already has, is passed over.
func (s *Store) Replay(record []byte) error {
	r := &codec.Reader{Rest: record[1:]}
	messages := s.replayed[:0]
	for n := r.Count(); n > 0 && len(r.Rest) >= 4; n-- {
		messages = append(messages, numbered{item: int(le.Uint32(r.Rest))})
		size, ok := messages[len(messages)-1].Read(r.Rest[4:])
		if !ok {
			return codec.ErrMalformed
		}
		r.Rest = r.Rest[4+size:]
	}
	s.replayed = messages
	for r.More() {
		kind, q := opKind(r.Byte()), s.lookup(ID(r.Uint()))
		q.mu.Lock()
		q.replay(kind, r, messages)
		q.mu.Unlock()
		s.pager.keepUp()
	}
	if r.Err != nil {
		return fmt.Errorf("queue record: %w", r.Err)
	}
	return nil
}

func (q *Queue) replay(kind opKind, r *codec.Reader, messages []numbered) {
	switch kind {
	case opPut:
		q.replayPut(r, messages)
	case opRemove:
		for b, part := range q.split(readSpan(r)) {
			q.remove(b, part)
		}
		// Moves that were finished leave their deaths behind.
		for len(q.dying) > 0 && !q.holds(q.dying[0].Span) {
			q.dying = q.dying[1:]
		}
	case opDrop:
		first := readRef(r)
		q.removeRange(first, first+Ref(r.UpTo(1<<(levelShift-2))))
	case opDoom:
		q.redoom(readSpan(r), readReason(r))
	case opReturns:
		s := readSpan(r)
		for k := range int(r.UpTo(maxPlanes)) {
			word := r.Word()
			for b, part := range q.split(s) {
				p := b.plane(k, part)
				*p = *p&^part.Mask | word&part.Mask
			}
		}
	case opSeen:
		q.recall(r, 1)
	case opOpen:
		q.opened = true
	default:
		r.Fail()
	}
}

func (q *Queue) replayPut(r *codec.Reader, messages []numbered) {
	ref, item, count := readRef(r), int(r.UpTo(math.MaxInt32)), int(r.UpTo(int64(len(messages))))
	ttl := time.Duration((r.Int() - 1) & math.MaxInt64)
	at := sort.Search(len(messages), func(i int) bool { return messages[i].item >= item })
	if r.Err != nil || at+count > len(messages) {
		r.Fail()
		return
	}
	if q.deleted {
		return
	}
	l := q.level(ref.level())
	for i := range count {
		if m := &messages[at+i].Message; ref+Ref(i) >= l.next {
			m.Deadline = deadline(m.Time, ttl)
			q.put(l, ref+Ref(i), m, 0)
		}
	}
}

func (q *Queue) holds(s Span) bool {
	for range q.split(s) {
		return true
	}
	return false
}

func (q *Queue) removeRange(first, end Ref) {
	for b := range q.between(first, end) {
		if first <= b.first && b.end <= end {
			q.drop(b)
			continue
		}
		for s := range spansOf(max(first, b.first), min(end, b.end)) {
			if s = b.liveIn(s); s.Mask != 0 && b.live > 0 {
				q.remove(b, s)
			}
		}
	}
}

// redoom is doom for recovery, where a message that is taken is dying already.
func (q *Queue) redoom(s Span, reason Reason) {
	for b, part := range q.split(s) {
		if part = b.readyIn(part); part.Mask != 0 {
			q.doom(b, part, reason)
		}
	}
}

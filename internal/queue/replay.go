package queue

import (
	"fmt"
	"math"
	"sort"

	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/codec"
)

// numbered is a message of a record that is being replayed.
type numbered struct {
	item int
	message.Message
}

// Replay applies a record that a queue wrote: in recovery, between Restore and
// Start, and on replicas once it is committed. What it says of a queue that no
// longer exists, or that the queue has already, is passed over.
func (s *Store) Replay(record []byte) error {
	w := s.Work()
	w.Hurried = true
	defer w.Finish()
	return w.Replay(record)
}

// Replay is Store.Replay as part of w.
func (w *Work) Replay(record []byte) error {
	r := &codec.Reader{Rest: record}
	if r.Byte() != RecordKind {
		r.Fail()
	}
	messages := w.replayed[:0]
	for n := r.Count(); n > 0 && len(r.Rest) >= 4; n-- {
		messages = append(messages, numbered{item: int(le.Uint32(r.Take(4)))})
		ReadEntry(r, &messages[len(messages)-1].Message)
	}
	var q *Queue
	for r.More() {
		kind, id := opKind(r.Byte()), ID(r.Uint())
		if q == nil || q.id != id {
			w.endReplay(q)
			q = w.store.target(id)
			w.lock(q)
		}
		w.replay(q, kind, r, messages)
	}
	w.endReplay(q)
	clear(messages)
	if w.replayed = messages; r.Err != nil {
		return fmt.Errorf("queue record: %w", r.Err)
	}
	return nil
}

func (w *Work) endReplay(q *Queue) {
	switch {
	case q == nil:
		return
	case q.replica != nil:
		q.advance(w)
		w.unlock()
	default:
		w.release()
	}
	w.store.pager.keepUp()
}

func (w *Work) replay(q *Queue, kind opKind, r *codec.Reader, messages []numbered) {
	switch {
	case kind == opPut:
		w.replayPut(q, r, messages)
	case kind == opSeen:
		q.recall(r, 1)
	case w.log != nil:
		// The replica that is served did this before it recorded it.
		nobody := &w.store.nobody
		nobody.mu.Lock()
		defer nobody.mu.Unlock()
		nobody.replay(kind, r)
	default:
		q.replay(kind, r)
	}
}

func (q *Queue) replay(kind opKind, r *codec.Reader) {
	switch kind {
	case opRemove:
		s := readSpan(r)
		q.store.audit.removed(s)
		for b, part := range q.split(s) {
			q.remove(b, part)
		}
	case opDrop:
		first := readRef(r)
		end := first + Ref(r.UpTo(1<<(levelShift-2)))
		q.store.audit.dropped(first, end)
		q.removeRange(first, end)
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
	case opReach:
		ref := readRef(r)
		l := q.level(ref.level())
		l.next = max(l.next, ref)
	case opOpen:
		q.opened = true
	default:
		r.Fail()
	}
	// Moves that were finished leave their deaths behind.
	for len(q.dying) > 0 && !q.holds(q.dying[0].Span) {
		q.dying = q.dying[1:]
	}
}

func (w *Work) replayPut(q *Queue, r *codec.Reader, messages []numbered) {
	ref, item, count := readRef(r), int(r.UpTo(math.MaxInt32)), int(r.UpTo(int64(len(messages))))
	how := putting{ttl: readTTL(r), returns: r.Int(), dying: r.Bool(), reason: readReason(r)}
	at := sort.Search(len(messages), func(i int) bool { return messages[i].item >= item })
	if r.Err != nil || at+count > len(messages) {
		r.Fail()
		return
	}
	if s := w.store; count > 0 && !s.running() {
		if s.audit.put(ref, count, messages[at].Time); s.audit == nil || !s.audit.suspecting {
			s.replayed = max(s.replayed, messages[at].Time)
		}
	}
	if q.deleted {
		return
	}
	l := q.level(ref.level())
	for i := range count {
		m := &messages[at+i].Message
		if ref+Ref(i) < l.next {
			continue
		}
		m.Deadline = deadline(m.Time, how.ttl)
		q.putAs(l, ref+Ref(i), m, (count-i)*(m.Size()+slotSize), how)
		if w.log != nil {
			// Its moment has only now come, which is what a TTL of 0 needs.
			w.now, q.fuel = m.Time, q.fuel+2*cost(len(m.Body))
			q.replica.promised--
			q.replica.promisedBytes -= int64(len(m.Body))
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

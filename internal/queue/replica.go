package queue

import (
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Log is where the records of a replica go while it is being served: to a Raft
// group, which has every replica Apply them once they are committed.
type Log interface {
	// Append takes over a record, without blocking. Its result grows with each.
	Append(record []byte) journal.Position
}

// replica is what makes a queue one copy of a replicated one. It is the ordinary
// queue. It is passive, and only applies records, until it is given a Log.
//
// The one that is served puts a message only when the record comes back committed.
// All else it does at once, and records after. If it is deposed in between, it
// merely lacks messages that a client has settled or a limit has dropped, so no
// replica ever has anything to undo. Whoever serves next begins by recording an
// outline of what it holds, and the others let go of the rest.
type replica struct {
	remote Remote // never changes
	term   int    // counts the spells
	spell
}

// spell is a time of being served, or not.
type spell struct {
	log Log // or nil
	// What has been recorded and is yet to be put.
	promised      int
	promisedBytes int64
	promisedIDs   map[idHash]struct{}
}

func (q *Queue) passive() bool { return q.replica != nil && q.replica.log == nil }

// Serve makes a replica the one that clients use. It has applied every record
// that will ever be committed from before.
func (q *Queue) Serve(w *Work, log Log) {
	w.lock(q)
	defer w.unlock()
	if q.deleted {
		return
	}
	q.replica.spell, q.replica.term = spell{log: log}, q.replica.term+1
	w.log, q.openedAt, q.lastUsed = log, 0, w.now
	for _, l := range q.levels {
		if l != nil {
			if l.promised, l.returned = l.next, nil; q.opened {
				l.delivered = l.next
			}
		}
	}
	w.logOutline(q)
	q.advance(w)
}

// Retire makes a replica passive. As after a crash, it has no consumers and its
// unacked messages are ready again.
func (q *Queue) Retire(w *Work) {
	w.lock(q)
	defer w.release()
	if q.replica.log == nil {
		return
	}
	q.replica.spell, q.replica.term = spell{}, q.replica.term+1
	for c := range q.all {
		c.cancelled = true
	}
	dying := q.dying
	q.consumers, q.dying, q.reaping, q.unacked = consumers{}, nil, 0, 0
	for _, b := range q.blocks() {
		for s := range spansOf(b.first, b.end) {
			if b.ready == b.live {
				break
			}
			if s = b.liveIn(s).only(b.marksOf(s).taken); s.Mask != 0 {
				q.restore(b, s)
			}
		}
	}
	for _, d := range dying {
		q.redoom(d.Span, d.reason)
	}
}

// Clear empties a passive replica, when this node leaves its group.
func (q *Queue) Clear(w *Work) {
	w.lock(q)
	defer w.release()
	for _, b := range q.blocks() {
		q.drop(b)
	}
	q.forgetIDs(never)
	q.levels, q.dying, q.opened = nil, nil, false
}

// promise is acceptItem's last step for a replica.
func (q *Queue) promise(l *level, bodySize int, id *idHash) Ref {
	rep := q.replica
	rep.promised, rep.promisedBytes = rep.promised+1, rep.promisedBytes+int64(bodySize)
	if id != nil {
		if rep.promisedIDs == nil {
			rep.promisedIDs = map[idHash]struct{}{}
		}
		rep.promisedIDs[*id] = struct{}{}
	}
	l.promised++
	return l.promised - 1
}

// awaited is how many of the promised messages will be left ready once consumers
// have had their share, and their bytes.
func (q *Queue) awaited() (int, int64) {
	rep := q.replica
	if rep == nil || rep.promised == 0 {
		return 0, 0
	}
	n := max(rep.promised-q.credit(), 0)
	return n, rep.promisedBytes * int64(n) / int64(rep.promised)
}

// Reach returns, for each level, the ref before which the replica lacks nothing.
func (q *Queue) Reach() (next []Ref) {
	q.mu.Lock()
	defer q.mu.Unlock()
	for _, l := range q.levels {
		if l != nil {
			next = append(next, l.next)
		}
	}
	return next
}

// logOutline records which messages the queue holds, and their state.
func (w *Work) logOutline(q *Queue) {
	for n, l := range q.levels {
		if l == nil {
			continue
		}
		from := Ref(n) << levelShift
		for _, b := range l.blocks {
			w.logRange(q, from, b.first)
			from = b.end
			if b.live == b.index(b.end) && len(b.planes) == 0 {
				continue
			}
			for s := range spansOf(b.first, b.end) {
				w.logSpan(opRemove, q, s.only(b.marksOf(s).gone), 0)
				if len(b.planes) > 0 {
					w.logReturns(q, b, b.liveIn(s))
				}
			}
		}
		w.logRange(q, from, l.next)
		w.writePending()
		w.beginOp(opReach, q)
		writeRef(&w.ops, l.next)
	}
	for _, d := range q.dying {
		w.logSpan(opDoom, q, d.Span, d.reason)
	}
	if q.opened {
		w.beginOp(opOpen, q)
	}
}

// CatchUp calls send with records that bring a replica of that Reach level with
// this one. They hold only the messages that it lacks, a block at a time, and
// are valid during the call. The queue runs on meanwhile.
func (q *Queue) CatchUp(w *Work, reach []Ref, send func(record []byte) error) error {
	w.lock(q)
	w.logOutline(q)
	outline := w.encodeRecord()
	ids := q.storedIDs()
	scan := Scan{q: q, live: true}
	for _, l := range q.levels {
		if l != nil && len(l.blocks) > 0 {
			from := l.blocks[0].first
			if i := slices.IndexFunc(reach, func(r Ref) bool { return r.level() == from.level() }); i >= 0 {
				from = max(from, reach[i])
			}
			scan.levels = append(scan.levels, stretch{from, l.next})
		}
	}
	w.release()

	err := scan.each(func(found []Sighting) error {
		w.items = make([]Item, len(found))
		for i := range found {
			m, ttl := &found[i].Message, Forever
			if m.Deadline != 0 {
				ttl = time.Duration(max(m.Deadline-m.Time, 0))
			}
			w.items[i] = Item{Message: *m, written: true}
			w.logPut(q, found[i].Ref, i, putting{ttl: ttl})
		}
		record := w.encodeRecord()
		w.items = nil
		return send(record)
	})
	for _, stored := range ids {
		for chunk := range slices.Chunk(stored, 4096*seenSize) {
			for seen := range slices.Chunk(chunk, seenSize) {
				w.beginOp(opSeen, q)
				w.ops = append(w.ops, seen...)
			}
			if record := w.encodeRecord(); err == nil {
				err = send(record)
			}
		}
	}
	if err == nil && outline != nil {
		err = send(outline)
	}
	return err
}

// promiseSettlements records the settlements of a batch for replicas, without making them.
// A transaction's acks must not take effect unless its messages are committed.
func (w *Work) promiseSettlements(t *Target) {
	for _, s := range t.settlements {
		switch {
		case s.Verdict == Reject && t.Queue.cfg.DeadLetters:
			w.logSpan(opDoom, t.Queue, s.Span, Rejected)
		case s.Verdict == Ack || s.Verdict == Reject:
			w.logSpan(opRemove, t.Queue, s.Span, 0)
		}
	}
}

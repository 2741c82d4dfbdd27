package queue

import (
	"time"

	"github.com/leveret-mq/leveret/internal/message"
)

// accept puts t's messages into the queue, as far as its limits allow.
func (q *Queue) accept(w *Work, batch *Batch, t *Target, admitted bool) {
	if len(t.runs) == 0 {
		return
	}
	admitted = admitted || q.cfg.Overflow == DropHead
	more := t.bytes + t.bytes/8
	if q.cfg.MaxPriority > 0 {
		more /= max(len(q.levels), 1)
	}
	// With priorities, what a waiting consumer gets and what a limit drops depend on
	// what else is there. So that they do not depend on how publishes were batched,
	// those are taken singly, unless they come so fast that they overtake anyway.
	const few = 32
	ranked := q.cfg.MaxPriority > 0 || q.cfg.Quorum
	singly := ranked && len(batch.Items) <= few
	for _, run := range t.runs {
		for i := run.from; i < run.to; i++ {
			if it := &batch.Items[i]; !it.withdrawn && (!it.Spare || batch.Items[i-1].Refused) {
				if ranked && q.ready > 0 && (singly && q.front().level != q.level(q.cfg.levelOf(it)) || q.over(0, 0)) {
					q.advance(w)
				}
				q.acceptItem(w, it, i, admitted || it.Returns > 0, more)
			}
		}
	}
	if q.mayRepeat(batch) {
		for _, l := range q.levels {
			if l != nil {
				l.delivered = l.next
			}
		}
	}
}

func (q *Queue) acceptItem(w *Work, it *Item, i int, admitted bool, more int) {
	stored := q.stores(&it.Message)
	var id *idHash
	if q.cfg.DedupWindow > 0 && len(it.ID) > 0 {
		if id = new(hashID(it.ID)); q.duplicate(*id, stored, w.now) {
			q.counters.Duplicates++
			if stored && q.replica == nil {
				it.Stored, w.original = true, q.store.journalEnd()
			}
			return
		}
	}
	// Whatever came in with this hold can also leave with it.
	q.fuel += 2 * cost(len(it.Body))
	how := putting{ttl: it.TTL, returns: it.Returns}
	if condemned := q.condemned > w.now; condemned || !admitted && !q.admits(w, len(it.Body)) {
		it.Refused, id = true, nil
		q.counters.Refused++
		if condemned || q.cfg.Overflow == RejectPublish || !q.cfg.DeadLetters {
			return
		}
		if how.dying, how.reason = true, MaxLength; it.Answered {
			how.reason = Nacked
		}
		q.counters.Died++
	} else if it.Returns == 0 {
		q.counters.Published++
	}
	if it.Returns == 0 {
		how.ttl = min(how.ttl, q.cfg.MessageTTL)
	}
	it.Time, it.Deadline = w.now, deadline(w.now, how.ttl)

	l := q.level(q.cfg.levelOf(it))
	r := l.next
	if q.replica != nil {
		r = q.promise(l, len(it.Body), id)
	} else {
		q.putAs(l, r, &it.Message, more, how)
		if id != nil {
			q.remember(*id, stored, w.now)
		}
	}
	if stored {
		it.Stored, it.written = true, true
		if w.logPut(q, r, i, how); id != nil {
			w.logSeen(q, *id)
		}
	} else if it.Persistent {
		q.counters.Unsafe++
		q.ailing().UnsafeAt = w.now
	}
}

// putting is how a message enters a queue.
type putting struct {
	ttl     time.Duration
	returns int64
	// A message that is refused and dead-lettered enters dying.
	dying  bool
	reason Reason
}

func (q *Queue) putAs(l *level, r Ref, m *message.Message, more int, how putting) {
	b := q.put(l, r, m, more)
	if how.returns > 0 {
		b.setReturns(r, how.returns)
	}
	if how.dying {
		q.doom(b, r.Span(), how.reason)
	}
}

func deadline(now int64, ttl time.Duration) int64 {
	if ttl == Forever {
		return 0
	}
	return max(now+int64(ttl), 0) // one that overflows is none, since no manifest could hold it
}

// over reports whether the queue would be past a limit with that many more
// ready messages and bytes.
func (q *Queue) over(n int, bytes int64) bool {
	return int64(q.ready+n) > q.cfg.MaxLength || q.readyBytes+bytes > q.cfg.MaxBytes
}

// admits reports whether there is room for a message, once consumers have had
// their chance at those that came before it.
func (q *Queue) admits(w *Work, bodySize int) bool {
	n, bytes := q.awaited()
	if !q.over(n+1, bytes+int64(bodySize)) {
		return true
	}
	q.expire(w, w.now-1)
	q.dispatch(w)
	q.expire(w, w.now)
	return !q.over(n+1, bytes+int64(bodySize))
}

// admitsAll reports whether there is room for all of t's messages, bar duplicates
// and those that would leave at once, to a waiting consumer or by expiring. Even
// those must each fit, as for admits.
func (q *Queue) admitsAll(w *Work, batch *Batch, t *Target) bool {
	if q.condemned > w.now {
		return len(t.runs) == 0
	}
	if q.cfg.Overflow == DropHead || q.deleted {
		return true
	}
	q.expire(w, w.now-1)
	credit, n, bytes := q.credit(), 0, int64(0)
	for _, run := range t.runs {
		for i := run.from; i < run.to; i++ {
			switch it := &batch.Items[i]; {
			case q.dedup != nil && len(it.ID) > 0 && q.duplicate(hashID(it.ID), q.stores(&it.Message), w.now):
			case q.over(1, int64(len(it.Body))):
				return false
			case credit > 0:
				credit--
			case min(it.TTL, q.cfg.MessageTTL) == 0:
			default:
				n, bytes = n+1, bytes+int64(len(it.Body))
			}
		}
	}
	before, beforeBytes := q.awaited()
	return n == 0 || !q.over(before+n, beforeBytes+bytes)
}

// trim drops messages from the head until the queue is within its limits.
func (q *Queue) trim(w *Work) {
	for q.cfg.Overflow == DropHead && q.ready > 0 && q.fuel > 0 && q.over(0, 0) && q.unexpired(w.now) == nil {
		b := q.front()
		// Only a limit in bytes needs to see the message.
		if !b.resident() && q.cfg.MaxBytes != Unlimited {
			return
		}
		q.kill(w, b, b.level.upNext(b.firstReady()).Span(), MaxLength)
		q.fuel--
	}
}

package queue

import (
	"errors"
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/message"
)

// reapPause is how long dead letters that cannot move yet wait to try again.
const reapPause = time.Millisecond

// Reason is why a message died. The values are stored.
type Reason uint8

// The reasons of x-death.
const (
	Rejected Reason = iota
	Expired
	MaxLength
	DeliveryLimit
	// Nacked is MaxLength for a message whose publisher has been told.
	Nacked
	// Retry is no death: the message is to come back later.
	Retry
	reasonCount
)

// String returns the reason as x-death spells it.
func (r Reason) String() string {
	return [reasonCount]string{"rejected", "expired", "maxlen", "delivery_limit", "maxlen", "retry"}[r]
}

// Letter is a message that has died and is yet to be moved on.
type Letter struct {
	message.Message
	Reason Reason
	// Returns is how often it has been requeued, if the queue counts that.
	Returns int64
}

// death is messages that are taken until their dead letters have been put.
type death struct {
	Span
	reason Reason
}

// kill ends the life of live messages in this queue.
//
// Moving a dead letter needs the locks of other queues, so it happens later,
// in reap. Meanwhile the message stays where it is, and the journal says that
// it is dying, so that recovery finishes the move.
func (q *Queue) kill(w *Work, b *block, s Span, reason Reason) {
	if reason != Retry {
		q.counters.Died += uint64(s.Len())
	}
	// Nobody asked for a delivery limit to discard messages, so the broker
	// hears of those even when they have nowhere to go.
	if !q.cfg.DeadLetters && reason != DeliveryLimit && reason != Retry {
		q.settle(w, b, s)
		return
	}
	w.logSpan(opDoom, q, b.loggedIn(s), reason)
	q.doom(b, s, reason)
}

func (q *Queue) doom(b *block, s Span, reason Reason) {
	q.take(b, s)
	// A death is moved whole, so it stays within a block: 64 large messages would not fit in memory.
	if n := len(q.dying); n > q.reaping {
		if last := &q.dying[n-1]; last.reason == reason && last.within(b.first, b.end) == last.Span && last.Extend(s) {
			return
		}
	}
	q.dying = append(q.dying, death{s, reason})
}

// reap moves on some of the queue's dying messages, and returns the fuel spent.
// One Work at a time reaps a queue, so dead letters keep their order.
func (q *Queue) reap(w *Work) int {
	w.lock(q)
	spent := 1
	if q.store.congested() {
		q.wakeBy(w.now + int64(reapPause))
	} else if q.reaping == 0 && !q.passive() {
		for _, d := range q.dying {
			if spent > q.store.reapFuel() || !q.readable(w, d.Span) {
				break
			}
			spent += w.gather(q, d)
			q.reaping++
		}
	}
	w.release()

	if term := w.moves.term; w.moves.source != nil {
		if w.readPlucks(q) {
			for i := range w.letters {
				w.movable(&w.moves, w.letters[i].movableSince())
			}
			q.store.hooks.DeadLetter(w, q, w.letters, &w.moves)
		}
		if w.moves.source != nil { // it was not committed
			w.lock(q)
			if q.term() == term {
				q.reaping = 0
				q.wakeBy(w.now + int64(retryDelay))
			}
			w.release()
		}
	}
	clear(w.moves.Items)
	clear(w.letters)
	w.moves.Reset()
	for i := range w.held {
		w.held[i].release()
	}
	w.letters, w.held = w.letters[:0], w.held[:0]
	return spent
}

func (l *Letter) movableSince() int64 {
	if l.Reason == Expired {
		return max(l.Time, l.Deadline)
	}
	return l.Time
}

// movable notes that b makes a move that has been possible since that time.
// Nobody waits for a move to be synced, so a crash can undo one whose message
// has been delivered from its new queue.
func (w *Work) movable(b *Batch, since int64) { b.overdue = max(b.overdue, w.store.started-since) }

// Moving says that b moves m out of a queue, which an earlier run may have done too.
func (w *Work) Moving(b *Batch, m *message.Message) { w.movable(b, m.Time) }

// mayRepeat reports whether a crash may have undone b's moves after q had delivered them.
func (q *Queue) mayRepeat(b *Batch) bool {
	openAtCrash := q.opened && q.openedAt == 0
	return b.overdue > 0 && (openAtCrash || q.recoveredAt != 0 && q.store.started-b.overdue < q.recoveredAt)
}

// FinishDeaths moves on the messages that have died or expired by now, which
// Delete or Purge would drop with the rest. It may wait for the disk, and no lock may be held.
func (q *Queue) FinishDeaths(w *Work) {
	// A target on another node may be down for any length of time.
	const patience = 5 * time.Second
	s := q.store
	began, goal := s.Now(), uint64(math.MaxUint64)
	for {
		w.lock(q)
		if q.stub != nil || q.passive() {
			w.release()
			return
		}
		var needed *block
		if q.cfg.DeadLetters {
			q.expire(w, began)
			needed = q.unexpired(began)
		}
		if needed == nil {
			goal = min(goal, q.reaped+uint64(len(q.dying)))
		}
		if len(q.dying) > 0 {
			for b := range q.split(q.dying[0].Span) {
				if !b.resident() {
					needed = b
				}
			}
		}
		done, wait := q.deleted || q.reaped >= goal, q.reaping > 0 || s.congested()
		w.unlock()

		var err error
		switch {
		case done:
			return
		case wait && s.Stuck() && s.pool.Spent():
			err = errNoRoom // and deleting a queue is a way to make some
		case wait && s.watchers.reporting.Load() && s.Now()-began > int64(patience):
			err = ErrUnavailable
		case wait:
			time.Sleep(reapPause)
		case needed != nil:
			err = q.load(w, needed)
		}
		if err != nil {
			s.log.Error("dead letters are being dropped with the rest of their queue", "queue", q.owner.String(), "error", err)
			return
		}
		w.Flush()
	}
}

var errNoRoom = errors.New("neither memory nor the disk has room for them")

// congested reports that dead letters must wait, as publishers do, or a backlog
// that dies at once would come into memory faster than it can leave. On a full
// disk they go on as far as memory allows, since that may be what frees space.
func (s *Store) congested() bool {
	j := s.journal.Load()
	return s.Behind() && (!s.Stuck() || s.pool.Spent()) || j.Congested() && !j.Starved() && j.Err() == nil
}

// reapFuel keeps the copies that one reap makes to a small part of the budget.
func (s *Store) reapFuel() int { return int(min(holdFuel, 1+s.allowance/4>>9)) }

// readable reports whether w can get at the messages of s. If not, it sees to
// it that the queue is reaped when they can be had.
func (q *Queue) readable(w *Work, s Span) bool {
	for b := range q.split(s) {
		switch {
		case b.resident():
		case b.due == nil || b.loading && !b.refilling:
			q.fetch(b)
			return false
		case !w.worker:
			q.schedule()
			return false
		}
	}
	return true
}

// gather makes letters of d's messages, and returns the fuel spent.
func (w *Work) gather(q *Queue, d death) (spent int) {
	const pluckCost = 64
	for b, part := range q.split(d.Span) {
		w.held = append(w.held, b.retain())
		for r := range part.refs() {
			w.letters = append(w.letters, Letter{Reason: d.reason, Returns: b.returns(r)})
			if m := &w.letters[len(w.letters)-1].Message; b.resident() {
				b.read(b.index(r), m)
				spent += 1 + len(m.Body)>>9 // the journal copies even a large body
				continue
			}
			b.saved.Retain()
			w.plucks = append(w.plucks, pluck{letter: len(w.letters) - 1, block: b, ref: r, from: b.saved})
			spent += pluckCost + int(b.saved.share(1)>>9)
		}
	}
	w.moves.source, w.moves.term, w.moves.deaths = q, q.term(), append(w.moves.deaths, d.Span)
	return spent + 1
}

// readPlucks fills in the letters that are on disk. If one cannot be had, it
// gives up the reaping, and leaves it to a load to retry or to report damage.
func (w *Work) readPlucks(q *Queue) bool {
	var failed *block
	if len(w.plucks) > 0 {
		readAll(q, w.plucks, w.letters)
	}
	for _, p := range w.plucks {
		if w.held = append(w.held, contents{data: p.entry}); p.entry == nil {
			failed = p.block
		}
	}
	clear(w.plucks)
	if w.plucks = w.plucks[:0]; failed != nil {
		w.lock(q)
		failed.due = nil
		q.fetch(failed)
		w.release()
	}
	return failed == nil
}

package queue

import "github.com/leveret-mq/leveret/internal/message"

// Reason is why a message died. The values are stored.
type Reason uint8

// The reasons of x-death.
const (
	Rejected Reason = iota
	Expired
	MaxLength
	DeliveryLimit
	reasonCount
)

// String returns the reason as x-death spells it.
func (r Reason) String() string {
	return [reasonCount]string{"rejected", "expired", "maxlen", "delivery_limit"}[r]
}

// Letter is a message that has died and is yet to be moved on.
type Letter struct {
	message.Message
	Reason Reason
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
	q.counters.Died += uint64(s.Len())
	// Nobody asked for a delivery limit to discard messages, so the broker
	// hears of those even when they have nowhere to go.
	if !q.cfg.DeadLetters && reason != DeliveryLimit {
		q.settle(w, b, s)
		return
	}
	w.logSpan(opDoom, q, b.loggedIn(s), reason)
	q.doom(b, s, reason)
}

func (q *Queue) doom(b *block, s Span, reason Reason) {
	q.take(b, s)
	if n := len(q.dying); n > q.reaping && q.dying[n-1].reason == reason && q.dying[n-1].Extend(s) {
		return
	}
	q.dying = append(q.dying, death{s, reason})
}

// reap moves on some of the queue's dying messages, and returns the fuel spent.
// One Work at a time reaps a queue, so dead letters keep their order.
func (q *Queue) reap(w *Work) int {
	w.lock(q)
	letters, spent := w.letters[:0], 1
	if q.reaping == 0 {
		for _, d := range q.dying {
			if spent > holdFuel || !q.fetchSpan(d.Span) {
				break
			}
			for b, part := range q.split(d.Span) {
				w.held = append(w.held, b.retain())
				for r := range part.refs() {
					letters = append(letters, Letter{Reason: d.reason})
					m := &letters[len(letters)-1].Message
					b.read(b.index(r), m)
					spent += cost(len(m.Body))
				}
			}
			w.moves.Target(q).Settle(d.Span, nil, reaped)
			q.reaping++
			spent++
		}
	}
	w.release()
	if w.moves.Empty() {
		return spent
	}

	q.store.hooks.DeadLetter(w, q, letters, &w.moves)
	w.moves.Reset()
	for i := range w.held {
		w.held[i].release()
	}
	w.letters, w.held = letters, w.held[:0]
	return spent
}

// fetchSpan reports whether s is resident, and asks for it if not.
func (q *Queue) fetchSpan(s Span) bool {
	resident := true
	for b := range q.split(s) {
		q.fetch(b)
		resident = resident && b.resident()
	}
	return resident
}

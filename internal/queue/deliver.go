package queue

import (
	"cmp"
	"math"

	"github.com/leveret-mq/leveret/internal/message"
)

// Delivery is a message on its way to a client.
type Delivery struct {
	message.Message
	Ref         Ref
	Redelivered bool
	// Returns is how often it has been requeued, if the queue counts that. Until it
	// has been, a quorum queue shows a dead letter's rejections instead, as RabbitMQ's does.
	Returns int64
}

// Feed hands a queue's messages to one sink, for one turn.
type Feed struct {
	// Work is what the turn is part of.
	Work *Work

	q     *Queue
	noAck bool
	turn  int // how many more the sink may have
	taken int
	block *block
	// done is delivered without acknowledgement. It is removed a step late, since
	// the sink is still reading the last of it.
	done     Span
	delivery Delivery
	relayed  []Delivery // in place of a queue
}

// cost is the fuel that moving a message takes.
func cost(bodySize int) int { return 1 + min(bodySize, message.LargeBody)>>9 }

// Next returns the next message, valid until the next call, or nil when the
// turn is over. A message that it returns has been delivered.
func (f *Feed) Next() *Delivery {
	q, d := f.q, &f.delivery
	if q == nil {
		if len(f.relayed) == 0 {
			return nil
		}
		d, f.relayed = &f.relayed[0], f.relayed[1:]
		return d
	}
	if f.turn > 0 && q.fuel > 0 {
		b := f.block
		if b == nil || b.ready == 0 || len(b.level.returned) > 0 {
			f.removeDone()
			if q.ready == 0 {
				return nil
			}
			if b = q.front(); !b.resident() {
				return nil
			}
			f.block = b
		}
		r := b.level.upNext(b.firstReady())
		s := r.Span()
		b.read(b.index(r), &d.Message)
		if d.Deadline != 0 && d.Deadline < f.Work.now {
			return nil // expiry is behind, and others may have to die before it
		}
		b.level.strike(s)
		marks := b.mark(s)
		unseen := marks.unseen&s.Mask != 0
		marks.taken, marks.unseen = marks.taken|s.Mask, marks.unseen&^s.Mask
		q.addReady(b, -1, -int64(len(d.Body)))
		if f.noAck && !f.done.Extend(s) {
			f.removeDone()
			f.done = s
		}
		if d.Ref, d.Returns = r, b.returns(r); len(d.Notes) > 0 && d.Returns == 0 && q.cfg.Quorum {
			d.Returns = d.Rejections()
		}
		if d.Redelivered = r < b.level.delivered && !unseen || d.Returns > 0; d.Redelivered {
			q.counters.Redelivered++
		}
		b.level.delivered = max(b.level.delivered, r+1)
		f.turn--
		f.taken++
		q.fuel -= cost(len(d.Body))
		return d
	}
	return nil
}

// Pressing reports whether a sink that has run out of room must say so now. Otherwise
// it keeps its place in line, and loses it only if it has no room still when its next
// turn comes. As in RabbitMQ, one that has spent its own prefetch on a quorum queue
// loses it at once.
func (f *Feed) Pressing(spent bool) bool {
	return f.q == nil || spent && f.q.cfg.Quorum || f.turn > 0 && f.q.ready > 0
}

// Sent counts bytes that the turn has cost the network.
func (f *Feed) Sent(bytes int) {
	if f.q != nil {
		f.q.counters.BytesOut += uint64(bytes)
	}
}

// Now is the time of the turn, in Unix nanoseconds.
func (f *Feed) Now() int64 { return f.Work.now }

func (f *Feed) removeDone() {
	if f.done.Mask != 0 {
		f.q.settle(f.Work, f.block, f.done)
		f.done = Span{}
	}
}

func (w *Work) beginTurn(q *Queue, noAck bool, turn int) *Feed {
	f := &w.feed
	f.Work, f.q, f.noAck, f.turn, f.taken = w, q, noAck, turn, 0
	return f
}

func (f *Feed) endTurn() {
	f.removeDone()
	if !f.noAck {
		f.q.unacked += f.taken
	}
	f.q, f.block = nil, nil
}

// dispatch deals ready messages to the consumers in line, one each in turn.
func (q *Queue) dispatch(w *Work) {
	for q.first != nil && q.ready > 0 && q.fuel > 0 {
		c, turn := q.first, math.MaxInt
		shares := c.next != nil && c.next.Priority == c.Priority
		if shares {
			turn = 1
		}
		f := w.beginTurn(q, c.NoAck, turn)
		room := c.Sink.Take(f)
		f.endTurn()
		if c.NoAck || c.CountedNoAck {
			q.counters.DeliveredNoAck += uint64(f.taken)
		} else {
			q.counters.DeliveredAck += uint64(f.taken)
		}
		if !c.NoAck {
			c.unacked += f.taken
		}
		if room && f.turn > 0 {
			return // the feed ran dry, not the turn
		}
		q.leaveLine(c)
		c.parked = !room
		q.joinLine(c)
	}
}

// Get delivers the next message, if there is one, by calling take under the
// queue's lock with the number that remain; take returns the bytes that it sent.
// It may wait for the disk. As with any delivery, the client must not see it before
// Open's position is durable.
func (q *Queue) Get(w *Work, noAck bool, take func(d *Delivery, left int) (sent int)) (bool, error) {
	if q.stub != nil {
		return q.stub.remote.Get(q, noAck, take)
	}
	for began := never; ; {
		w.lock(q)
		q.lastUsed, began = w.now, min(began, w.now)
		q.advance(w)
		f := w.beginTurn(q, noAck, 1)
		var d *Delivery
		cold := q.unexpired(began)
		if cold == nil || q.passive() {
			d, cold = f.Next(), nil
		}
		switch {
		case cold != nil:
		case d != nil:
			f.Sent(take(d, q.ready))
			if noAck {
				q.counters.GotNoAck++
			} else {
				q.counters.GotAck++
			}
		case q.ready > 0 && !q.passive():
			cold = cmp.Or(q.unexpired(w.now), q.front())
		default:
			q.counters.GotEmpty++
		}
		f.endTurn()
		w.unlock()
		if cold == nil {
			return d != nil, nil
		}
		if err := q.load(w, cold); err != nil {
			return false, err
		}
	}
}

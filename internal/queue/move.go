package queue

import (
	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Move is a ready message that is to leave its queue as some items of a batch.
type Move struct {
	Ref Ref
	// Since is when it was put there.
	Since int64
	// The items from From up to To have been put to Targets, each of which gets one.
	From, To int
	Targets  []*Target

	// Moved is set by CommitMoves. If it is not, and Full is nil, the message
	// was no longer ready.
	Moved bool
	Full  *Queue
}

// CommitMoves is Commit for a batch that holds nothing but moves out of source, among
// queues that are all here.
// Each move is made whole or not at all. It is not made if a target has no room,
// whatever that queue's overflow mode, since making room would lose a message;
// nor is any later move to that target, so that those that stay keep their order.
func (w *Work) CommitMoves(b *Batch, source *Queue, moves []Move) journal.Position {
	from := b.Target(source)
	targets, _ := w.lockTargets(b)
	var leaving Span
	for i := range moves {
		m := &moves[i]
		if m.decide(b, source) {
			w.movable(b, m.Since)
			if s := m.Ref.Span(); !leaving.Extend(s) {
				from.Settle(leaving, nil, Moved)
				leaving = s
			}
			continue
		}
		for j := m.From; j < m.To; j++ {
			b.Withdraw(j)
		}
	}
	from.Settle(leaving, nil, Moved)
	return w.apply(b, targets, true)
}

func (m *Move) decide(b *Batch, source *Queue) bool {
	ready := false
	for block, s := range source.split(m.Ref.Span()) {
		ready = block.readyIn(s).Mask != 0
	}
	if !ready {
		return false
	}
	size := int64(len(b.Items[m.From].Body))
	for _, t := range m.Targets {
		q := t.Queue
		if t.full = t.full || q.deleted || q != source && q.over(t.promised+1, t.promisedBytes+size); t.full {
			m.Full = q
			return false
		}
	}
	for _, t := range m.Targets {
		t.promised, t.promisedBytes = t.promised+1, t.promisedBytes+size
	}
	m.Moved = true
	return true
}

// Shed removes ready messages from the head until they weigh that much less, and
// returns how many went.
func (q *Queue) Shed(w *Work, weight int64) (n int) {
	if q.stub != nil {
		request := codec.Writer{askShed}
		request.Int(weight)
		n, _ = q.askForCount(request) // the next check of the bound tries again
		return n
	}
	w.lock(q)
	defer w.unlock()
	for goal := q.weight() - weight; q.ready > 0 && q.weight() > goal; n++ {
		b := q.front()
		if b.ready == b.live && q.weight()-b.bytes-b.heads >= goal {
			n += b.live - 1
			w.logDrop(q, b)
			q.drop(b)
			continue
		}
		q.settle(w, b, b.firstReady().Span())
	}
	return n
}

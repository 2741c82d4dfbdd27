package queue

import "math/bits"

// A quorum queue delivers requeued messages in the order in which they came back, as
// RabbitMQ's does. They stay in their places like any others, and a level merely keeps a
// list of them, which delivery follows until it is spent.
//
// The list is in the memory of the replica that is served, and nowhere else. Losing it
// leaves the order of publishing.

// maxReturned bounds a level's list, in runs of neighbouring messages.
const maxReturned = 4096

// giveBack is restore for messages that a client has had.
func (q *Queue) giveBack(b *block, s Span) {
	// A single active consumer is there to see messages in order.
	if l := b.level; q.cfg.Quorum && !q.cfg.SingleActive {
		if l.ready == 0 || l.unlisted && q.head(l).firstReady() >= l.delivered {
			l.returned, l.unlisted = nil, false
		}
		switch n := len(l.returned); {
		case l.unlisted, n > 0 && l.returned[n-1].Extend(s):
		case n < maxReturned:
			l.returned = append(l.returned, s)
		default:
			l.unlist()
		}
	}
	q.restore(b, s)
}

// unlist is for when a message comes back that the list cannot take. So that none
// overtakes it, all go by their places until no requeued message is left.
func (l *level) unlist() { l.returned, l.unlisted = nil, true }

// firstReturned drops from the start of the list whatever is no longer ready. It returns
// the block of the message that is then first, or nil.
func (q *Queue) firstReturned(l *level) *block {
	for ; len(l.returned) > 0; l.returned = l.returned[1:] {
		first := &l.returned[0]
		for b, part := range q.split(*first) {
			if ready := b.readyIn(part).Mask; ready != 0 {
				first.Mask &^= ready&-ready - 1
				return b
			}
		}
	}
	l.returned = nil
	return nil
}

// upNext returns the next message to deliver: the first on the list, which front has
// just pruned, or with no list the first that is ready.
func (l *level) upNext(firstReady Ref) Ref {
	if len(l.returned) > 0 {
		return l.returned[0].Base + Ref(bits.TrailingZeros64(l.returned[0].Mask))
	}
	return firstReady
}

// strike takes the message that upNext returned off the list, so that it can come back
// at the end. The run stays even if it is now empty, which sends delivery back to front.
func (l *level) strike(s Span) {
	if len(l.returned) > 0 {
		l.returned[0].Mask &^= s.Mask
	}
}

package amqp

import (
	"math"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

// settled is deliveries that have left the ledger: those of the run that are open.
type settled struct {
	run
	verdict queue.Verdict
	frames  int  // that the client sent for it
	freed   bool // its credit has been given back
}

func (s *settled) messages() queue.Span { return queue.Span{Base: s.span.Base, Mask: s.open} }

func (s settled) requeued() bool { return s.verdict.Requeues() }

// ackRange is single acks for consecutive tags, which are looked up together.
type ackRange struct {
	ch     *channel
	lo, hi uint64
}

func unknownTag(tag uint64) *wire.Error {
	return wire.Errorf(wire.PreconditionFailed, "unknown delivery tag %d", tag)
}

// ackSize is the size of a basic.ack frame, and of a nack or a reject.
const ackSize = 21

// lastTag is larger than any tag, with room to add one.
const lastTag = math.MaxInt64

func (ch *channel) handleAck(payload []byte) error {
	tag, multiple, err := wire.ParseAck(payload)
	if err != nil {
		return err
	}
	acks := &ch.conn.turn.acks
	if !multiple && acks.ch == ch && tag == acks.hi+1 {
		acks.hi = tag
		return nil
	}
	ch.conn.resolveAcks()
	switch {
	case ch.expects == expectCloseOk:
		return nil
	case multiple || tag > lastTag/2:
		return ch.settle(tag, multiple, queue.Ack)
	}
	*acks = ackRange{ch, tag, tag}
	return nil
}

// resolveAcks settles the acks that have been put by.
func (c *conn) resolveAcks() {
	if c.turn.acks.ch != nil {
		c.resolve(c.turn.acks)
	}
}

func (c *conn) resolve(acks ackRange) {
	c.turn.acks = ackRange{}
	ch := acks.ch
	c.mu.Lock()
	unknown := ch.ledger.firstUnknown(acks.lo, acks.hi)
	if unknown > acks.lo {
		ch.take(acks.lo, unknown-1, queue.Ack, true)
	}
	c.mu.Unlock()
	if unknown <= acks.hi {
		ch.fail(unknownTag(unknown), wire.IDBasicAck)
	}
}

func (ch *channel) settle(tag uint64, multiple bool, verdict queue.Verdict) error {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	switch {
	case multiple && tag == 0:
		ch.take(0, lastTag, verdict, false)
	case tag > lastTag || ch.ledger.firstUnknown(tag, tag) == tag:
		return unknownTag(tag)
	case multiple:
		ch.take(0, tag, verdict, false)
	default:
		ch.take(tag, tag, verdict, true)
	}
	return nil
}

// take moves deliveries from the ledger to whatever will commit them. The client
// sent a frame for each, or one for all. The caller holds mu.
func (ch *channel) take(lo, hi uint64, verdict queue.Verdict, each bool) {
	list := &ch.conn.turn.settled
	if ch.tx != nil {
		list = &ch.tx.settled
	}
	first := len(*list)
	if *list = ch.ledger.take(lo, hi, verdict, *list); ch.tx != nil {
		ch.pledged = len(*list)
	}
	for i := first; i < len(*list); i++ {
		if s := &(*list)[i]; each {
			s.frames = s.messages().Len()
		} else if i == first {
			s.frames = 1
		}
	}
}

// requeueAll gives back every unacked message at once, transaction or no.
func (ch *channel) requeueAll(verdict queue.Verdict) {
	c := ch.conn
	c.mu.Lock()
	c.turn.settled = ch.ledger.take(0, lastTag, verdict, c.turn.settled)
	c.mu.Unlock()
	c.commit()
}

func (ch *channel) recover(requeue, noWait bool) error {
	if !requeue {
		return wire.Errorf(wire.NotImplemented, "requeue=false")
	}
	ch.replyUnless(noWait, 0, &wire.BasicRecoverOk{})
	ch.requeueAll(queue.Return)
	return nil
}

// settlements is what one commit settles.
type settlements []settled

func (list *settlements) addTo(batch *queue.Batch) {
	for i := range *list {
		s := &(*list)[i]
		batch.Settler = list
		t := batch.Target(s.to.Queue.Queue)
		t.Settle(s.messages(), s.to.asConsumer(), s.verdict)
		t.Traffic += s.frames * ackSize
	}
}

// Settling implements queue.Settler. A consumer that lacked only its own credit goes
// straight back in line, unless others of its connection are waiting for their turn.
func (list *settlements) Settling() {
	if len(*list) == 0 {
		return
	}
	c := (*list)[0].to.ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	for i := range *list {
		s := &(*list)[i]
		k := s.to
		if k.Queue.IsStub() {
			continue
		}
		if s.free(); k.full && k.own() > 0 && k.ch.parked.len() == 0 && c.runnable.len() == 0 {
			k.full = false
			k.Queue.Rejoin(&k.Consumer)
		}
	}
}

// freeCredit lets consumers have as many more as have been settled. If any is being
// requeued, it must come after the queues have been told, or a newer message
// could overtake. The caller holds mu.
func (list *settlements) freeCredit() {
	for i := range *list {
		s := &(*list)[i]
		s.free()
		s.to.unpark()
		if s.to.ch.counted > 0 {
			s.to.ch.countLedger()
		}
		s.to.ch.reopen()
	}
}

func (s *settled) free() {
	if s.freed {
		return
	}
	k, n := s.to, s.messages().Len()
	if s.freed = true; k.asConsumer() != nil {
		k.unacked -= n
		k.ch.unacked -= n
	}
	if s.verdict == queue.Ack {
		k.ch.tally.acked += uint64(n)
	}
}

// watchOverdue has the ledger checked for overdue deliveries after the given
// time. The caller holds mu.
func (ch *channel) watchOverdue(now int64, after time.Duration) {
	if due := now + int64(after); ch.overdue == nil || due < ch.overdueAt {
		if ch.overdue != nil {
			ch.overdue.Stop()
		}
		ch.overdue, ch.overdueAt = time.AfterFunc(after, ch.checkOverdue), due
	}
}

func (ch *channel) checkOverdue() {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	ch.overdue = nil
	var first *run
	for i := range ch.ledger.runs {
		if r := &ch.ledger.runs[i]; r.open != 0 && r.to.Timeout > 0 && (first == nil || r.deadline() < first.deadline()) {
			first = r
		}
	}
	if first == nil {
		return
	}
	if now := c.broker.Now(); first.deadline() > now {
		ch.watchOverdue(now, time.Duration(first.deadline()-now))
		return
	}
	failure := wire.Errorf(wire.PreconditionFailed, "delivery acknowledgement on channel %d timed out. Timeout value used: %d ms (x-consumer-timeout)",
		ch.id, first.to.Timeout.Milliseconds())
	c.post(func() { ch.fail(failure, 0) })
}

func (r *run) deadline() int64 { return r.at + int64(r.to.Timeout) }

package amqp

import (
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// deferred is a channel's output that waits for the journal, or behind
// something that does. It is either frames or a confirm.
//
// This is the one ordered path for replies, returns and confirms, and it is how
// the reader never waits for a sync. Deliveries take it only while a reply is on
// it, so that none overtakes its consume-ok or a get-ok with an earlier tag.
type deferred struct {
	at       journal.Position
	frames   *outbox
	confirms uint64 // every publish up to this one that has had no answer yet
	nack     bool
	// If publishes have gone to other nodes, each is answered as later says. The
	// receipts are those of the last ones up to confirms.
	later    *queue.Outcome
	receipts []broker.Receipt
}

// ErrStorage closes connections when the broker's storage has failed.
var ErrStorage = wire.Errorf(wire.InternalError, "the broker cannot write to its disk, and is stopping")

func (ch *channel) mustDefer(at journal.Position) bool {
	return ch.deferred.len() > 0 || at > ch.conn.broker.Journal().Durable()
}

// outboxFor returns where to put frames that must not leave before at is
// durable. If they lead, deliveries stay behind them. The caller holds mu.
func (ch *channel) outboxFor(w *queue.Work, at journal.Position, lead bool) *outbox {
	if !ch.mustDefer(at) {
		ch.conn.wake(w)
		return &ch.conn.out
	}
	waiting := ch.deferred.all()
	if n := len(waiting); n == 0 || waiting[n-1].frames == nil || waiting[n-1].at < at {
		ch.enqueue(deferred{at: at, frames: new(outbox)})
		waiting = ch.deferred.all()
	}
	o := waiting[len(waiting)-1].frames
	if lead {
		ch.behind = o
	}
	return o
}

// reply sends a method once at is durable, from the reader.
func (ch *channel) reply(at journal.Position, m wire.Method) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	c.writeMethod(ch.outboxFor(c.turn.work, at, true), ch.id, m)
}

// replyUnless is reply for a method that has a no-wait flag.
func (ch *channel) replyUnless(noWait bool, at journal.Position, m wire.Method) {
	if !noWait {
		ch.reply(at, m)
	}
}

// paceRequests stops the reader while the client's requests run far ahead of the
// journal. Their records, and the replies that wait for those, are all in memory.
func (ch *channel) paceRequests() error {
	const mostDeferred, mostBytes = 256, 16 << 20
	c, j := ch.conn, ch.conn.broker.Journal()
	c.mu.Lock()
	waiting := ch.deferred.len() + len(c.awaiting)
	c.mu.Unlock()
	// On a full disk, the request may be the delete that makes room.
	if durable := j.Durable(); waiting < mostDeferred && j.End()-durable < mostBytes || j.Starved() {
		return nil
	}
	defer c.pause()()
	if !c.broker.AwaitJournal(c.aborted) {
		return c.abortCause()
	}
	return nil
}

// deferConfirm answers publishes once d.at is durable. The caller holds mu.
func (ch *channel) deferConfirm(d deferred) {
	if d.later != nil {
		ch.enqueue(d)
		d.later.Notify(outcomeWaiter{ch.conn})
		return
	}
	if !ch.mustDefer(d.at) {
		ch.writeConfirm(d.confirms, d.nack)
		return
	}
	if waiting := ch.deferred.all(); len(waiting) > 0 {
		if last := &waiting[len(waiting)-1]; last.frames == nil && last.later == nil && last.nack == d.nack && last.at >= d.at {
			last.confirms = d.confirms
			return
		}
	}
	ch.enqueue(d)
}

func (ch *channel) enqueue(d deferred) {
	c := ch.conn
	if ch.deferred.len() == 0 {
		c.awaiting = append(c.awaiting, ch)
	}
	ch.deferred.push(d)
	if d.later == nil || d.at > c.broker.Journal().Durable() {
		c.notifyAt(d.at)
	}
}

func (c *conn) notifyAt(at journal.Position) {
	if !c.notified {
		c.notified = true
		c.broker.Journal().Notify(at, c)
	}
}

func (ch *channel) writeConfirm(upTo uint64, nack bool) {
	c, multiple := ch.conn, upTo > ch.confirmed+1
	if !nack {
		c.broker.CountConfirms(upTo - ch.confirmed)
	}
	ch.confirmed = upTo
	if nack {
		c.writeMethod(&c.out, ch.id, &wire.BasicNack{DeliveryTag: upTo, Multiple: multiple})
		return
	}
	c.out.reserve(c.pool, ackSize)
	c.out.buf = wire.AppendAck(c.out.buf, ch.id, upTo, multiple)
	c.replies += ackSize
}

// Synced implements journal.Waiter.
func (c *conn) Synced(alone bool) {
	c.mu.Lock()
	c.notified = false
	c.releaseDurable()
	c.mu.Unlock()
	c.Flush(alone)
}

// outcomeWaiter is the connection as it waits for other nodes.
type outcomeWaiter struct{ *conn }

func (w outcomeWaiter) Synced(alone bool) {
	w.mu.Lock()
	w.releaseDurable()
	w.mu.Unlock()
	w.Flush(alone)
}

// releaseDurable moves what need wait no longer to the outbox. If the journal
// has failed, that is everything: publishes are nacked, and no reply is sent.
// The caller holds mu.
func (c *conn) releaseDurable() {
	j := c.broker.Journal()
	failed := j.Err() != nil // read first: once it has failed, Durable is final
	durable := j.Durable()
	var next journal.Position
	still := c.awaiting[:0]
	for _, ch := range c.awaiting {
		ch.release(durable, failed)
		if ch.deferred.len() > 0 {
			still = append(still, ch)
			if at := ch.deferred.all()[0].at; at > durable && (next == 0 || at < next) {
				next = at
			}
		}
	}
	if failed && len(c.awaiting) > 0 {
		c.abortLocked(ErrStorage)
	}
	clear(c.awaiting[len(still):])
	if c.awaiting = still; next > 0 {
		c.notifyAt(next)
	}
}

func (ch *channel) release(durable journal.Position, failed bool) {
	ready := func() bool {
		return ch.deferred.len() > 0 && (failed || ch.deferred.all()[0].at <= durable && ch.deferred.all()[0].later.Ready())
	}
	lost := false
	for ready() {
		d := ch.deferred.pop()
		lost = lost || d.at > durable || !d.later.Ready()
		switch {
		case d.later != nil && !lost && !d.nack:
			ch.confirmEach(&d)
		case d.frames == nil:
			// One ack can answer for the next as well.
			if next := ch.deferred.all(); !failed && !d.nack && ready() && next[0].frames == nil && next[0].later == nil && !next[0].nack {
				continue
			}
			ch.writeConfirm(d.confirms, d.nack || lost)
		case lost:
			d.frames.reset()
		default:
			ch.conn.out.absorb(ch.conn.pool, d.frames)
		}
		if d.frames != nil && d.frames == ch.behind {
			ch.behind = nil
			ch.reopen()
		}
	}
}

func (ch *channel) confirmEach(d *deferred) {
	first := d.confirms - uint64(len(d.receipts)) + 1
	for i, r := range d.receipts {
		if nack := r.RefusedLater(d.later); i+1 == len(d.receipts) || nack != d.receipts[i+1].RefusedLater(d.later) {
			ch.writeConfirm(first+uint64(i), nack)
		}
	}
}

package amqp

import (
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// turn is what a reader gathers from one read, to commit as one batch. It is
// borrowed for that long, so an idle connection holds none of it.
type turn struct {
	work      *queue.Work
	publisher *broker.Publisher // nil before the connection is open
	admitted  bool              // the gate has let this batch's publishes in
	receipts  []receipt
	settled   settlements
	acks      ackRange
	borrowers []*channel // those whose incoming message may point into the input
}

// receipt is a publish that awaits its confirm.
type receipt struct {
	ch *channel
	broker.Receipt
}

var turns = sync.Pool{New: func() any { return new(turn) }}

func (c *conn) beginTurn() {
	t := turns.Get().(*turn)
	t.work = c.broker.Work()
	if c.session != nil {
		t.publisher = c.session.Publisher()
	}
	c.turn = t
}

func (c *conn) endTurn() {
	t := c.turn
	if t.publisher != nil {
		c.commit()
		t.publisher.Release()
	}
	if len(t.borrowers) > 0 {
		c.mu.Lock()
		for _, ch := range t.borrowers {
			ch.stopBorrowing()
			ch.countPublishes()
		}
		c.mu.Unlock()
	}
	clear(t.borrowers)
	t.work.Finish()
	t.work, t.publisher, t.borrowers = nil, nil, t.borrowers[:0]
	c.turn = nil
	turns.Put(t)
}

// commit hands the turn's publishes and settlements to the queues. Anything
// whose outcome could depend on them calls it first.
func (c *conn) commit() {
	t := c.turn
	c.resolveAcks()
	t.admitted = false
	batch := &t.publisher.Batch
	if batch.Empty() && len(t.receipts) == 0 && len(t.settled) == 0 {
		t.publisher.Reset()
		return
	}
	t.settled.addTo(batch)
	// The client acked before it published, so those consumers are in line for it.
	if len(batch.Items) > 0 && len(t.settled) > 0 && !slices.ContainsFunc(t.settled, settled.requeued) {
		c.conclude(0, false)
	}
	at, _ := t.publisher.Commit(t.work) // only a transaction can fail
	t.work.Reap()
	if later := batch.Later; later != nil && later.Crowded() != nil {
		c.crowded = later.Crowded()
	}
	if len(t.receipts) > 0 || len(t.settled) > 0 {
		c.conclude(at, true)
	}
	t.publisher.Reset()
}

// conclude gives consumers the credit of what the turn has settled and, once it
// is committed, queues its confirms.
func (c *conn) conclude(at journal.Position, committed bool) {
	t := c.turn
	c.mu.Lock()
	if committed {
		c.confirm(at)
		t.receipts = t.receipts[:0]
	}
	t.settled.freeCredit()
	c.mu.Unlock()
	if len(t.settled) > 0 {
		clear(t.settled)
		t.settled = t.settled[:0]
		c.resume(t.work)
	}
}

// confirm queues the answers to the turn's receipts. A run of publishes with one
// answer gets one frame. The caller holds mu.
func (c *conn) confirm(at journal.Position) {
	t := c.turn
	for i := 0; i < len(t.receipts); {
		first, ch := i, t.receipts[i].ch
		stored, refused := t.publisher.Outcome(t.receipts[i].Receipt)
		for i, ch.published = i+1, ch.published+1; i < len(t.receipts) && t.receipts[i].ch == ch; i, ch.published = i+1, ch.published+1 {
			alsoStored, alsoRefused := t.publisher.Outcome(t.receipts[i].Receipt)
			if alsoRefused != refused {
				break
			}
			stored = stored || alsoStored
		}
		d := deferred{confirms: ch.published, nack: refused}
		if stored {
			d.at = at
		}
		if d.later = t.publisher.Batch.Later; d.later != nil {
			d.receipts = make([]broker.Receipt, i-first)
			for j := range d.receipts {
				d.receipts[j] = t.receipts[first+j].Receipt
			}
		}
		ch.deferConfirm(d)
	}
	if len(t.receipts) > 0 && c.out.size() > 0 {
		c.wake(t.work)
	}
}

// admit holds a publisher back while the broker cannot take that many more bytes.
func (c *conn) admit(bytes int) (err error) {
	c.excused = false
	switch {
	case c.crowded == nil && c.broker.Admits():
	case c.crowded == nil && c.broker.AdmitsLittle(&c.leeway, bytes):
		c.excused = true
	default:
		err = c.awaitAdmission()
	}
	c.turn.admitted = err == nil
	return err
}

// awaitAdmission waits for the cluster and for the gate. What came before, acks
// above all, has been committed and sent on by then.
func (c *conn) awaitAdmission() error {
	defer c.pause()()
	defer c.blocked.Store(false)
	defer c.broker.Park(c.in.buf.Size())()
	if c.crowded != nil {
		select {
		case <-c.crowded:
		case <-c.aborted:
		}
		c.crowded = nil
	}
	told := false
	admitted := c.broker.AwaitAdmission(c.aborted, func(reason string) {
		c.blocked.Store(true)
		if told = c.client.blockedNotices; told {
			c.sendNow(&wire.ConnectionBlocked{Reason: reason})
		}
	})
	if !admitted {
		return c.abortCause()
	}
	if told {
		c.sendNow(&wire.ConnectionUnblocked{})
	}
	return nil
}

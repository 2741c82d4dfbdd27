package amqp

import (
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
	settled   []settled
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
	for _, ch := range t.borrowers {
		ch.stopBorrowing()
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
	addSettlements(batch, t.settled)
	at, _ := t.publisher.Commit(t.work) // only a transaction can fail
	t.work.Reap()
	if len(t.receipts) == 0 && len(t.settled) == 0 {
		t.publisher.Reset()
		return
	}

	c.mu.Lock()
	c.confirm(at)
	c.freeCredit(t.settled)
	c.mu.Unlock()
	clear(t.settled)
	t.receipts, t.settled = t.receipts[:0], t.settled[:0]
	t.publisher.Reset()
	c.resume(t.work)
}

// confirm queues the answers to the turn's receipts. A run of publishes with one
// answer gets one frame. The caller holds mu.
func (c *conn) confirm(at journal.Position) {
	t := c.turn
	for i := 0; i < len(t.receipts); {
		ch := t.receipts[i].ch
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
		ch.deferConfirm(d)
	}
	if len(t.receipts) > 0 && c.out.size() > 0 {
		c.wake(t.work)
	}
}

// admit holds a publisher back while the broker can take no more. What came
// before, acks above all, has been committed and sent on by then.
func (c *conn) admit() error {
	if !c.broker.Admits() {
		c.commit()
		c.turn.work.Flush()
		c.paused.Store(true)
		defer c.paused.Store(false)
		told := false
		admitted := c.broker.AwaitAdmission(c.aborted, func(reason string) {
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
	}
	c.turn.admitted = true
	return nil
}

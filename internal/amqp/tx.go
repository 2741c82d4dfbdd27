package amqp

import (
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/wire"
)

// transaction is what a transactional channel has done since its last commit.
type transaction struct {
	publisher *broker.Publisher // nil until it is needed
	returns   []broker.Publication
	settled   settlements
}

func (tx *transaction) begin(s *broker.Session) *broker.Publisher {
	if tx.publisher == nil {
		tx.publisher = s.Transaction()
	}
	return tx.publisher
}

func (tx *transaction) reset() {
	if tx.publisher != nil {
		tx.publisher.Release()
	}
	*tx = transaction{}
}

func (ch *channel) handleTx(id wire.MethodID) error {
	switch {
	case id == wire.IDTxSelect && ch.confirming:
		return wire.Errorf(wire.PreconditionFailed, "cannot switch from confirm to tx mode")
	case id == wire.IDTxSelect:
		if ch.tx == nil {
			ch.conn.mu.Lock()
			ch.tx = new(transaction)
			ch.conn.mu.Unlock()
		}
		ch.reply(0, &wire.TxSelectOk{})
	case ch.tx == nil:
		return wire.Errorf(wire.PreconditionFailed, "channel is not transactional")
	case id == wire.IDTxRollback:
		ch.rollback()
		ch.reply(0, &wire.TxRollbackOk{})
	default:
		return ch.commitTx()
	}
	return nil
}

func (ch *channel) commitTx() error {
	c, tx, w := ch.conn, ch.tx, ch.conn.turn.work
	publisher := tx.begin(c.session)
	tx.settled.addTo(&publisher.Batch)
	at, err := publisher.Commit(w)
	if err != nil {
		return err
	}
	w.Reap()
	for i := range tx.returns {
		ch.sendReturn(&tx.returns[i])
	}
	ch.reply(at, &wire.TxCommitOk{})
	c.mu.Lock()
	ch.pledged = 0
	tx.settled.freeCredit()
	ch.countPublishes()
	ch.tally.uncommitted = 0
	c.mu.Unlock()
	tx.reset()
	c.resume(w)
	return nil
}

// rollback forgets the publishes, and makes what was settled unacked again.
func (ch *channel) rollback() {
	ch.conn.mu.Lock()
	for _, s := range ch.tx.settled {
		ch.ledger.restore(s.run)
	}
	ch.pledged = 0
	ch.countPublishes()
	ch.tally.uncommitted = 0
	ch.conn.mu.Unlock()
	ch.tx.reset()
}

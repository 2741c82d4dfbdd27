package amqp

import (
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/wire"
)

// About what each thing takes of memory, beyond the buffers that it borrows.
const (
	connectionCost = 16 << 10
	tunnelCost     = 48 << 10
	channelCost    = 1 << 10
	consumerCost   = 512
	replyQueueCost = 2 << 10
	// runCost is for an entry of a ledger, with the copies that settling it makes.
	runCost = 128

	// modest is what a connection may take of the last quarter of the quota.
	modest = 128 << 10

	// maxLedger bounds a channel that has no prefetch limit. It takes at least
	// this many unacked messages to reach it, and mostly 64 times as many.
	maxLedger = 1 << 20
	// smallLedger is what any channel may have, and the unit in which they are counted.
	smallLedger = 1 << 10
)

// quota bounds what clients can make the node remember of them, by shares of its
// memory limit: an eighth for connections, channels and consumers, and a sixteenth
// for unacked messages. Part of each is kept for those that ask for little, so a
// program that leaks is refused while others go on.
type quota struct {
	limit, ledgerLimit         int64
	used, ledgers, connections atomic.Int64
}

// charge takes n bytes of the quota for one more of what is named.
func (c *conn) charge(what string, n int) error {
	q := &c.server.quota
	limit := q.limit
	if c.charged.Add(int64(n)) > modest {
		limit = limit / 4 * 3
	}
	if q.used.Add(int64(n)) <= limit {
		return nil
	}
	c.refund(n)
	return wire.Errorf(wire.NotAllowed,
		"no room for another %s: connections, channels and consumers have reached their limit of %d bytes, a share of the memory-limit", what, limit)
}

func (c *conn) refund(n int) {
	c.charged.Add(-int64(n))
	c.server.quota.used.Add(-int64(n))
}

// enroll counts a connection that is about to open, until its socket is closed.
func (c *conn) enroll() error {
	s := c.server
	c.enrolled = true
	if s.quota.connections.Add(1) > int64(s.MaxConnections) && s.MaxConnections > 0 {
		return wire.Errorf(wire.NotAllowed,
			"no room for another connection: the node has %d, all that its limit on open files (ulimit -n) allows", s.MaxConnections)
	}
	cost := connectionCost + len(c.client.properties)
	if c.tunnel != nil {
		cost += tunnelCost
	}
	return c.charge("connection", cost)
}

// unenroll gives back all that the connection has of the quota.
func (c *conn) unenroll() {
	if c.enrolled {
		c.enrolled = false
		c.server.quota.connections.Add(-1)
		c.refund(int(c.charged.Load()))
	}
}

// forget takes a consumer off its channel. The caller holds mu.
func (k *consumer) forget() {
	k.cancelled = true
	delete(k.ch.consumers, k.tag)
	k.ch.conn.refund(k.cost)
	k.cost = 0
}

// ledgerFull reports that the channel may be given no more messages until it has
// settled some. The caller holds mu.
func (ch *channel) ledgerFull() bool {
	return ch.ledgerSize() >= smallLedger && ch.countLedger()
}

func (ch *channel) ledgerSize() int { return len(ch.ledger.runs) - ch.ledger.spent + ch.pledged }

// countLedger brings the quota up to date, and reports whether a bound is reached.
func (ch *channel) countLedger() (full bool) {
	q, size := &ch.conn.server.quota, ch.ledgerSize()/smallLedger*smallLedger
	if size != ch.counted {
		q.ledgers.Add(int64(size-ch.counted) * runCost)
		ch.counted = size
	}
	return size >= maxLedger || size > 0 && q.ledgers.Load() >= q.ledgerLimit
}

// checkLedger refuses a basic.get, which unlike a consumer cannot be left to wait.
func (ch *channel) checkLedger() error {
	ch.conn.mu.Lock()
	defer ch.conn.mu.Unlock()
	if !ch.ledgerFull() {
		return nil
	}
	whose := "that the memory-limit leaves it"
	if ch.counted >= maxLedger {
		whose = "that any channel may have"
	}
	return wire.Errorf(wire.PreconditionFailed, "the channel has reached the limit of %d separate runs of unacked messages %s", ch.counted, whose)
}

package amqp

import (
	"cmp"
	"errors"
	"maps"
	"slices"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

// expectation is the frame that a channel waits for.
type expectation uint8

const (
	expectMethod expectation = iota
	expectHeader
	expectBody
	expectCloseOk // the server has closed it, and ignores everything else
)

// channel is one AMQP channel.
type channel struct {
	conn *conn
	id   uint16

	// Owned by the reader.
	expects      expectation
	incoming     incoming
	borrowing    bool
	confirming   bool // set under mu, like tx
	tx           *transaction
	publisher    bool // it has published
	uncounted    int  // publishes that are not in its tally yet
	pendingClose *wire.ChannelClose
	lastQueue    string // what an empty queue name means
	replyAddress string
	getter       *consumer // stands for the latest queue in the ledger
	crossed      bool      // the client closed it while the server did

	// Guarded by the connection's mutex.
	deferred             fifo[deferred]
	behind               *outbox // the part of deferred that deliveries go to, if any
	tally                tally
	published, confirmed uint64 // confirm sequence numbers
	consumers            map[string]*consumer
	parked               fifo[*consumer] // those that wait for the channel's credit
	reopening            bool            // it is among the connection's runnable
	parkedReplies        *consumer       // its direct reply-to consumer, while the channel is backed up
	parkings             uint64          // how often a consumer has been found without room
	ranked               bool            // a consumer has had a priority
	ledger               ledger
	pledged, counted     int    // runs that a transaction has taken from the ledger; and all that the quota knows of
	tag                  uint64 // of the latest delivery
	consumerPrefetch     int    // for consumers yet to come
	prefetch, unacked    int    // of the channel as a whole
	overdue              *time.Timer
	overdueAt            int64
}

func (c *conn) openChannel(id uint16) error {
	if len(c.channels) >= c.channelMax {
		return wire.Errorf(wire.NotAllowed, "number of channels opened (%d) has reached the negotiated channel_max (%d)", len(c.channels), c.channelMax)
	}
	if err := c.charge("channel", channelCost); err != nil {
		return err
	}
	if err := c.session.OpenChannel(); err != nil {
		return err
	}
	ch := &channel{conn: c, id: id}
	c.mu.Lock()
	c.channels[id] = ch
	// The number's last holder may still owe its close-ok, which must come first.
	if i := slices.IndexFunc(c.awaiting, func(old *channel) bool { return old.id == id }); i >= 0 {
		waiting := c.awaiting[i].deferred.all()
		ch.enqueue(deferred{at: slices.MaxFunc(waiting, byPosition).at, frames: new(outbox)})
	}
	c.mu.Unlock()
	ch.reply(0, &wire.ChannelOpenOk{})
	return nil
}

func byPosition(x, y deferred) int { return cmp.Compare(x.at, y.at) }

func (c *conn) forgetChannel(ch *channel) {
	c.mu.Lock()
	delete(c.channels, ch.id)
	c.mu.Unlock()
	c.session.CloseChannel(ch.publisher)
	c.refund(channelCost)
	c.latest = nil
}

// raise closes the channel if that is the error's reach, and otherwise returns it.
func (ch *channel) raise(err error) error {
	if err == nil { // apart, so that it is inlined
		return nil
	}
	return ch.closeFor(err)
}

func (ch *channel) closeFor(err error) error {
	var failure *wire.Error
	if !errors.As(err, &failure) || failure.ClosesConnection() {
		return err
	}
	ch.fail(failure, ch.conn.method)
	return nil
}

// fail closes the channel, for the fault of a method or of none.
func (ch *channel) fail(failure *wire.Error, method wire.MethodID) {
	c := ch.conn
	c.commit()
	if ch.expects == expectCloseOk {
		return // an earlier fault came to light in the commit
	}
	c.log().Info("closing a channel", "channel", ch.id, "reason", failure.Error())
	ch.end()
	ch.pendingClose = &wire.ChannelClose{
		ReplyCode: failure.Code, ReplyText: failure.ReplyText(), ClassID: method.Class(), MethodID: method.Method(),
	}
	if !unanswered(method) {
		ch.sendPendingClose()
		return
	}
	time.AfterFunc(closeGrace, func() {
		c.mu.Lock()
		defer c.mu.Unlock()
		if !c.closing {
			c.post(ch.sendPendingClose)
		}
	})
}

// closeGrace is how long the close for a faulty publish or ack waits for the
// client's next call, to be the answer to that. RabbitMQ is slow enough that it
// nearly always is, and clients report a close that comes between two calls as a
// different error, which programs do not expect.
const closeGrace = 20 * time.Millisecond

func unanswered(id wire.MethodID) bool {
	return id == wire.IDBasicPublish || id == wire.IDBasicAck || id == wire.IDBasicNack || id == wire.IDBasicReject
}

func (ch *channel) sendPendingClose() {
	if m := ch.pendingClose; m != nil {
		ch.pendingClose = nil
		ch.reply(0, m)
	}
}

// end gives up all that the channel holds. Its unacked messages are requeued.
func (ch *channel) end() {
	c := ch.conn
	ch.expects = expectCloseOk
	ch.resetIncoming()
	if ch.tx != nil {
		ch.rollback()
	}
	c.mu.Lock()
	ch.tx = nil
	consumers := slices.Collect(maps.Values(ch.consumers))
	for _, k := range consumers {
		k.forget()
	}
	ch.consumers = nil
	if ch.overdue != nil {
		ch.overdue.Stop()
	}
	c.mu.Unlock()
	// A single active consumer goes last, so that its successor begins with what it
	// held. Others go first, and may take an auto-delete queue with them.
	var last []*consumer
	for _, k := range consumers {
		if k.Queue.Settings().SingleActive {
			k.Queue.Recall(&k.Consumer)
			last = append(last, k)
		} else {
			c.session.Unsubscribe(c.turn.work, &k.Subscription)
		}
	}
	ch.requeueAll(queue.Abandon)
	for _, k := range last {
		c.session.Unsubscribe(c.turn.work, &k.Subscription)
	}
}

// handleMethodFrame takes the methods that come once per message without
// decoding them, and lets them gather in the turn's batch.
func (ch *channel) handleMethodFrame(payload []byte) error {
	c := ch.conn
	id := wire.PeekMethodID(payload)
	c.method = id
	if id == wire.IDBasicAck && ch.expects == expectMethod {
		return ch.handleAck(payload)
	}
	c.resolveAcks()
	switch {
	case ch.expects == expectCloseOk:
		return ch.handleWhileClosing(id)
	case ch.expects != expectMethod:
		c.method = wire.IDBasicPublish
		return wire.Errorf(wire.UnexpectedFrame, "expected the rest of a message on channel %d, not %s", ch.id, id)
	case id == wire.IDBasicPublish:
		return ch.handlePublish(payload)
	}

	method, err := wire.DecodeMethod(payload)
	if err != nil {
		return err
	}
	switch m := method.(type) {
	case *wire.BasicNack:
		return ch.settle(m.DeliveryTag, m.Multiple, rejection(m.Requeue, queue.Return))
	case *wire.BasicReject:
		return ch.settle(m.DeliveryTag, false, rejection(m.Requeue, queue.Fail))
	}
	c.commit()
	if err := ch.handleMethod(method); err != nil {
		return err
	}
	return ch.paceRequests()
}

func rejection(requeue bool, requeued queue.Verdict) queue.Verdict {
	if requeue {
		return requeued
	}
	return queue.Reject
}

func (ch *channel) handleWhileClosing(id wire.MethodID) error {
	if !unanswered(id) {
		ch.sendPendingClose()
	}
	switch {
	case id == wire.IDChannelClose:
		ch.crossed = true
		ch.reply(0, &wire.ChannelCloseOk{})
	case id == wire.IDChannelCloseOk:
		ch.conn.forgetChannel(ch)
	case id == wire.IDChannelOpen && ch.crossed:
		ch.conn.forgetChannel(ch)
		return ch.conn.openChannel(ch.id)
	}
	return nil
}

func (ch *channel) handleMethod(method wire.Method) error {
	switch m := method.(type) {
	case *wire.BasicGet:
		return ch.get(m)
	case *wire.BasicConsume:
		return ch.consume(m)
	case *wire.BasicCancel:
		ch.cancel(m)
	case *wire.BasicQos:
		return ch.qos(m)
	case *wire.BasicRecover:
		return ch.recover(m.Requeue, false)
	case *wire.BasicRecoverAsync:
		return ch.recover(m.Requeue, true)
	case *wire.ConfirmSelect:
		if ch.tx != nil {
			return wire.Errorf(wire.PreconditionFailed, "cannot switch from tx to confirm mode")
		}
		ch.conn.mu.Lock()
		ch.confirming = true
		ch.conn.mu.Unlock()
		ch.replyUnless(m.NoWait, 0, &wire.ConfirmSelectOk{})
	case *wire.TxSelect, *wire.TxCommit, *wire.TxRollback:
		return ch.handleTx(method.ID())
	case *wire.ChannelClose:
		ch.end()
		ch.reply(0, &wire.ChannelCloseOk{})
		ch.conn.forgetChannel(ch)
	case *wire.ChannelOpen:
		return wire.Errorf(wire.ChannelError, "second 'channel.open' seen on channel %d", ch.id)
	case *wire.ChannelFlow:
		if !m.Active {
			return wire.Errorf(wire.NotImplemented, "active=false")
		}
		ch.reply(0, &wire.ChannelFlowOk{Active: true})
	case *wire.AccessRequest:
		ch.reply(0, &wire.AccessRequestOk{Ticket: 1})
	default:
		return ch.handleDeclaration(method)
	}
	return nil
}

package amqp

import (
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/wire"
)

// incoming is the message that a channel is in the middle of. It points into
// the connection's input for as long as it can.
type incoming struct {
	broker.Publication
	size, filled int         // of the body
	reserved     int         // of the intake
	spooled      *spool.File // holds the body in place of Owner, if not nil
	// Copies, for a message that spans reads.
	address, properties []byte
}

func (ch *channel) resetIncoming() {
	ch.conn.unreserve(ch.incoming.reserved)
	ch.incoming.Owner.Release()
	ch.dropSpooled()
	ch.incoming = incoming{}
}

// stopBorrowing copies what the incoming message needs of the input, which is
// about to be overwritten. The batch has been committed.
func (ch *channel) stopBorrowing() {
	in := &ch.incoming
	ch.borrowing = false
	if ch.expects != expectHeader && ch.expects != expectBody {
		*in = incoming{address: in.address, properties: in.properties}
		if cap(in.properties) > smallestRead {
			in.properties = nil
		}
		return
	}
	in.address = append(in.address[:0], in.Address...)
	in.Address = in.address
	if ch.expects == expectBody {
		in.properties = append(in.properties[:0], in.Properties...)
		in.Properties = in.properties
	}
}

func (ch *channel) borrow() {
	if !ch.borrowing {
		ch.borrowing = true
		ch.conn.turn.borrowers = append(ch.conn.turn.borrowers, ch)
	}
}

func (ch *channel) handlePublish(payload []byte) error {
	address, mandatory, immediate, err := wire.ParsePublish(payload)
	if err != nil {
		return err
	}
	if immediate {
		return wire.Errorf(wire.NotImplemented, "immediate=true")
	}
	if c := ch.conn; !c.turn.admitted {
		if err := c.admit(len(c.in.unread())); err != nil {
			return err
		}
	}
	if !ch.publisher {
		ch.publisher = true
		ch.conn.session.CountPublisher()
	}
	ch.borrow()
	ch.incoming.Address, ch.incoming.Mandatory = address, mandatory
	ch.expects = expectHeader
	return nil
}

func (ch *channel) handleHeader(payload []byte) error {
	c := ch.conn
	if ch.expects != expectHeader {
		c.method = 0
		return wire.Errorf(wire.UnexpectedFrame, "a content header on channel %d that no basic.publish came before", ch.id)
	}
	c.method = wire.IDBasicPublish
	class, size, properties, err := wire.ParseContentHeader(payload)
	switch {
	case len(payload) >= 2 && (payload[0] != 0 || payload[1] != wire.ClassBasic):
		return wire.Errorf(wire.UnexpectedFrame, "expected a content header for class %d, not %d", wire.ClassBasic, class)
	case err != nil:
		return err
	case size > uint64(c.server.MaxMessageSize):
		return wire.Errorf(wire.PreconditionFailed, "message size %d is larger than configured max size %d (max-message-size)", size, c.server.MaxMessageSize)
	}
	if c.excused { // for what it had read by then, which need not include this body
		if err := c.admit(int(size)); err != nil {
			return err
		}
	}
	ch.borrow()
	in := &ch.incoming
	in.Properties, in.size, in.filled = properties, int(size), 0
	ch.expects = expectBody
	if size == 0 {
		return ch.publish(nil)
	}
	if size >= frameMax {
		c.in.size = smallestRead // its frames go straight into place
	}
	if held := heldProperties(properties); held > 0 {
		return ch.reserve(held)
	}
	return nil
}

func (ch *channel) checkBodyFrame(size int) error {
	in := &ch.incoming
	if ch.expects != expectBody {
		return wire.Errorf(wire.UnexpectedFrame, "a content body on channel %d that no content header came before", ch.id)
	}
	ch.conn.method = wire.IDBasicPublish
	if size > in.size-in.filled {
		return wire.Errorf(wire.FrameError, "a message's body is longer than the %d bytes that its header declared", in.size)
	}
	return nil
}

func (ch *channel) handleBody(payload []byte) error {
	if err := ch.checkBodyFrame(len(payload)); err != nil {
		return err
	}
	if len(payload) == ch.incoming.size && len(payload) < message.LargeBody && ch.incoming.Owner == nil {
		return ch.publish(payload)
	}
	if err := ch.addToBody(payload); err != nil {
		return err
	}
	return ch.publishIfWhole()
}

// publish routes the incoming message, which is now whole.
func (ch *channel) publish(body []byte) error {
	c, t, pub := ch.conn, ch.conn.turn, &ch.incoming.Publication
	pub.Body, pub.ReplyAddress, pub.Confirmed = body, ch.replyAddress, ch.confirming
	ch.expects = expectMethod
	publisher := t.publisher
	if ch.tx != nil {
		publisher = ch.tx.begin(c.session)
	}
	r, err := publisher.Publish(pub)
	switch {
	case r.Returned && ch.tx != nil:
		ch.tx.returns = append(ch.tx.returns, *pub)
	case r.Returned:
		ch.sendReturn(pub)
	}
	c.unreserve(ch.incoming.reserved)
	// The body is the publisher's now. A client that stalls in its next message must not keep this one alive.
	pub.Body, pub.Owner, ch.incoming.reserved = nil, nil, 0
	if err != nil {
		return err
	}
	ch.uncounted++
	if ch.confirming {
		t.receipts = append(t.receipts, receipt{ch, r})
	}
	if t.publisher.Full() {
		c.commit()
	}
	return nil
}

func (ch *channel) sendReturn(pub *broker.Publication) {
	c := ch.conn
	c.mu.Lock()
	defer c.mu.Unlock()
	o := ch.outboxFor(c.turn.work, 0, false)
	o.reserve(c.pool, methodRoom+contentRoom(pub.Properties, pub.Body))
	c.writeMethod(o, ch.id, &wire.BasicReturn{
		ReplyCode: wire.NoRoute, ReplyText: wire.NoRoute.String(), Exchange: string(pub.Address.Exchange()), RoutingKey: string(pub.Address.Key()),
	})
	o.content(c.pool, ch.id, c.frameMax, pub.Properties, pub.Body, pub.Owner)
	c.replies += len(pub.Properties) + len(pub.Body)
	ch.tally.returned++
}

// countPublishes brings the tally up to date. The caller holds mu.
func (ch *channel) countPublishes() {
	ch.tally.published += uint64(ch.uncounted)
	if ch.tx != nil {
		ch.tally.uncommitted += ch.uncounted
	}
	ch.uncounted = 0
}

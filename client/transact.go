package client

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"strings"

	amqp "github.com/rabbitmq/amqp091-go"
)

const (
	mostTransactions     = 256 // at once; more wait their turn
	mostIdleTransactions = 16  // channels kept for the next
)

// Tx gathers the work of a transaction. It is valid only inside the function
// given to [Client.Transact], and is not safe for concurrent use.
type Tx struct {
	client     *Client
	ch         *txChannel // opened when first needed
	messages   []Message
	headerSize int    // the largest
	lastTaken  uint64 // delivery tag
	err        error  // why it can no longer commit
	ended      bool
}

// Transact calls work, and commits what it did if it returns nil. If it returns
// an error or panics, nothing is published and what it got goes back to its queue.
//
// A failed commit matches [ErrRefused] if it had no effect, and [ErrUnknown] if
// the answer was lost; it is never repeated. A commit that succeeds although no
// queue took some of its messages returns a [*BatchError] that matches [ErrReturned].
//
// On Leveret a commit is all or nothing. RabbitMQ commits in part when a queue is
// full, which is reported as [ErrUnknown].
func (c *Client) Transact(ctx context.Context, work func(*Tx) error) error {
	select {
	case c.transactions.places <- struct{}{}:
	case <-ctx.Done():
		return failedCommit(ErrRefused, ctx.Err())
	}
	tx := &Tx{client: c}
	defer tx.end()
	if err := work(tx); err != nil {
		return err
	}
	return tx.commit(ctx)
}

// Publish adds a copy of the message to the transaction. An invalid message
// fails the commit.
func (tx *Tx) Publish(m Message) {
	tx.mustBeOpen()
	size, err := tx.client.publisher.prepare(&m)
	if err != nil {
		tx.fail(err)
		return
	}
	m.Body, m.Headers = bytes.Clone(m.Body), cloneTable(m.Headers)
	tx.messages, tx.headerSize = append(tx.messages, m), max(tx.headerSize, size)
}

// Get takes the next message from a queue, or returns [ErrEmpty]. The commit
// acks it. Any other error also fails the commit.
func (tx *Tx) Get(ctx context.Context, queue string) (Message, error) {
	tx.mustBeOpen()
	tx.fail(checkName("queue name", queue))
	if tx.open(ctx); tx.err != nil {
		return Message{}, tx.err
	}
	ch := tx.ch.channel
	raw, err := await(ctx, func() (*amqp.Delivery, error) { return get(ch, queue) }, nil)
	if err != nil {
		if !errors.Is(err, ErrEmpty) {
			tx.fail(err)
		}
		return Message{}, err
	}
	tx.lastTaken = raw.DeliveryTag
	return tx.client.newDelivery(ch, queue, raw).Message, nil
}

func (tx *Tx) mustBeOpen() {
	if tx.ended {
		panic("client: Tx used after Transact returned")
	}
}

func (tx *Tx) fail(err error) {
	if tx.err == nil {
		tx.err = err
	}
}

func (tx *Tx) open(ctx context.Context) {
	for tx.ch == nil && tx.err == nil {
		select {
		case ch := <-tx.client.transactions.idle:
			if ch.raw.IsClosed() {
				ch.close()
			} else {
				tx.ch = ch
			}
		default:
			ch, err := tx.client.publishers.open(ctx, nil, (*amqp.Channel).Tx)
			if tx.err = err; err == nil {
				tx.ch = &txChannel{ch, ch.raw.NotifyReturn(make(chan amqp.Return))}
			}
		}
	}
}

// ready returns nil if the commit can be sent now.
func (tx *Tx) ready(ctx context.Context) error {
	if tx.open(ctx); tx.err != nil {
		return tx.err
	}
	if unblocked := tx.ch.conn.unblocked(); unblocked != nil {
		select {
		case <-unblocked:
		case <-ctx.Done():
		}
	}
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case tx.ch.raw.IsClosed():
		return errConnectionLost
	}
	return checkFits(tx.headerSize, tx.ch.conn)
}

func (tx *Tx) commit(ctx context.Context) error {
	if tx.err == nil && len(tx.messages) == 0 && tx.lastTaken == 0 {
		tx.recycle()
		return nil
	}
	if err := tx.ready(ctx); err != nil {
		return failedCommit(ErrRefused, err)
	}
	ch := tx.ch
	returned, err := await(ctx, func() ([]amqp.Return, error) { return ch.commit(tx.messages, tx.lastTaken) }, nil)
	switch {
	case err == nil:
		tx.recycle()
		return tx.results(returned)
	case closesChannelOnly(err) && !strings.Contains(err.Error(), "partial tx completion"):
		return failedCommit(ErrRefused, err)
	default:
		return failedCommit(ErrUnknown, err)
	}
}

// recycle offers a channel that has nothing outstanding to the next transaction.
func (tx *Tx) recycle() {
	if tx.ch != nil {
		select {
		case tx.client.transactions.idle <- tx.ch:
			tx.ch = nil
		default:
		}
	}
}

// end closes the channel unless it was recycled. That rolls back, and unlike
// tx.rollback it also requeues what was got. The transaction keeps its place
// until then, so that a broker that does not answer cannot make them pile up.
func (tx *Tx) end() {
	tx.ended = true
	places := tx.client.transactions.places
	if tx.ch == nil {
		<-places
		return
	}
	go func() {
		tx.ch.close()
		<-places
	}()
}

// results matches returns, which come in the order of publishing, to their messages.
func (tx *Tx) results(returned []amqp.Return) error {
	results := make([]error, len(tx.messages))
	for i, m := range tx.messages {
		if len(returned) > 0 && returned[0].MessageId == m.ID && returned[0].Exchange == m.Exchange && returned[0].RoutingKey == m.Key {
			results[i], returned = &PublishError{Message: m, Result: ErrReturned}, returned[1:]
		}
	}
	return batchError(results)
}

func failedCommit(result, cause error) error { return fmt.Errorf("commit: %w: %w", result, cause) }

// transactions is what a client's transactions share.
type transactions struct {
	places chan struct{}
	idle   chan *txChannel
}

func newTransactions() transactions {
	return transactions{make(chan struct{}, mostTransactions), make(chan *txChannel, mostIdleTransactions)}
}

// txChannel is a channel in transaction mode.
type txChannel struct {
	*channel
	returns <-chan amqp.Return // unbuffered, so all are in hand before commit-ok is read
}

// commit publishes the messages, acks the deliveries up to lastTaken, and commits.
func (ch *txChannel) commit(messages []Message, lastTaken uint64) (returned []amqp.Return, _ error) {
	done := make(chan error, 1)
	go func() {
		done <- ch.use(func(raw *amqp.Channel) (err error) {
			for i := 0; i < len(messages) && err == nil; i++ {
				m := &messages[i]
				err = raw.Publish(m.Exchange, m.Key, !m.Optional, false, m.publishing())
			}
			if err == nil && lastTaken > 0 {
				err = raw.Ack(lastTaken, true)
			}
			if err == nil {
				err = raw.TxCommit()
			}
			if errors.Is(err, amqp.ErrClosed) {
				return <-ch.closed // The broker's reason arrived before the commit left.
			}
			return err
		})
	}()
	for {
		select {
		case back, ok := <-ch.returns:
			if !ok {
				return returned, <-done
			}
			returned = append(returned, back)
		case err := <-done:
			return returned, err
		}
	}
}

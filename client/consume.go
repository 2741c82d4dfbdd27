package client

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math"
	"slices"
	"time"
)

// A Handler does the work for one delivery. Its result settles the delivery:
//
//   - nil acks it;
//   - an error made by [DeadLetter] gives it up at once;
//   - any other error, or a panic, has it retried as [Delivery.Retry] describes.
//
// The context has the values of the one given to Consume, but ends only when a
// stop has run out of patience.
type Handler func(ctx context.Context, d *Delivery) error

// DeadLetter marks a handler's error as one that no retry can cure, such as a
// body that does not parse.
func DeadLetter(reason error) error { return deadLetterError{cmp.Or(reason, errNoReason)} }

var errNoReason = errors.New("no reason given")

type deadLetterError struct{ error }

func (e deadLetterError) Unwrap() error { return e.error }

// Consume runs handler on the messages of a queue, through any number of
// reconnects, until ctx ends. It then takes no more, waits for the handlers that
// are running, and returns nil. Closing the client does the same, but it returns
// [ErrClosed].
//
// Any other error is one that waiting cannot cure: the queue does not exist
// ([ErrNotFound]), may not be read ([ErrForbidden]), or has come to differ from
// this client's declaration ([ErrConflict]); or the login no longer works.
func (c *Client) Consume(ctx context.Context, queue string, handler Handler, options ...ConsumeOption) error {
	if handler == nil {
		return invalid("handler: it is nil")
	}
	return c.consume(ctx, queue, options, false, func(ctx context.Context, d *Delivery) (Message, error) {
		return Message{}, handler(ctx, d)
	})
}

func (c *Client) consume(ctx context.Context, queue string, options []ConsumeOption, replies bool, handler Responder) error {
	s, err := newConsumeSettings(queue, options)
	if err != nil {
		return err
	}
	if !c.consumeCalls.enter() {
		return ErrClosed
	}
	defer c.consumeCalls.leave()
	k := &consumer{consumeSettings: s, client: c, handler: handler, replies: replies, busy: make(chan struct{}, s.workers)}
	if err := k.run(ctx); err != nil {
		return fmt.Errorf("consume from queue %q: %w", queue, err)
	}
	return nil
}

// A ConsumeOption changes how [Client.Consume] or [Client.Serve] works.
type ConsumeOption func(*consumeSettings)

type consumeSettings struct {
	queues          []string
	workers         int
	prefetch        int
	channelPrefetch int
	args            Table
	requeueDelay    time.Duration
	stopTimeout     time.Duration
}

func newConsumeSettings(queue string, options []ConsumeOption) (s consumeSettings, err error) {
	s = consumeSettings{queues: []string{queue}, workers: 1, requeueDelay: defaultRequeueDelay, stopTimeout: 30 * time.Second}
	for _, apply := range options {
		apply(&s)
	}
	s.prefetch = cmp.Or(s.prefetch, min(max(32, 4*s.workers), math.MaxUint16))
	for i, name := range s.queues {
		if err := checkName("queue name", name); err != nil {
			return s, err
		}
		if slices.Contains(s.queues[:i], name) {
			return s, invalid("queues: %q is named twice", name)
		}
	}
	switch {
	case s.workers < 1:
		return s, invalid("number of workers: it is %d, and must be at least 1", s.workers)
	case min(s.prefetch, s.channelPrefetch) < 0 || max(s.prefetch, s.channelPrefetch) > math.MaxUint16:
		return s, invalid("prefetch: it must be between 1 and %d", math.MaxUint16)
	case s.requeueDelay <= 0:
		return s, invalid("requeue delay: it is %v, and must be above zero", s.requeueDelay)
	case s.stopTimeout < 0:
		return s, invalid("stop timeout: it is %v, and must not be negative", s.stopTimeout)
	}
	s.args, err = ownArguments("consumer", s.args)
	return s, err
}

// Workers sets how many handlers run at once. The default is 1, which handles
// messages in the order of delivery.
func Workers(n int) ConsumeOption { return func(s *consumeSettings) { s.workers = n } }

// Prefetch bounds the unsettled deliveries from each queue. The default is four
// for each worker, and at least 32. Use a low one where work is slow or priorities
// matter, since a message that has been delivered cannot be overtaken.
func Prefetch(n int) ConsumeOption { return func(s *consumeSettings) { s.prefetch = n } }

// ChannelPrefetch also bounds the unsettled deliveries from all the consumer's
// queues together. RabbitMQ does not allow it with quorum queues.
func ChannelPrefetch(n int) ConsumeOption {
	return func(s *consumeSettings) { s.channelPrefetch = n }
}

// AlsoFrom adds queues that share the handler, the workers and the channel.
func AlsoFrom(queues ...string) ConsumeOption {
	return func(s *consumeSettings) { s.queues = append(s.queues, queues...) }
}

// ConsumerArgs sets the consumer's arguments, such as x-priority.
func ConsumerArgs(args Table) ConsumeOption { return func(s *consumeSettings) { s.args = args } }

// RequeueDelay sets how long a failed message is held before it goes back to a
// queue that has no retry queues. It counts against the prefetch meanwhile, but
// takes no worker. The default is one second.
func RequeueDelay(d time.Duration) ConsumeOption {
	return func(s *consumeSettings) { s.requeueDelay = d }
}

// StopTimeout sets how long a stop lets handlers run before it cancels their
// contexts. It still waits for them to return. The default is 30 seconds.
func StopTimeout(d time.Duration) ConsumeOption {
	return func(s *consumeSettings) { s.stopTimeout = d }
}

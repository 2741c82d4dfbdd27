package client

import (
	"context"
	"errors"
	"fmt"
	"time"
)

const (
	directReplyTo = "amq.rabbitmq.reply-to"
	// errorHeader marks a reply whose body is the text of an error.
	errorHeader = "rpc-error"
	// defaultCallTimeout is for a call whose context has no deadline.
	defaultCallTimeout = 30 * time.Second
	longestErrorText   = 4 << 10
)

// RemoteError is the error that a [Responder] returned for a call.
type RemoteError struct {
	Text string
}

func (e *RemoteError) Error() string { return "remote error: " + e.Text }

// Call sends a request and waits for its reply. Any number of calls can be in
// flight. The request is transient, and expires with ctx's deadline, or after 30
// seconds if there is none. Call sets its ReplyTo and CorrelationID.
//
// If the server's handler fails, the error is a [*RemoteError]. Any other is a
// [*PublishError] that matches
//
//   - [ErrReturned], at once, if no queue takes the request;
//   - [ErrRefused] if the request was declined or never sent;
//   - [ErrUnknown] if the deadline passed or the connection was lost. The request
//     may have been served, so Call does not send it again.
func (c *Client) Call(ctx context.Context, request Message) (Message, error) {
	deadline, ok := ctx.Deadline()
	if !ok {
		deadline = time.Now().Add(defaultCallTimeout)
		var cancel context.CancelFunc
		ctx, cancel = context.WithDeadline(ctx, deadline)
		defer cancel()
	}
	if left := min(max(time.Until(deadline), 1), longestTTL); request.TTL == 0 || request.TTL > left {
		request.TTL = left
	}
	request.CorrelationID, request.ReplyTo = c.publisher.newID(), ""
	request.Transient, request.Optional = true, false

	r := c.publisher.submit(ctx, &Receipt{message: request, isCall: true})
	if err := r.finish(ctx); err != nil {
		return Message{}, err
	}
	if failed, _ := r.reply.Headers[errorHeader].(bool); failed {
		return Message{}, &RemoteError{Text: string(r.reply.Body)}
	}
	return messageOf(r.reply), nil
}

// A Responder answers a request. Its reply needs no address. The text of its
// error goes to the caller; of a panic, only the fact does.
//
// The context ends after the request's TTL, when the caller has surely stopped waiting.
type Responder func(ctx context.Context, request *Delivery) (reply Message, err error)

// Serve is [Client.Consume] for requests: it sends each one's reply, and then acks
// it. A message that asks for no reply is settled as a [Handler]'s would be.
func (c *Client) Serve(ctx context.Context, queue string, responder Responder, options ...ConsumeOption) error {
	if responder == nil {
		return invalid("responder: it is nil")
	}
	return c.consume(ctx, queue, options, true, func(ctx context.Context, request *Delivery) (Message, error) {
		if request.TTL > 0 && request.ReplyTo != "" {
			var cancel context.CancelFunc
			ctx, cancel = context.WithTimeout(ctx, request.TTL)
			defer cancel()
		}
		return responder(ctx, request)
	})
}

// reply fails only if the request should be served again.
func (c *Client) reply(ctx context.Context, request *Delivery, m Message, failure error) error {
	if failure != nil {
		text := failure.Error()
		m = Message{Headers: Table{errorHeader: true}, ContentType: "text/plain", Body: []byte(text[:min(len(text), longestErrorText)])}
	}
	m.Exchange, m.Key, m.CorrelationID = "", request.raw.ReplyTo, request.raw.CorrelationId
	m.Transient, m.Optional = true, true
	err := c.Publish(ctx, m)
	refused, ok := errors.AsType[*PublishError](err)
	switch {
	case !ok || !errors.Is(err, ErrRefused) || ctx.Err() != nil || errors.Is(err, ErrClosed):
		return err
	case failure == nil:
		return c.reply(ctx, request, Message{}, fmt.Errorf("the reply was refused: %w", refused.Cause))
	}
	c.log.Error("cannot reply", "queue", request.Queue, "id", request.raw.MessageId, "error", err)
	return nil
}

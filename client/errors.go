package client

import (
	"errors"
	"fmt"

	amqp "github.com/rabbitmq/amqp091-go"
)

// The results of a publish that was not confirmed. Its error matches exactly one
// of them with [errors.Is].
var (
	// ErrReturned means that the broker found no queue for the message.
	ErrReturned = errors.New("returned: no queue takes the message")
	// ErrRefused means that the broker declined the message, or that it was never sent.
	ErrRefused = errors.New("refused")
	// ErrUnknown means that the message was sent and the wait for an answer has
	// ended. The broker may or may not have it.
	ErrUnknown = errors.New("result unknown")
)

// The causes that a [*BrokerError] matches with [errors.Is].
var (
	// ErrCredentials means that the broker does not accept the user or password.
	ErrCredentials = errors.New("wrong user or password")
	// ErrVhost means that the vhost does not exist, or is closed to the user.
	ErrVhost = errors.New("vhost missing or closed to this user")
	// ErrForbidden means that the user may not do this to that queue or exchange.
	ErrForbidden = errors.New("access refused")
	// ErrNotFound means that the queue or exchange does not exist.
	ErrNotFound = errors.New("no such queue or exchange")
	// ErrConflict means that a declaration differs from what the broker has, or
	// that the broker does not accept one of its arguments.
	ErrConflict = errors.New("declaration conflicts with the broker's")
)

var (
	// ErrInvalid means that an argument was found wrong before anything was sent.
	ErrInvalid = errors.New("invalid")
	// ErrClosed means that the client has been closed.
	ErrClosed = errors.New("client is closed")
	// ErrEmpty means that a get found no message ready.
	ErrEmpty = errors.New("queue is empty")
	// ErrStale means that a delivery's channel has gone, so that it can no longer
	// be settled. The broker delivers the message again.
	ErrStale = errors.New("delivery is stale: its channel has closed")
	// ErrSettled means that a delivery has been acked, retried or dead-lettered already.
	ErrSettled = errors.New("delivery is already settled")
)

var (
	errNacked         = errors.New("the broker sent a nack, as it does when a queue is full")
	errConnectionLost = errors.New("the connection was lost")
)

// BrokerError is the broker's refusal of an operation.
type BrokerError struct {
	Code   int    // the AMQP reply code, such as 404
	Reason string // the broker's own words

	cause error // one of the causes above, or nil
}

func (e *BrokerError) Error() string { return fmt.Sprintf("%s (%d)", e.Reason, e.Code) }

// Unwrap returns the cause, such as [ErrNotFound], if there is a name for it.
func (e *BrokerError) Unwrap() error { return e.cause }

// PublishError is the result of a publish that was not confirmed.
type PublishError struct {
	// Message has the id that it was sent under, so that publishing it again
	// is safe with a deduplicating queue.
	Message Message
	// Result is [ErrReturned], [ErrRefused] or [ErrUnknown].
	Result error
	// Cause is why, such as a [*BrokerError] or the context's error. It can be nil.
	Cause error
}

func (e *PublishError) Error() string {
	text := fmt.Sprintf("publish to exchange %.255q with key %.255q: %v", e.Message.Exchange, e.Message.Key, e.Result)
	if e.Cause != nil {
		text += ": " + e.Cause.Error()
	}
	return text
}

// Unwrap returns the result and the cause.
func (e *PublishError) Unwrap() []error { return withoutNil([]error{e.Result, e.Cause}) }

// BatchError reports that some of several messages were not confirmed.
type BatchError struct {
	// Results has an entry for each message, in order: nil or a [*PublishError].
	Results []error
}

func (e *BatchError) Error() string {
	failed := e.Unwrap()
	return fmt.Sprintf("%d of %d messages failed; the first: %v", len(failed), len(e.Results), errors.Join(failed[:min(1, len(failed))]...))
}

// Unwrap returns the results that are not nil.
func (e *BatchError) Unwrap() []error { return withoutNil(e.Results) }

// batchError returns nil if all the results are.
func batchError(results []error) error {
	if len(withoutNil(results)) == 0 {
		return nil
	}
	return &BatchError{Results: results}
}

func withoutNil(all []error) (errs []error) {
	for _, err := range all {
		if err != nil {
			errs = append(errs, err)
		}
	}
	return errs
}

func invalid(format string, args ...any) error {
	return fmt.Errorf("%w %s", ErrInvalid, fmt.Sprintf(format, args...))
}

// translate turns an error from amqp091-go into a *BrokerError if the broker
// objected to something, and into errConnectionLost if it merely went away.
func translate(err error) error {
	e, ok := errors.AsType[*amqp.Error](err)
	switch {
	case !ok || errors.Is(err, amqp.ErrChannelMax):
		return err
	case e == nil:
		return errConnectionLost
	case !e.Server || e.Code == amqp.ConnectionForced:
		return fmt.Errorf("%w: %s", errConnectionLost, e.Reason)
	}
	refusal := &BrokerError{Code: e.Code, Reason: e.Reason}
	switch e.Code {
	case amqp.AccessRefused:
		refusal.cause = ErrForbidden
	case amqp.NotFound:
		refusal.cause = ErrNotFound
	}
	return refusal
}

// replyCode returns the code of the *BrokerError in err, or 0.
func replyCode(err error) int {
	if e, ok := errors.AsType[*BrokerError](err); ok {
		return e.Code
	}
	return 0
}

// closesChannelOnly reports whether err is the broker's objection to something
// done on one channel. Reply codes from 500 up close the whole connection.
func closesChannelOnly(err error) bool {
	code := replyCode(err)
	return code != 0 && code < 500
}

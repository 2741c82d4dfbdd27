package cli

import (
	"cmp"
	"context"
	"errors"
	"fmt"

	amqp091 "github.com/rabbitmq/amqp091-go"
)

// The most that is on its way through a tunnel at once, in either direction.
const (
	windowMessages = 2048
	windowBytes    = 32 << 20
)

// tally is what became of the messages that were sent. Each is counted once.
type tally struct {
	// Published were confirmed and reached a queue.
	Published int `json:"published"`
	Unrouted  int `json:"unrouted"`
	Refused   int `json:"refused"`
	// Unconfirmed may or may not have been taken.
	Unconfirmed int `json:"unconfirmed"`
}

// sender publishes with a window of unconfirmed messages. At the first failure
// it sends no more, and waits for what is on its way, so that the tally is exact.
type sender struct {
	*tunnel
	tally

	exchange, key string
	returns       chan amqp091.Return
	flying        []flight // oldest first
	flyingBytes   int
}

type flight struct {
	*amqp091.DeferredConfirmation

	bytes int
}

// send publishes the messages, and closes the tunnel.
func (s *sender) send(ctx context.Context, out *output, messages <-chan outgoing) error {
	s.returns = s.NotifyReturn(make(chan amqp091.Return, windowMessages))
	blocks, announced := s.conn.NotifyBlocked(make(chan amqp091.Blocking, 1)), make(chan struct{})
	go func() {
		defer close(announced)
		for block := range blocks {
			if block.Active {
				out.remark("The broker has blocked publishers (%s); waiting.", block.Reason)
			}
		}
	}()
	defer func() {
		_ = s.close() // Confirms have said all that there is to say.
		<-announced
	}()
	if err := s.Confirm(false); err != nil {
		return s.explain(err)
	}

	var failure error
	interrupted := ctx.Done()
	for messages != nil || len(s.flying) > 0 {
		var confirmed <-chan struct{}
		next := messages
		if len(s.flying) > 0 {
			confirmed = s.flying[0].Done()
		}
		if len(s.flying) == windowMessages || s.flyingBytes > windowBytes {
			next = nil
		}
		select {
		case m, more := <-next:
			if !more {
				messages = nil
			} else if failure = m.err; failure == nil {
				failure = s.launch(m.Publishing)
			}
		case <-confirmed:
			failure = cmp.Or(failure, s.land())
		case <-interrupted:
			failure, interrupted = cmp.Or(failure, ctx.Err()), nil
		}
		if failure != nil {
			messages = nil
		}
	}
	return s.verdict(cmp.Or(failure, ctx.Err()))
}

func (s *sender) launch(m amqp091.Publishing) error {
	confirmation, err := s.PublishWithDeferredConfirm(s.exchange, s.key, true, false, m)
	if err != nil {
		return err
	}
	s.flying, s.flyingBytes = append(s.flying, flight{confirmation, len(m.Body)}), s.flyingBytes+len(m.Body)
	return nil
}

// errTally stops the sending for a reason that the tally gives.
var errTally = errors.New("not every message was published")

// land counts the oldest message, whose fate is known.
func (s *sender) land() error {
	oldest := s.flying[0]
	s.flying, s.flyingBytes = s.flying[1:], s.flyingBytes-oldest.bytes
	switch {
	case !oldest.Acked() && s.IsClosed():
		s.Unconfirmed++
		return amqp091.ErrClosed
	case !oldest.Acked():
		s.Refused++
	case len(s.returns) > 0:
		// A return comes before its ack. It may be a later message's, which changes no sum.
		<-s.returns
		s.Unrouted++
	default:
		s.Published++
		return nil
	}
	return errTally
}

func (s *sender) verdict(failure error) error {
	switch {
	case s.Unconfirmed > 0:
		return fmt.Errorf("%s not confirmed: %w", counted(s.Unconfirmed, "message"), s.explain(failure))
	case s.Refused > 0:
		return fmt.Errorf("a full queue refused %s", counted(s.Refused, "message"))
	case s.Unrouted > 0 && s.exchange == "":
		return fmt.Errorf("%s not routed: there is no queue %q (name an exchange with --exchange)", counted(s.Unrouted, "message"), s.key)
	case s.Unrouted > 0:
		return fmt.Errorf("%s not routed: no binding of exchange %q leads key %q to a queue ('leveret explain' shows why)",
			counted(s.Unrouted, "message"), s.exchange, s.key)
	}
	return s.explain(failure)
}

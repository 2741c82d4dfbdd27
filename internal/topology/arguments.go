package topology

import (
	"errors"
	"math"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	argQueueType          = "x-queue-type"
	argDeadLetterExchange = "x-dead-letter-exchange"
	argDeadLetterKey      = "x-dead-letter-routing-key"
	argOverflow           = "x-overflow"
	argGroupSize          = "x-quorum-initial-group-size"
	argRetryType          = "x-delayed-retry-type"
	argRetryMin           = "x-delayed-retry-min"
	// ArgConsumerTimeout is an argument of queues and of consumers.
	ArgConsumerTimeout = "x-consumer-timeout"
)

// queueArgument is one argument that Leveret knows. Others are kept and ignored.
type queueArgument struct {
	name   string
	traits trait
	set    setter
}

type setter func(s *Settings, f wire.Field) error

type trait uint8

const (
	compared   trait = 1 << iota // a redeclare must give the same value
	byPolicy                     // a policy may set it, without the x-
	byOperator                   // so may an operator policy
	lowestWins                   // otherwise the argument does
	notClassic                   // a new queue of that type refuses it, and an existing one does not compare it
	notQuorum                    // the same
	unchecked                    // a value that makes no sense is ignored, as in RabbitMQ

	aLimit = compared | byPolicy | byOperator | lowestWins
)

func (a *queueArgument) has(t trait) bool { return a.traits&t != 0 }

// suits reports whether a queue of that type takes the argument.
func (a *queueArgument) suits(queueType string) bool {
	if queueType == Quorum {
		return !a.has(notQuorum)
	}
	return !a.has(notClassic)
}

func (a *queueArgument) key() string { return strings.TrimPrefix(a.name, "x-") }

var queueArguments = []queueArgument{
	{"x-expires", aLimit, duration(1, func(s *Settings) *time.Duration { return &s.Expires })},
	{"x-message-ttl", aLimit, duration(0, func(s *Settings) *time.Duration { return &s.MessageTTL })},
	{argDeadLetterExchange, compared | byPolicy, func(s *Settings, f wire.Field) (err error) {
		s.DeadLetters = true
		s.DeadLetterExchange, err = asName(f)
		return err
	}},
	{argDeadLetterKey, compared | byPolicy, func(s *Settings, f wire.Field) (err error) {
		s.Rekeys = true
		s.DeadLetterKey, err = asName(f)
		return err
	}},
	{"x-max-length", aLimit, func(s *Settings, f wire.Field) (err error) {
		s.MaxLength, err = asInt(f, 0, math.MaxInt64)
		return err
	}},
	{"x-max-length-bytes", aLimit, func(s *Settings, f wire.Field) (err error) {
		s.MaxBytes, err = asInt(f, 0, math.MaxInt64)
		return err
	}},
	{"x-max-priority", compared, func(s *Settings, f wire.Field) error {
		n, err := asInt(f, 0, math.MaxUint8)
		s.MaxPriority = max(uint8(n), 1) // as in RabbitMQ, even 0 gives two levels
		return err
	}},
	{argOverflow, compared | byPolicy | byOperator, func(s *Settings, f wire.Field) error {
		i, err := asChoice(f, "drop-head", "reject-publish", "reject-publish-dlx")
		s.Overflow = queue.Overflow(i)
		return err
	}},
	{"x-single-active-consumer", compared, func(s *Settings, f wire.Field) error {
		var ok bool
		if s.SingleActive, ok = f.Bool(); !ok {
			return errors.New("it must be a boolean")
		}
		return nil
	}},
	{"x-delivery-limit", aLimit, func(s *Settings, f wire.Field) (err error) {
		if s.DeliveryLimit, err = asInt(f, math.MinInt64, math.MaxInt64); s.DeliveryLimit < 0 {
			s.DeliveryLimit = queue.Unlimited
		}
		return err
	}},
	{ArgConsumerTimeout, byPolicy | lowestWins | unchecked, duration(0, func(s *Settings) *time.Duration { return &s.ConsumerTimeout })},
	{argRetryType, compared | byPolicy, func(s *Settings, f wire.Field) error {
		i, err := asChoice(f, "disabled", "failed", "returned", "all")
		s.delaysFailed, s.delaysReturned, s.retryTypeGiven = i&1 != 0, i&2 != 0, true
		return err
	}},
	{argRetryMin, compared | byPolicy, duration(1, func(s *Settings) *time.Duration { return &s.RetryMin })},
	{"x-delayed-retry-max", compared | byPolicy, duration(1, func(s *Settings) *time.Duration { return &s.RetryMax })},
	{"x-dedup-window", compared | byPolicy, duration(1, func(s *Settings) *time.Duration { return &s.DedupWindow })},
	{argGroupSize, compared | notClassic, integer(1, math.MaxInt64)},

	// These ask for what every Leveret queue does anyway: it pages to disk as
	// needed, dead-letters without loss, and is placed by the cluster.
	{"x-queue-mode", compared | byPolicy | notQuorum, choice("default", "lazy")},
	{"x-queue-version", compared | byPolicy | byOperator | notQuorum, integer(1, 2)},
	{"x-max-in-memory-length", aLimit | notClassic, integer(0, math.MaxInt64)},
	{"x-max-in-memory-bytes", aLimit | notClassic, integer(0, math.MaxInt64)},
	{"x-dead-letter-strategy", compared | byPolicy | notClassic, choice("at-most-once", "at-least-once")},
	{"x-queue-leader-locator", compared | byPolicy, choice(locators...)},
	{"x-queue-master-locator", compared | byPolicy | notQuorum | unchecked, choice(locators...)},
}

// streamArguments are refused, since only a stream would honour them.
var streamArguments = []string{"x-max-age", "x-stream-max-segment-size-bytes", "x-stream-filter-size-bytes", "x-initial-cluster-size"}

var locators = []string{"client-local", "balanced", "random", "least-leaders", "min-masters"}

// QueueArguments returns the names of the queue arguments that Leveret knows.
func QueueArguments() []string {
	names := []string{argQueueType}
	for _, arg := range queueArguments {
		names = append(names, arg.name)
	}
	return names
}

// ExchangeArguments returns the names of the exchange arguments that Leveret knows.
func ExchangeArguments() []string {
	return []string{argAlternate, argDelayedType, argHashHeader, argHashProperty}
}

func duration(least int64, field func(*Settings) *time.Duration) setter {
	return func(s *Settings, f wire.Field) (err error) {
		*field(s), err = Milliseconds(f, least)
		return err
	}
}

func choice(options ...string) setter {
	return func(_ *Settings, f wire.Field) error {
		_, err := asChoice(f, options...)
		return err
	}
}

func integer(least, most int64) setter {
	return func(_ *Settings, f wire.Field) error {
		_, err := asInt(f, least, most)
		return err
	}
}

package topology

import (
	"errors"
	"fmt"
	"math"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	argQueueType     = "x-queue-type"
	argQueueMode     = "x-queue-mode"
	argDeadLetterKey = "x-dead-letter-routing-key"
	// ArgConsumerTimeout is an argument of queues and of consumers.
	ArgConsumerTimeout = "x-consumer-timeout"

	// MaxMilliseconds is the longest TTL: ten years.
	MaxMilliseconds = 315_360_000_000

	quorumDeliveryLimit = 20
)

// Settings is a queue's arguments, understood. It never changes.
type Settings struct {
	queue.Config
	// DeadLetterExchange counts if Config.DeadLetters is set.
	DeadLetterExchange string
	// DeadLetterKey counts if Rekeys is set.
	DeadLetterKey string
	Rekeys        bool
	// ConsumerTimeout is how long a delivery may stay unacked, or 0 for ever.
	ConsumerTimeout time.Duration
}

var defaultSettings = Settings{Config: queue.DefaultConfig()}

// queueArgument is one argument that Leveret knows. Others are kept and ignored.
type queueArgument struct {
	name string
	// compared says that a redeclare must give the same value.
	compared bool
	set      func(s *Settings, f wire.Field) error
}

var queueArguments = []queueArgument{
	{"x-expires", true, func(s *Settings, f wire.Field) (err error) {
		s.Expires, err = Milliseconds(f, 1)
		return err
	}},
	{"x-message-ttl", true, func(s *Settings, f wire.Field) (err error) {
		s.MessageTTL, err = Milliseconds(f, 0)
		return err
	}},
	{"x-dead-letter-exchange", true, func(s *Settings, f wire.Field) (err error) {
		s.DeadLetters = true
		s.DeadLetterExchange, err = asName(f)
		return err
	}},
	{argDeadLetterKey, true, func(s *Settings, f wire.Field) (err error) {
		s.Rekeys = true
		s.DeadLetterKey, err = asName(f)
		return err
	}},
	{"x-max-length", true, func(s *Settings, f wire.Field) (err error) {
		s.MaxLength, err = asInt(f, 0, math.MaxInt64)
		return err
	}},
	{"x-max-length-bytes", true, func(s *Settings, f wire.Field) (err error) {
		s.MaxBytes, err = asInt(f, 0, math.MaxInt64)
		return err
	}},
	{"x-max-priority", true, func(s *Settings, f wire.Field) error {
		n, err := asInt(f, 0, math.MaxUint8)
		s.MaxPriority = uint8(n)
		return err
	}},
	{"x-overflow", true, func(s *Settings, f wire.Field) error {
		i, err := asChoice(f, "drop-head", "reject-publish", "reject-publish-dlx")
		s.Overflow = queue.Overflow(i)
		return err
	}},
	{"x-single-active-consumer", true, func(s *Settings, f wire.Field) error {
		var ok bool
		if s.SingleActive, ok = f.Bool(); !ok {
			return errors.New("it must be a boolean")
		}
		return nil
	}},
	{"x-delivery-limit", true, func(s *Settings, f wire.Field) (err error) {
		if s.DeliveryLimit, err = asInt(f, math.MinInt64, math.MaxInt64); s.DeliveryLimit < 0 {
			s.DeliveryLimit = queue.Unlimited
		}
		return err
	}},
	{ArgConsumerTimeout, false, func(s *Settings, f wire.Field) (err error) {
		s.ConsumerTimeout, err = Milliseconds(f, 0)
		return err
	}},
	// These ask for what every Leveret queue does anyway: it pages to disk as
	// needed, dead-letters without loss, and lives on the one node.
	{argQueueMode, true, choice("default", "lazy")},
	{"x-queue-version", true, func(_ *Settings, f wire.Field) error {
		_, err := asInt(f, 1, 2)
		return err
	}},
	{"x-dead-letter-strategy", true, choice("at-most-once", "at-least-once")},
	{"x-queue-leader-locator", true, choice(locators...)},
	{"x-queue-master-locator", true, choice(locators...)},
}

var locators = []string{"client-local", "balanced", "random", "least-leaders", "min-masters"}

func choice(options ...string) func(*Settings, wire.Field) error {
	return func(_ *Settings, f wire.Field) error {
		_, err := asChoice(f, options...)
		return err
	}
}

// settings checks the spec's arguments and returns what they mean.
func (s *QueueSpec) settings(v *VHost) (*Settings, error) {
	settings := defaultSettings
	if s.Type == Quorum {
		settings.Quorum, settings.DeliveryLimit = true, quorumDeliveryLimit
	}
	for _, arg := range queueArguments {
		if f, ok := s.Arguments.Get(arg.name); ok {
			if err := arg.set(&settings, f); err != nil {
				return nil, invalidArgument(arg.name, v.Describe("queue", s.Name), err)
			}
		}
	}
	if settings.Rekeys && !settings.DeadLetters {
		return nil, invalidArgument(argDeadLetterKey, v.Describe("queue", s.Name), errors.New("there is no x-dead-letter-exchange"))
	}
	if settings == defaultSettings {
		return &defaultSettings, nil
	}
	return new(settings), nil
}

func (s *QueueSpec) resolveType(v *VHost) error {
	s.Type = Classic
	f, ok := s.Arguments.Get(argQueueType)
	if !ok {
		return nil
	}
	types := []string{Classic, Quorum}
	i, err := asChoice(f, types...)
	if err != nil {
		return invalidArgument(argQueueType, v.Describe("queue", s.Name), fmt.Errorf("unsupported queue type: %w", err))
	}
	s.Type = types[i]
	return nil
}

// checkQuorum applies that type's rules to a new queue.
func (s *QueueSpec) checkQuorum(v *VHost, generated bool) error {
	if s.Type != Quorum {
		return nil
	}
	q := v.Describe("queue", s.Name)
	for _, rule := range []struct {
		broken   bool
		property string
	}{{s.AutoDelete, "auto-delete"}, {s.Exclusive, "exclusive-owner"}, {!s.Durable, "non-durable"}, {generated, "server-named"}} {
		if rule.broken {
			return wire.Errorf(wire.PreconditionFailed, "invalid property '%s' for %s of type quorum", rule.property, q)
		}
	}
	if _, ok := s.Arguments.Get(argQueueMode); ok {
		return invalidArgument(argQueueMode, q, errors.New("a quorum queue has no modes"))
	}
	return nil
}

func invalidArgument(name, of string, cause error) error {
	return wire.Errorf(wire.PreconditionFailed, "invalid arg '%s' for %s: %s", name, of, cause)
}

func asInt(f wire.Field, least, most int64) (int64, error) {
	n, ok := f.Int()
	switch {
	case !ok:
		return 0, fmt.Errorf("'%s' is not an integer", f)
	case n < least:
		return 0, fmt.Errorf("%d is less than %d", n, least)
	case n > most:
		return 0, fmt.Errorf("%d is more than %d", n, most)
	}
	return n, nil
}

// Milliseconds reads an argument that is a time, of at least the given length.
func Milliseconds(f wire.Field, least int64) (time.Duration, error) {
	n, err := asInt(f, least, MaxMilliseconds)
	return time.Duration(n) * time.Millisecond, err
}

// asName reads the name of an exchange, or a routing key.
func asName(f wire.Field) (string, error) {
	text, ok := f.Text()
	if !ok {
		return "", fmt.Errorf("'%s' is not a string", f)
	}
	if len(text) > wire.MaxShortString {
		return "", fmt.Errorf("it is longer than %d bytes", wire.MaxShortString)
	}
	return string(text), nil
}

func asChoice(f wire.Field, options ...string) (int, error) {
	text, _ := f.Text()
	if i := slices.Index(options, string(text)); i >= 0 {
		return i, nil
	}
	return 0, fmt.Errorf("'%s' is not one of %s", f, strings.Join(options, ", "))
}

func sameValue[T comparable](of fmt.Stringer, name string, received, current T) error {
	if received == current {
		return nil
	}
	return inequivalent(of, name, fmt.Sprintf("'%v'", received), fmt.Sprintf("'%v'", current))
}

func sameArgument(of fmt.Stringer, name string, received, current wire.Table) error {
	x, given := received.Get(name)
	y, held := current.Get(name)
	if given == held && (!given || x.Equal(y)) {
		return nil
	}
	show := func(f wire.Field, present bool) string {
		if !present {
			return "none"
		}
		return "'" + f.String() + "'"
	}
	return inequivalent(of, name, show(x, given), show(y, held))
}

func inequivalent(of fmt.Stringer, name, received, current string) error {
	return wire.Errorf(wire.PreconditionFailed, "inequivalent arg '%s' for %s: received %s but current is %s", name, of, received, current)
}

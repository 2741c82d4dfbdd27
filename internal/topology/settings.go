package topology

import (
	"errors"
	"fmt"
	"iter"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	quorumDeliveryLimit = 20
	// defaultRetryWait applies when a policy asks for retries and names no wait.
	defaultRetryWait = time.Second
)

// Settings is what a queue's arguments and policies say together. It never changes.
type Settings struct {
	queue.Config
	// DeadLetterExchange counts if Config.DeadLetters is set.
	DeadLetterExchange string
	// DeadLetterKey counts if Rekeys is set.
	DeadLetterKey string
	Rekeys        bool
	// ConsumerTimeout is how long a delivery may stay unacked, or 0 for ever.
	ConsumerTimeout time.Duration
	// RetryMin is 0 if the queue does not delay retries, and RetryMax if nothing caps the wait.
	RetryMin, RetryMax time.Duration
	// Policy and OperatorPolicy govern the queue, and may be nil.
	Policy, OperatorPolicy *Policy

	delaysFailed, delaysReturned, retryTypeGiven bool
}

var defaultSettings = Settings{Config: queue.DefaultConfig()}

// RetryWait is how long a message waits after it has been requeued that often.
func (s *Settings) RetryWait(returns int64) time.Duration {
	const longest = MaxMilliseconds * time.Millisecond
	wait := longest
	if s.RetryMin == 0 || returns < int64(longest/s.RetryMin) {
		wait = s.RetryMin * time.Duration(returns)
	}
	if s.RetryMax > 0 {
		wait = min(wait, s.RetryMax)
	}
	return wait
}

// Source is where a setting came from.
type Source string

// The sources.
const (
	FromArgument       Source = "argument"
	FromPolicy         Source = "policy"
	FromOperatorPolicy Source = "operator_policy"
)

// Setting is one value in force, under its name as an argument.
type Setting struct {
	Name   string
	Value  wire.Field
	Source Source
}

// Effective returns the queue's settings that are in force, and where each came from.
func (q *Queue) Effective() (all []Setting) {
	s := q.Settings()
	for _, setting := range q.resolve(s.Policy, s.OperatorPolicy) {
		all = append(all, setting)
	}
	return all
}

// PolicyDefinition returns what the queue's two policies say together, whatever
// its arguments do, under a policy's keys.
func (s *Settings) PolicyDefinition() (t wire.Table) {
	if s.Policy == nil && s.OperatorPolicy == nil {
		return nil
	}
	for arg, setting := range new(QueueSpec).resolve(s.Policy, s.OperatorPolicy) {
		t = t.Append(arg.key(), setting.Value)
	}
	return t
}

// resolve applies RabbitMQ's precedence. Of limits, the lowest wins. Otherwise an
// argument beats a policy, and an operator policy beats an ordinary one. The one
// exception is a quorum queue's overflow, where either policy beats the argument.
func (s *QueueSpec) resolve(policy, operator *Policy) iter.Seq2[*queueArgument, Setting] {
	return func(yield func(*queueArgument, Setting) bool) {
		for i := range queueArguments {
			arg := &queueArguments[i]
			best := Setting{Name: arg.name}
			yields := arg.name == argOverflow && s.Type == Quorum
			offer := func(source Source, f wire.Field, given bool) {
				if given && (best.Source == "" || yields && best.Source == FromArgument || arg.has(lowestWins) && lower(f, best.Value)) {
					best.Value, best.Source = f, source
				}
			}
			f, given := s.Arguments.Get(arg.name)
			offer(FromArgument, f, given && (!arg.has(unchecked) || arg.set(new(Settings), f) == nil))
			f, given = operator.value(arg.key())
			offer(FromOperatorPolicy, f, given)
			f, given = policy.value(arg.key())
			offer(FromPolicy, f, given)
			if best.Source != "" && !yield(arg, best) {
				return
			}
		}
	}
}

// lower compares two limits, of which a negative one is no limit.
func lower(x, y wire.Field) bool {
	a, _ := x.Int()
	b, _ := y.Int()
	return uint64(a) < uint64(b)
}

// effectiveSettings returns the settings of a queue in v whose arguments have
// been checked.
func (s *QueueSpec) effectiveSettings(v *VHost) *Settings {
	settings := defaultSettings
	settings.Policy = v.policyFor(s.Name, false, "queues", s.Type+"_queues")
	settings.OperatorPolicy = v.policyFor(s.Name, true, "queues", s.Type+"_queues")
	if s.Type == Quorum {
		settings.Quorum, settings.StoresAll, settings.DeliveryLimit = true, true, quorumDeliveryLimit
	}
	for arg, setting := range s.resolve(settings.Policy, settings.OperatorPolicy) {
		_ = arg.set(&settings, setting.Value) // arguments and policies have both been checked
	}
	settings.settleRetries()
	if settings == defaultSettings {
		return &defaultSettings
	}
	return new(settings)
}

func (s *Settings) settleRetries() {
	// A wait with no type can only mean that it is wanted.
	all := !s.retryTypeGiven && s.RetryMin > 0
	s.RetryFailed, s.RetryReturned = s.delaysFailed || all, s.delaysReturned || all
	s.RetryAbandoned = s.RetryFailed
	switch {
	case s.RetryFailed || s.RetryReturned:
		if s.RetryMin == 0 {
			s.RetryMin = defaultRetryWait
		}
	case s.Quorum && s.DeliveryLimit == queue.Unlimited:
		// With no limit to stop a poison message, RabbitMQ requeues to the back,
		// so that the others get their turn. That is a retry with no wait. What a
		// consumer leaves behind keeps its place.
		s.RetryFailed, s.RetryReturned, s.RetryMin = true, true, 0
	default:
		s.RetryMin = 0
	}
}

func (s *QueueSpec) checkArguments(v *VHost) error {
	if len(s.Arguments) == 0 {
		return nil
	}
	var settings Settings
	for arg, setting := range s.resolve(nil, nil) {
		if err := arg.set(&settings, setting.Value); err != nil {
			return invalidArgument(arg.name, v.Describe("queue", s.Name), err)
		}
	}
	for _, name := range streamArguments {
		if _, given := s.Arguments.Get(name); given {
			return invalidArgument(name, v.Describe("queue", s.Name), errors.New("it is for streams"))
		}
	}
	switch {
	case settings.Rekeys && !settings.DeadLetters:
		return invalidArgument(argDeadLetterKey, v.Describe("queue", s.Name), errors.New("there is no "+argDeadLetterExchange))
	case (settings.delaysFailed || settings.delaysReturned) && settings.RetryMin == 0:
		return invalidArgument(argRetryType, v.Describe("queue", s.Name), errors.New("there is no "+argRetryMin))
	}
	return nil
}

// DeadLetterArgument returns the dead-letter exchange that the arguments name.
func (s *QueueSpec) DeadLetterArgument() (string, bool) {
	f, ok := s.Arguments.Get(argDeadLetterExchange)
	return string(f.Data), ok
}

// resolveType fills in Type. A declaration that names none gets the vhost's
// default, where that is possible, or matches a queue that got it so.
func (s *QueueSpec) resolveType(v *VHost, existing *Queue) error {
	f, named := s.Arguments.Get(argQueueType)
	if named {
		i, err := asChoice(f, queueTypes...)
		if err != nil {
			return invalidArgument(argQueueType, v.Describe("queue", s.Name), fmt.Errorf("unsupported queue type: %w", err))
		}
		s.Type = queueTypes[i]
		return nil
	}
	if existing != nil {
		if _, named = existing.Arguments.Get(argQueueType); !named {
			s.Type = existing.Type
			return nil
		}
	}
	if s.Type = v.DefaultQueueType(); s.checkType(v) != nil {
		s.Type = Classic
	}
	return nil
}

// checkType applies its type's rules to a new queue.
func (s *QueueSpec) checkType(v *VHost) error {
	for i := range queueArguments {
		if arg := &queueArguments[i]; !arg.suits(s.Type) {
			if _, given := s.Arguments.Get(arg.name); given {
				return invalidArgument(arg.name, v.Describe("queue", s.Name), fmt.Errorf("a %s queue does not take it", s.Type))
			}
		}
	}
	if s.Type != Quorum {
		return nil
	}
	q := v.Describe("queue", s.Name)
	for _, rule := range []struct {
		broken   bool
		property string
	}{{s.AutoDelete, "auto-delete"}, {s.Exclusive, "exclusive-owner"}, {!s.Durable, "non-durable"}, {s.generated, "server-named"}} {
		if rule.broken {
			return invalid("invalid property '%s' for %s of type quorum", rule.property, q)
		}
	}
	return nil
}

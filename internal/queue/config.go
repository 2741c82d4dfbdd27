package queue

import (
	"math"
	"time"
)

const (
	// Forever is the duration that never passes.
	Forever time.Duration = math.MaxInt64
	// Unlimited is the count that is never reached.
	Unlimited int64 = math.MaxInt64
)

// Overflow is what a full queue does with one more message.
type Overflow uint8

// The overflow modes of x-overflow.
const (
	DropHead Overflow = iota
	RejectPublish
	RejectPublishDLX
)

// Config is the rules of one queue. Start from DefaultConfig.
type Config struct {
	MessageTTL time.Duration
	// Expires is how long the queue may go unused.
	Expires time.Duration
	// MaxLength and MaxBytes bound the ready messages, and their bodies.
	MaxLength, MaxBytes int64
	// DeliveryLimit is how often a message may be requeued.
	DeliveryLimit int64
	Overflow      Overflow
	MaxPriority   uint8
	// Quorum gives the queue that type's habits: it counts deliveries, redelivers in
	// the order of return, has two priority levels unless MaxPriority is set, and
	// elects its single active consumer by its own rules.
	Quorum       bool
	SingleActive bool
	// StoresAll has a durable queue keep transient messages too, as a quorum queue does.
	StoresAll bool
	// DedupWindow is how long a message id is remembered, or 0.
	DedupWindow time.Duration
	// These say which requeues take the message out of the queue, with the reason
	// Retry, in place of putting it back.
	RetryFailed, RetryReturned, RetryAbandoned bool
	// DeadLetters is set if the queue has a dead-letter exchange.
	DeadLetters bool
}

// DefaultConfig returns the rules of a queue without arguments.
func DefaultConfig() Config {
	return Config{MessageTTL: Forever, Expires: Forever, MaxLength: Unlimited, MaxBytes: Unlimited, DeliveryLimit: Unlimited}
}

func (c *Config) countsReturns() bool {
	return c.Quorum || c.DeliveryLimit != Unlimited || c.RetryFailed || c.RetryReturned
}

// Refuses reports that the queue may turn a message away, and not dead-letter it.
func (c *Config) Refuses() bool {
	return (c.MaxLength != Unlimited || c.MaxBytes != Unlimited) &&
		(c.Overflow == RejectPublish || c.Overflow == RejectPublishDLX && !c.DeadLetters)
}

func (c *Config) levelOf(it *Item) uint8 {
	const quorumHighPriority = 5
	switch {
	case c.MaxPriority > 0:
		return min(it.Priority, c.MaxPriority)
	case it.Ahead:
		return 2
	case c.Quorum && it.Priority >= quorumHighPriority:
		return 1
	}
	return 0
}

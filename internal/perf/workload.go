// Package perf is a load generator for any AMQP 0-9-1 broker.
//
// It usually shares its cores with the broker, so it pays for clock reads,
// locks, wake-ups and system calls once per batch and never per message.
// Publishers write frames that were encoded beforehand, patching only an
// eight-byte stamp; consumers read the stamps where the socket left them.
//
// A [Workload] says what to do and [Run] does it. Most workloads are presets
// of one [Shape].
package perf

import (
	"errors"
	"fmt"
	"math"
	"strings"
	"time"
)

// Kind is what a workload does with the broker.
type Kind string

// The kinds of workload.
const (
	KindStream  Kind = "stream"      // Publish and consume together, for a time.
	KindBacklog Kind = "backlog"     // Publish Count messages, then consume them.
	KindGet     Kind = "get"         // Publish Count messages, then fetch them one at a time.
	KindChurn   Kind = "queue-churn" // Declare, bind and delete a queue, for a time.
	KindConnect Kind = "connect"     // Connect, open a channel and close, for a time.
	KindQueues  Kind = "queues"      // Declare and bind Count queues, and hold them.
	KindIdle    Kind = "idle"        // Open Count connections, and hold them.
)

// AckMode is how consumers acknowledge.
type AckMode string

// The ways to acknowledge.
const (
	AckAuto     AckMode = "auto"     // No acks: the broker forgets a message as it sends it.
	AckEach     AckMode = "each"     // One ack frame for each message, in order.
	AckMultiple AckMode = "multiple" // One ack frame for all that a socket read brought.
	AckShuffled AckMode = "shuffled" // One ack frame for each message, shuffled within a socket read.
)

// The exchange types that a shape can route through.
const (
	direct  = "direct"
	fanout  = "fanout"
	topic   = "topic"
	headers = "headers"
)

// Publishers stay this close to their consumers unless Shape.Window is set.
const (
	defaultWindow      = 100_000
	defaultWindowBytes = 32 << 20
)

// Shape describes a flow of messages.
//
// Behind a direct exchange the publishers are dealt out to the queues, or the
// queues to the publishers if those are fewer, so equal numbers make separate
// flows. Behind the other types every publisher reaches every queue.
type Shape struct {
	Publishers int `json:"publishers"`
	Consumers  int `json:"consumers"` // On each queue.
	Queues     int `json:"queues"`
	Channels   int `json:"channels"` // Publishers, or consumers, that share a connection.

	Exchange string        `json:"exchange"`
	Bindings int           `json:"bindings,omitzero"` // Topic or headers bindings, dealt out to the queues.
	Delay    time.Duration `json:"delay_ns,omitzero"` // The TTL of a queue that dead-letters into each queue.

	Size       int  `json:"size"`
	Persistent bool `json:"persistent"`
	Headers    bool `json:"headers,omitzero"`    // Carry the properties and headers of a typical service.
	Priorities int  `json:"priorities,omitzero"` // Levels, used in turn.

	Rate    int `json:"rate,omitzero"`    // Messages a second from all publishers; 0 is flat out.
	Confirm int `json:"confirm,omitzero"` // Unconfirmed messages for each publisher; 0 asks for no confirms.
	Commit  int `json:"commit,omitzero"`  // Messages in each transaction; 0 uses none.
	Window  int `json:"window,omitzero"`  // Messages that publishers may be ahead of their consumers.

	Ack      AckMode `json:"ack"`
	Prefetch int     `json:"prefetch,omitzero"`

	FramePerWrite bool `json:"frame_per_write,omitzero"` // Spend a system call on each frame.
}

// Workload is one measurement.
type Workload struct {
	Name  string `json:"name"`
	About string `json:"-"`
	Kind  Kind   `json:"kind"`
	Shape `json:"shape,omitzero"`

	// QueueArgs go with each queue declared. A value is a bool, an int64 or a string.
	QueueArgs map[string]any `json:"queue_args,omitempty"`

	Count    int           `json:"count,omitzero"` // Messages, queues or connections: see Kind.
	Warmup   time.Duration `json:"warmup_ns,omitzero"`
	Duration time.Duration `json:"duration_ns,omitzero"`
	Hold     time.Duration `json:"hold_ns,omitzero"` // The pause once Count is reached, which no rate includes.
}

// Sends reports whether workloads of this kind have a Shape.
func (k Kind) Sends() bool { return k == KindStream || k == KindBacklog || k == KindGet }

// Holds reports whether workloads of this kind build up Count of something and
// hold it. The others run for Warmup and then Duration.
func (k Kind) Holds() bool { return k == KindBacklog || k == KindQueues || k == KindIdle }

// Declares reports whether workloads of this kind declare queues.
func (k Kind) Declares() bool { return k != KindConnect && k != KindIdle }

// Limits on a shape. They are the protocol's, or keep a slip of the finger from
// taking all of the machine's memory.
const (
	maxSize       = 512 << 20
	maxTapeMemory = 4 << 30
	maxClients    = 1_000_000
	maxRate       = 1_000_000_000
)

type bound struct {
	name        string
	is, min, to int
}

func checkBounds(bounds ...bound) error {
	for _, b := range bounds {
		if b.is < b.min {
			return fmt.Errorf("%s is %d, and must be at least %d", b.name, b.is, b.min)
		}
		if b.is > b.to {
			return fmt.Errorf("%s is %d, and must be at most %d", b.name, b.is, b.to)
		}
	}
	return nil
}

// Validate names the first setting that makes the workload impossible.
func (w *Workload) Validate() error {
	for name := range w.QueueArgs {
		if name == "" || len(name) > math.MaxUint8 {
			return fmt.Errorf("the name of queue argument %q must have 1 to 255 bytes", name)
		}
	}
	switch {
	case w.Warmup < 0 || w.Hold < 0:
		return errors.New("warmup and hold cannot be negative")
	case !w.Kind.Holds() && w.Duration <= 0:
		return fmt.Errorf("duration is %v, and must be above zero", w.Duration)
	case w.Kind.Holds() && w.Count < 1, w.Count < 0:
		return fmt.Errorf("count is %d, and must be at least 1", w.Count)
	case !w.Kind.Sends():
		return nil
	case w.Kind == KindBacklog && w.Consumers == 0:
		return errors.New("a backlog needs consumers to drain it")
	case w.Kind == KindGet && (w.Queues != 1 || w.Consumers != 1 || w.Prefetch > 0):
		return errors.New("get fetches from one queue with one consumer and no prefetch")
	case w.Kind != KindStream && (w.Rate > 0 || w.Window > 0):
		return fmt.Errorf("%s fills its queues before it consumes, so it takes no rate or window", w.Name)
	}
	return w.validate()
}

func (s *Shape) validate() error {
	err := checkBounds(
		bound{"publishers", s.Publishers, 1, maxClients},
		bound{"consumers", s.Consumers, 0, maxClients},
		bound{"queues", s.Queues, 1, maxClients},
		bound{"channels", s.Channels, 1, math.MaxUint16},
		bound{"bindings", s.Bindings, 0, maxClients},
		bound{"size", s.Size, 0, maxSize},
		bound{"priorities", s.Priorities, 0, math.MaxUint8 + 1},
		bound{"rate", s.Rate, 0, maxRate},
		bound{"confirm", s.Confirm, 0, math.MaxInt32},
		bound{"commit", s.Commit, 0, math.MaxInt32},
		bound{"window", s.Window, 0, math.MaxInt32},
		bound{"prefetch", s.Prefetch, 0, math.MaxUint16},
	)
	if err != nil {
		return err
	}
	matches := s.Exchange == topic || s.Exchange == headers
	switch {
	case !matches && s.Exchange != direct && s.Exchange != fanout:
		return fmt.Errorf("exchange is %q, and must be direct, fanout, topic or headers", s.Exchange)
	case s.Ack != AckAuto && s.Ack != AckEach && s.Ack != AckMultiple && s.Ack != AckShuffled:
		return fmt.Errorf("ack is %q, and must be auto, each, multiple or shuffled", s.Ack)
	case !matches && s.Bindings > 0:
		return errors.New("bindings needs a topic or headers exchange")
	case s.Bindings%s.Queues != 0:
		return fmt.Errorf("bindings is %d, and must be a multiple of the %d queues", s.Bindings, s.Queues)
	case s.Confirm > 0 && s.Commit > 0:
		return errors.New("confirm and commit exclude each other: set one of them to 0")
	case s.Prefetch > 0 && s.Ack == AckAuto:
		return errors.New("prefetch has no effect on auto-ack consumers: choose another ack mode, or set it to 0")
	case s.Window > 0 && s.Consumers == 0:
		return errors.New("window needs consumers")
	case s.Consumers > 0 && s.Commit > s.window()/s.Publishers:
		return fmt.Errorf("transactions of %d messages do not fit in a window of %d: raise window", s.Commit, s.window())
	case s.Delay < 0 || s.Delay%time.Millisecond != 0:
		return fmt.Errorf("delay is %v, and must be a whole number of milliseconds", s.Delay)
	case int64(s.Consumers)*int64(s.Queues) > maxClients:
		return fmt.Errorf("consumers times queues is over %d", maxClients)
	case s.lanes() > maxLanes:
		return fmt.Errorf("publishers times queues times priorities is over %d", maxLanes)
	case s.tapeMemory() > maxTapeMemory:
		return errors.New("the publishers' messages would take over 4 GiB of memory: lower publishers, size or bindings")
	}
	return nil
}

// window is how many messages the publishers of a flow may be ahead of its consumers.
func (s *Shape) window() int {
	if s.Window > 0 {
		return s.Window
	}
	return max(1, min(defaultWindow, defaultWindowBytes/max(1, s.Size)))
}

// unsettled is how many messages a publisher sends before it needs the broker's
// answer, or 0 if it asks for none.
func (s *Shape) unsettled() int { return s.Confirm + s.Commit }

// levels is the number of priorities that messages use.
func (s *Shape) levels() int { return max(1, s.Priorities) }

// lanes is the number of separately ordered sequences: see stamp.
func (s *Shape) lanes() int64 {
	pairs := int64(s.Publishers) * int64(s.Queues)
	switch s.Exchange {
	case direct:
		pairs = int64(max(s.Publishers, s.Queues))
	case fanout:
		pairs = int64(s.Publishers)
	}
	return pairs * int64(s.levels())
}

// tapeMemory is roughly the bytes that it takes to encode a period of every publisher.
func (s *Shape) tapeMemory() float64 {
	const framing = 128
	messages := float64(s.lanes()) * float64(s.bindingsPerQueue())
	if s.Size >= largeBody {
		return messages*framing + float64(s.Publishers)*float64(s.Size)
	}
	return messages * float64(framing+s.Size)
}

// Lookup returns the preset of that name.
func Lookup(name string) (Workload, error) {
	var names []string
	for _, w := range Presets() {
		if w.Name == name {
			return w, nil
		}
		names = append(names, w.Name)
	}
	return Workload{}, fmt.Errorf("no workload is named %q: choose from %s", name, strings.Join(names, ", "))
}

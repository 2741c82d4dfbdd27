package cli

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/perf"
)

// perfCmd is leveret perf. A flag that is a nil pointer was not given, and
// leaves the workload's own setting alone.
type perfCmd struct {
	Workload string `arg:"" help:"One of the workloads above."`

	URI       string        `default:"amqp://guest:guest@127.0.0.1:5672/" env:"LEVERET_PERF_URI" help:"The broker: amqp:// or amqps://."`
	JSON      bool          `help:"Print the result as JSON."`
	Timeout   time.Duration `default:"30s" help:"Fail when nothing moves for this long."`
	BrokerPID int           `name:"broker-pid" placeholder:"PID" help:"Report the memory of this process (Linux)."`

	Duration *time.Duration `group:"Length" placeholder:"TIME" help:"How long to measure (4s)."`
	Warmup   *time.Duration `group:"Length" placeholder:"TIME" help:"How long to run before that (1s)."`
	Count    *int           `group:"Length" placeholder:"N" help:"Messages for backlog and get, queues for queues, connections for idle."`
	Hold     *time.Duration `group:"Length" placeholder:"TIME" help:"How long backlog, queues and idle keep what they have built."`

	Publishers    *int  `group:"Clients" placeholder:"N" help:"Publishers in all."`
	Consumers     *int  `group:"Clients" placeholder:"N" help:"Consumers on each queue; may be 0."`
	Channels      *int  `group:"Clients" placeholder:"N" help:"Publishers, or consumers, on each connection, each with a channel."`
	FramePerWrite *bool `group:"Clients" help:"Write each frame with a system call of its own, as some clients do."`

	Queues   *int           `group:"Topology" placeholder:"N" help:"Durable queues."`
	Exchange *string        `group:"Topology" placeholder:"TYPE" help:"direct, fanout, topic or headers."`
	Bindings *int           `group:"Topology" placeholder:"N" help:"Topic or headers bindings in all."`
	Delay    *time.Duration `group:"Topology" placeholder:"TIME" help:"Pass messages through a queue with this TTL first."`
	QueueArg []string       `group:"Topology" placeholder:"KEY=VALUE" sep:"none" help:"A queue argument; may be repeated."`

	Size       *byteSize `group:"Publishing" placeholder:"SIZE" help:"Of a body: 0, 200, 4KiB, 16MiB."`
	Rate       *int      `group:"Publishing" placeholder:"N" help:"Messages a second in all, with latency percentiles; 0 is flat out."`
	Persistent *bool     `group:"Publishing" negatable:"" help:"Use delivery-mode 2."`
	Headers    *bool     `group:"Publishing" help:"Add the properties and headers of a typical service."`
	Priorities *int      `group:"Publishing" placeholder:"N" help:"Priority levels, used in turn."`
	Confirm    *int      `group:"Publishing" placeholder:"N" help:"Unconfirmed messages for each publisher; 0 is no confirms."`
	Commit     *int      `group:"Publishing" placeholder:"N" help:"Messages in each transaction; 0 is no transactions."`
	Window     *int      `group:"Publishing" placeholder:"N" help:"Messages that publishers may be ahead of consumers (100,000 or 32 MiB)."`

	Ack      *perf.AckMode `group:"Consuming" placeholder:"MODE" help:"auto, each, multiple or shuffled."`
	Prefetch *int          `group:"Consuming" placeholder:"N" help:"Unacked messages for each consumer; 0 is no limit."`
}

// Help lists the workloads, and examples.
func (*perfCmd) Help() string {
	var b strings.Builder
	b.WriteString("Works with any AMQP 0-9-1 broker. It checks that every message arrives once and in order, " +
		"and removes the queues and exchanges that it declares. Flags change the workload's own settings.\n\nWorkloads:\n\n")
	for _, w := range perf.Presets() {
		fmt.Fprintf(&b, "  %-12s %s\n", w.Name, w.About)
	}
	b.WriteString(`
Examples:

  leveret perf safe
  leveret perf safe --rate 15000 --duration 30s
  leveret perf acked --uri amqps://app:secret@mq.example.com/test --json
  leveret perf custom --publishers 50 --size 4KiB --headers --ack each
  leveret perf backlog --count 20000000`)
	return b.String()
}

// Run prints live lines to Err and the result to Out.
func (c *perfCmd) Run(ctx context.Context, out *streams) error {
	w, err := c.workload()
	if err != nil {
		return err
	}
	if c.Timeout <= 0 {
		return errors.New("--timeout must be above zero")
	}
	result, err := perf.Run(ctx, w, perf.Options{
		URI: c.URI, Timeout: c.Timeout, BrokerPID: c.BrokerPID,
		Progress: func(s perf.Sample) { fmt.Fprintln(out.Err, s) },
	})
	if err != nil {
		return err
	}
	if c.JSON {
		encoder := json.NewEncoder(out.Out)
		encoder.SetIndent("", "  ")
		return encoder.Encode(result)
	}
	_, err = fmt.Fprint(out.Out, result)
	return err
}

// workload is the preset with the flags applied.
func (c *perfCmd) workload() (perf.Workload, error) {
	w, err := perf.Lookup(c.Workload)
	if err != nil {
		return w, err
	}
	if c.Ack != nil && *c.Ack == perf.AckAuto {
		w.Prefetch = 0 // The preset's went with its acks.
	}
	if c.Size != nil {
		w.Size = int(*c.Size)
	}
	sends, holds := w.Kind.Sends(), w.Kind.Holds()
	for _, flag := range []struct {
		name           string
		given, applies bool
	}{
		{"duration", override(&w.Duration, c.Duration), !holds},
		{"warmup", override(&w.Warmup, c.Warmup), !holds},
		{"count", override(&w.Count, c.Count), holds || w.Kind == perf.KindGet},
		{"hold", override(&w.Hold, c.Hold), holds},
		{"publishers", override(&w.Publishers, c.Publishers), sends},
		{"consumers", override(&w.Consumers, c.Consumers), sends},
		{"channels", override(&w.Channels, c.Channels), sends},
		{"frame-per-write", override(&w.FramePerWrite, c.FramePerWrite), sends},
		{"queues", override(&w.Queues, c.Queues), sends},
		{"exchange", override(&w.Exchange, c.Exchange), sends},
		{"bindings", override(&w.Bindings, c.Bindings), sends},
		{"delay", override(&w.Delay, c.Delay), sends},
		{"queue-arg", len(c.QueueArg) > 0, w.Kind.Declares()},
		{"size", c.Size != nil, sends},
		{"rate", override(&w.Rate, c.Rate), sends},
		{"persistent", override(&w.Persistent, c.Persistent), sends},
		{"headers", override(&w.Headers, c.Headers), sends},
		{"priorities", override(&w.Priorities, c.Priorities), sends},
		{"confirm", override(&w.Confirm, c.Confirm), sends},
		{"commit", override(&w.Commit, c.Commit), sends},
		{"window", override(&w.Window, c.Window), sends},
		{"ack", override(&w.Ack, c.Ack), sends},
		{"prefetch", override(&w.Prefetch, c.Prefetch), sends},
	} {
		if flag.given && !flag.applies {
			return w, fmt.Errorf("--%s does not apply to the workload %s", flag.name, w.Name)
		}
	}
	for _, arg := range c.QueueArg {
		key, text, ok := strings.Cut(arg, "=")
		if !ok {
			return w, fmt.Errorf("--queue-arg %q is not KEY=VALUE", arg)
		}
		if w.QueueArgs == nil {
			w.QueueArgs = map[string]any{}
		}
		w.QueueArgs[key] = queueArgValue(text)
	}
	return w, nil
}

// override sets setting to flag if that was given, and reports whether it was.
func override[T any](setting, flag *T) bool {
	if flag != nil {
		*setting = *flag
	}
	return flag != nil
}

// queueArgValue reads an integer or a boolean as such, and the rest as a string.
func queueArgValue(text string) any {
	if n, err := strconv.ParseInt(text, 10, 64); err == nil {
		return n
	}
	if text == "true" || text == "false" {
		return text == "true"
	}
	return text
}

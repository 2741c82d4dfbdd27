package perf

import (
	"context"
	"errors"
	"strings"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/wire"
)

// Brief returns a preset cut down to a test's length.
func Brief(t testing.TB, name string) Workload {
	t.Helper()
	w, err := Lookup(name)
	if err != nil {
		t.Fatal(err)
	}
	w.Warmup, w.Hold = 0, 0
	if w.Kind.Holds() {
		w.Count = 100
	} else {
		w.Duration = 100 * time.Millisecond
	}
	return w
}

func TestABrokersFaultFailsTheRunByName(t *testing.T) {
	copies := func(of uint64, count int) func(uint64) int {
		return func(n uint64) int {
			if n == of {
				return count
			}
			return 1
		}
	}
	answer := func(m wire.Method) func(uint64) wire.Method { return func(uint64) wire.Method { return m } }
	for name, test := range map[string]struct {
		relay *relay
		want  string
	}{
		"loss":          {&relay{onDeliver: copies(3, 0)}, "a gap: message 4 arrived when 3 was next"},
		"duplicate":     {&relay{onDeliver: copies(3, 2)}, "message 3 arrived after 3"},
		"last lost":     {&relay{onDeliver: copies(9, 0)}, "9 delivered; some of the 10 deliveries never came"},
		"last doubled":  {&relay{onDeliver: copies(9, 2)}, "message 9 arrived after 9"},
		"nack":          {&relay{onConfirm: answer(&wire.BasicNack{DeliveryTag: 1})}, "nacked a publisher's message 1"},
		"no confirms":   {&relay{onConfirm: answer(nil)}, "with 10 published, 0 confirmed"},
		"confirm twice": {&relay{onConfirm: answer(&wire.BasicAck{DeliveryTag: 1})}, "confirmed message 1 twice"},
		"wild confirm":  {&relay{onConfirm: answer(&wire.BasicAck{DeliveryTag: 99})}, "message 99, which was not sent"},
		"blocked":       {&relay{onConfirm: answer(&wire.ConnectionBlocked{Reason: "low on disk"})}, `blocked a publisher: "low on disk"`},
		"channel error": {&relay{onConfirm: answer(&wire.ChannelClose{ReplyCode: 406, ReplyText: "too\nlarge"})}, `406 "too\nlarge"`},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			w := Brief(t, "safe")
			w.Rate = 100 // Ten messages.
			_, err := Run(t.Context(), w, Options{URI: test.relay.start(t), Timeout: time.Second})
			if err == nil || !strings.Contains(err.Error(), test.want) {
				t.Errorf("the run ended with %v, want %q", err, test.want)
			}
			if left := test.relay.declared.Load(); left != 0 {
				t.Errorf("%d queues and exchanges are left", left)
			}
		})
	}
}

func TestAnInterruptedRunRemovesWhatItDeclared(t *testing.T) {
	for _, name := range []string{"small", "round-trip"} {
		t.Run(name, func(t *testing.T) {
			ctx, interrupt := context.WithCancel(t.Context())
			r := &relay{onDeliver: func(uint64) int {
				interrupt()
				return 0
			}}
			w := Brief(t, name)
			w.Duration = time.Hour
			if _, err := Run(ctx, w, Options{URI: r.start(t)}); !errors.Is(err, ErrInterrupted) {
				t.Errorf("the run ended with %v", err)
			}
			if left := r.declared.Load(); left != 0 {
				t.Errorf("%d queues and exchanges are left", left)
			}
		})
	}
}

func TestLatencyCountsFromWhenAMessageWasDue(t *testing.T) {
	// With one message unconfirmed, only the first is sent before the pause ends.
	// Counted from sending, every other would look quick.
	const pause = 200 * time.Millisecond
	r := &relay{onDeliver: func(n uint64) int {
		if n == 0 {
			time.Sleep(pause)
		}
		return 1
	}}
	w := Brief(t, "one-by-one")
	w.Rate = 200
	result, err := Run(t.Context(), w, Options{URI: r.start(t)})
	if err != nil {
		t.Fatal(err)
	}
	for _, latency := range []*Latency{result.ConfirmLatency, result.DeliveryLatency} {
		if latency.Count != 20 || latency.P50 < pause-w.Duration {
			t.Errorf("latencies of %d messages are %v", latency.Count, latency)
		}
	}
}

func TestPublishersStayWithinTheWindow(t *testing.T) {
	w := Brief(t, "small")
	w.Window = 40
	r := &relay{onDeliver: func(uint64) int { return 0 }}
	_, err := Run(t.Context(), w, Options{URI: r.start(t), Timeout: 500 * time.Millisecond})
	if err == nil || !strings.Contains(err.Error(), "with 40 published") {
		t.Errorf("the run ended with %v", err)
	}
}

func TestTheSummaryShowsNoPasswordOrControlCharacter(t *testing.T) {
	result, err := Run(t.Context(), Brief(t, "acked"), Options{URI: new(relay).start(t)})
	if err != nil {
		t.Fatal(err)
	}
	if summary := result.String(); strings.Contains(summary, "secret") || !strings.Contains(summary, "Relay  at amqp://guest@") {
		t.Error(summary)
	}
}

// BenchmarkGenerator shows the most that the generator can measure on this
// machine. Its cores include the relay's.
func BenchmarkGenerator(b *testing.B) {
	for _, name := range []string{"small", "acked", "safe", "one-by-one", "large", "round-trip", "connect"} {
		b.Run(name, func(b *testing.B) {
			w, uri := Brief(b, name), new(relay).start(b)
			w.Duration = time.Second
			var result *Result
			for b.Loop() {
				var err error
				if result, err = Run(b.Context(), w, Options{URI: uri}); err != nil {
					b.Fatal(err)
				}
			}
			b.ReportMetric(result.Rate, result.Unit+"/s")
			b.ReportMetric(result.GeneratorCores, "cores")
		})
	}
}

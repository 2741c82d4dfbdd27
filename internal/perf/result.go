package perf

import (
	"fmt"
	"math"
	"strconv"
	"strings"
	"time"
)

// Result is what a run measured.
type Result struct {
	Workload Workload `json:"workload"`
	Broker   Broker   `json:"broker"`

	Rate    float64       `json:"rate"` // Of Unit, a second, over Elapsed.
	Unit    string        `json:"unit"`
	Elapsed time.Duration `json:"elapsed_ns"`

	FillRate  float64 `json:"fill_rate,omitzero"` // For a backlog.
	DrainRate float64 `json:"drain_rate,omitzero"`

	// The totals include the warm-up and the drain.
	Published int64 `json:"published"`
	Confirmed int64 `json:"confirmed"` // Or committed.
	Delivered int64 `json:"delivered"`

	// At a fixed rate.
	ConfirmLatency  *Latency `json:"confirm_latency,omitempty"`
	DeliveryLatency *Latency `json:"delivery_latency,omitempty"`
	Unsent          int64    `json:"unsent,omitzero"` // Messages that fell due and were never sent.

	Memory         *Memory `json:"memory,omitempty"`
	GeneratorCores float64 `json:"generator_cores,omitzero"` // The processor time of this process, over Elapsed.
}

// Broker is who was measured.
type Broker struct {
	URI     string `json:"uri"` // Without the password.
	Product string `json:"product"`
	Version string `json:"version"`
}

// MemoryEach is the broker's growth for each thing that the workload held.
func (r *Result) MemoryEach() float64 {
	return float64(r.Memory.Loaded-r.Memory.Before) / float64(r.Workload.Count)
}

// String is the summary for people.
func (r *Result) String() string {
	var b strings.Builder
	line := func(label, format string, args ...any) {
		fmt.Fprintf(&b, "%-10s %s\n", label, fmt.Sprintf(format, args...))
	}
	line("workload", "%s", r.Workload.Name)
	if r.Workload.Kind.Sends() {
		line("shape", "%v", &r.Workload.Shape)
	}
	line("broker", "%s %s at %s", r.Broker.Product, r.Broker.Version, r.Broker.URI)
	rate := fmt.Sprintf("%s %s/s", FormatCount(r.Rate), r.Unit)
	if r.Workload.Size > 0 {
		rate += fmt.Sprintf(" (%s/s)", FormatBytes(r.Rate*float64(r.Workload.Size)))
	}
	line("rate", "%s over %s", rate, FormatDuration(r.Elapsed))
	if r.FillRate > 0 {
		line("fill", "%s messages/s", FormatCount(r.FillRate))
		line("drain", "%s deliveries/s", FormatCount(r.DrainRate))
	}
	if r.ConfirmLatency != nil {
		line("confirm", "%v", r.ConfirmLatency)
	}
	if r.DeliveryLatency != nil {
		line("delivery", "%v", r.DeliveryLatency)
	}
	if r.Unsent > 0 {
		line("behind", "%s messages fell due and were never sent, so the latencies are too low", FormatCount(float64(r.Unsent)))
	}
	if r.Published > 0 {
		line("checked", "%s published, %s confirmed, %s delivered; none lost, doubled or out of order",
			FormatCount(float64(r.Published)), FormatCount(float64(r.Confirmed)), FormatCount(float64(r.Delivered)))
	}
	if m := r.Memory; m != nil {
		text := fmt.Sprintf("%s before, %s loaded", FormatBytes(float64(m.Before)), FormatBytes(float64(m.Loaded)))
		if r.Workload.Kind.Holds() {
			text += fmt.Sprintf(", %s more for each of %s", FormatBytes(r.MemoryEach()), FormatCount(float64(r.Workload.Count)))
		}
		line("memory", "%s", text)
	}
	if r.GeneratorCores > 0 {
		line("generator", "%.2f cores", r.GeneratorCores)
	}
	return b.String()
}

// String lists the settings that are in force.
func (s *Shape) String() string {
	parts := []string{FormatBytes(float64(s.Size))}
	add := func(when bool, format string, args ...any) {
		if when {
			parts = append(parts, fmt.Sprintf(format, args...))
		}
	}
	add(s.Persistent, "persistent")
	add(s.Headers, "headers")
	add(true, "publishers %d, %s, queues %d, consumers %d", s.Publishers, s.Exchange, s.Queues, s.Consumers*s.Queues)
	add(s.Channels > 1, "channels %d", s.Channels)
	add(s.Bindings > 0, "bindings %d", s.Bindings)
	add(s.Priorities > 0, "priorities %d", s.Priorities)
	add(s.Delay > 0, "delay %v", s.Delay)
	add(s.Rate > 0, "rate %d", s.Rate)
	add(s.Confirm > 0, "confirm %d", s.Confirm)
	add(s.Commit > 0, "commit %d", s.Commit)
	add(s.Window > 0, "window %d", s.Window)
	add(s.Consumers > 0, "ack %s", s.Ack)
	add(s.Prefetch > 0, "prefetch %d", s.Prefetch)
	add(s.FramePerWrite, "a frame per write")
	return strings.Join(parts, ", ")
}

// String lists the percentiles.
func (l *Latency) String() string {
	return fmt.Sprintf("p50 %s, p90 %s, p99 %s, p99.9 %s, max %s",
		FormatDuration(l.P50), FormatDuration(l.P90), FormatDuration(l.P99), FormatDuration(l.P999), FormatDuration(l.Max))
}

// Sample is the last second of a run. Its counts are rates.
type Sample struct {
	At                                          time.Duration
	Phase                                       string
	Published, Confirmed, Delivered, Operations float64
	ConfirmLatency, DeliveryLatency             *Latency
}

// String is the live line.
func (s Sample) String() string {
	line := fmt.Sprintf("%4.0f s  %-8s", s.At.Seconds(), s.Phase)
	add := func(label string, rate float64, latency *Latency) {
		if rate > 0 {
			line += fmt.Sprintf("  %10s %s/s", FormatCount(rate), label)
		}
		if latency != nil {
			line += fmt.Sprintf(" (p99 %s)", FormatDuration(latency.P99))
		}
	}
	add("published", s.Published, nil)
	add("confirmed", s.Confirmed, s.ConfirmLatency)
	add("delivered", s.Delivered, s.DeliveryLatency)
	add("done", s.Operations, nil)
	return strings.TrimRight(line, " ")
}

// FormatCount writes a number that is not negative as 1,234,567.
func FormatCount(n float64) string {
	text := strconv.FormatFloat(n, 'f', 0, 64)
	for i := len(text) - 3; i > 0; i -= 3 {
		text = text[:i] + "," + text[i:]
	}
	return text
}

// FormatBytes writes a size as 1.23 MiB.
func FormatBytes(n float64) string { return scaled(n, 1024, "B", "KiB", "MiB", "GiB") }

// FormatDuration writes a time as 1.23 ms.
func FormatDuration(d time.Duration) string {
	return scaled(float64(d)/float64(time.Microsecond), 1000, "µs", "ms", "s")
}

// scaled writes n to about three digits, in the largest unit that it fills.
func scaled(n, step float64, units ...string) string {
	for len(units) > 1 && math.Abs(n) >= step {
		n, units = n/step, units[1:]
	}
	if math.Abs(n) >= 100 {
		return fmt.Sprintf("%.0f %s", n, units[0])
	}
	return fmt.Sprintf("%.3g %s", n, units[0])
}

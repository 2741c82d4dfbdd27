package perf

import (
	"sync"
	"time"

	"github.com/HdrHistogram/hdrhistogram-go"
)

// Latency is a distribution of times counted from when each message was due.
type Latency struct {
	Count int64         `json:"count"`
	P50   time.Duration `json:"p50_ns"`
	P90   time.Duration `json:"p90_ns"`
	P99   time.Duration `json:"p99_ns"`
	P999  time.Duration `json:"p99_9_ns"`
	Max   time.Duration `json:"max_ns"`
}

const longestLatency = 24 * time.Hour

// A recorder gathers latencies from many connections, a socket read at a time.
type recorder struct {
	warmup time.Duration

	mu       sync.Mutex
	measured *hdrhistogram.Histogram // Of messages due after the warm-up.
	recent   *hdrhistogram.Histogram // Of all, since the last live line.
}

func newRecorder(warmup time.Duration) *recorder {
	histogram := func() *hdrhistogram.Histogram { return hdrhistogram.New(1, longestLatency.Microseconds(), 3) }
	return &recorder{warmup: warmup, measured: histogram(), recent: histogram()}
}

// record notes that messages due at those times got there at now.
func (r *recorder) record(now time.Duration, dues []time.Duration) {
	r.mu.Lock()
	defer r.mu.Unlock()
	for _, due := range dues {
		// Only a value out of range is an error.
		latency := min(max(now-due, 0), longestLatency).Microseconds()
		_ = r.recent.RecordValue(latency)
		if due >= r.warmup {
			_ = r.measured.RecordValue(latency)
		}
	}
}

func (r *recorder) total() *Latency {
	r.mu.Lock()
	defer r.mu.Unlock()
	return summarise(r.measured)
}

func (r *recorder) takeRecent() *Latency {
	r.mu.Lock()
	defer r.mu.Unlock()
	defer r.recent.Reset()
	return summarise(r.recent)
}

// summarise returns nil for an empty histogram.
func summarise(h *hdrhistogram.Histogram) *Latency {
	if h.TotalCount() == 0 {
		return nil
	}
	at := func(percentile float64) time.Duration {
		return time.Duration(h.ValueAtPercentile(percentile)) * time.Microsecond
	}
	return &Latency{h.TotalCount(), at(50), at(90), at(99), at(99.9), at(100)}
}

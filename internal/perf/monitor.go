package perf

import (
	"errors"
	"fmt"
	"sync/atomic"
	"time"
)

// The phases of a run, as the live lines name them.
const (
	phaseSetUp   = "set-up"
	phaseFill    = "fill"
	phaseWarmUp  = "warm-up"
	phaseMeasure = "measure"
	phaseHold    = "hold"
	phaseDrain   = "drain"
	phaseCleanUp = "clean-up"
)

// progress is what a run's monitor watches. The counters grow once a batch.
type progress struct {
	published, confirmed, delivered atomic.Int64
	operations                      atomic.Int64 // Of a workload without messages.
	steps                           atomic.Int64 // Any other sign of life.

	phase   atomic.Pointer[string]
	awaited atomic.Pointer[string] // What it would mean if the run stalled now, if that is known.
	blocked atomic.Pointer[string] // The reason of the last connection.blocked.
}

func (p *progress) enter(phase string) {
	p.phase.Store(&phase)
	p.awaited.Store(nil)
	p.steps.Add(1)
}

type counts struct {
	published, confirmed, delivered, operations, steps int64
}

func (p *progress) counts() counts {
	return counts{p.published.Load(), p.confirmed.Load(), p.delivered.Load(), p.operations.Load(), p.steps.Load()}
}

// monitor gives the live samples and fails the run if it stalls, until it ends.
func (r *run) monitor() {
	// A fixed rate and a delay make pauses that are no fault of the broker's.
	patience := r.options.Timeout + r.workload.Delay
	if r.workload.Rate > 0 {
		patience += time.Second / time.Duration(r.workload.Rate)
	}
	live, watch := time.NewTicker(time.Second), time.NewTicker(max(patience/8, time.Millisecond))
	defer live.Stop()
	defer watch.Stop()

	sampled, sampledAt := r.counts(), time.Now()
	moved, movedAt := sampled, sampledAt
	for {
		select {
		case <-r.ctx.Done():
			return
		case <-live.C:
			c, now := r.counts(), time.Now()
			if r.options.Progress != nil {
				r.options.Progress(r.sample(sampled, c, now.Sub(sampledAt)))
			}
			sampled, sampledAt = c, now
		case now := <-watch.C:
			if c := r.counts(); c != moved || *r.phase.Load() == phaseHold {
				moved, movedAt = c, now
			} else if now.Sub(movedAt) >= patience {
				r.fail(r.stall(c))
			}
		}
	}
}

func (r *run) sample(from, to counts, elapsed time.Duration) Sample {
	rate := func(from, to int64) float64 { return span{count: to - from, elapsed: elapsed}.rate() }
	return Sample{
		At: time.Since(r.began), Phase: *r.phase.Load(),
		Published:      rate(from.published, to.published),
		Confirmed:      rate(from.confirmed, to.confirmed),
		Delivered:      rate(from.delivered, to.delivered),
		Operations:     rate(from.operations, to.operations),
		ConfirmLatency: r.confirmLatency.takeRecent(), DeliveryLatency: r.deliveryLatency.takeRecent(),
	}
}

func (r *run) stall(c counts) error {
	text := fmt.Sprintf("stalled during %s: no progress for %v", *r.phase.Load(), r.options.Timeout)
	if c.published > 0 {
		text += fmt.Sprintf(", with %d published, %d confirmed and %d delivered", c.published, c.confirmed, c.delivered)
	}
	if awaited := r.awaited.Load(); awaited != nil {
		text += "; " + *awaited
	}
	if reason := r.blocked.Load(); reason != nil {
		text += fmt.Sprintf("; the broker blocked a publisher: %q", *reason)
	}
	return errors.New(text)
}

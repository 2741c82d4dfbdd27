package perf

import (
	"context"
	"errors"
	"sync"
	"sync/atomic"
	"time"
)

// A mark is a counter and the clocks at one moment.
type mark struct {
	count int64
	at    time.Time
	cpu   time.Duration
}

// A span is the difference between two marks.
type span struct {
	count        int64
	elapsed, cpu time.Duration
}

func markOf(counter *atomic.Int64) mark { return mark{counter.Load(), time.Now(), cpuTime()} }

func (m mark) since(began mark) span {
	// A coarse clock may not have moved.
	return span{m.count - began.count, max(m.at.Sub(began.at), time.Nanosecond), m.cpu - began.cpu}
}

func (s span) rate() float64 { return float64(s.count) / s.elapsed.Seconds() }

// report makes s the result of the run.
func (r *run) report(s span, unit string) {
	r.result.Rate, r.result.Unit, r.result.Elapsed = s.rate(), unit, s.elapsed
	r.result.GeneratorCores = s.cpu.Seconds() / s.elapsed.Seconds()
}

// sleep returns after d, or sooner if early is closed or the run fails.
func (r *run) sleep(d time.Duration, early <-chan struct{}) error {
	select {
	case <-time.After(d):
	case <-early:
	case <-r.ctx.Done():
	}
	return context.Cause(r.ctx)
}

// measure waits out the warm-up, and reports how fast counter grows from then
// until the duration is over or early is closed.
func (r *run) measure(counter *atomic.Int64, unit string, early <-chan struct{}) error {
	r.enter(phaseWarmUp)
	if err := r.sleep(r.workload.Warmup, early); err != nil {
		return err
	}
	select {
	case <-early:
		return errors.New("the queue ran out during the warm-up: raise count")
	default:
	}
	r.enter(phaseMeasure)
	began := markOf(counter)
	if err := r.sleep(r.workload.Duration, early); err != nil {
		return err
	}
	r.report(markOf(counter).since(began), unit)
	return r.readMemory()
}

// repeat measures a step that is taken over and over, and that adds to counter.
func (r *run) repeat(counter *atomic.Int64, unit string, step func() (more bool, err error)) error {
	var stepping sync.WaitGroup
	ranOut := make(chan struct{})
	r.spawn(&stepping, func() error {
		for !r.stopping.Load() {
			if more, err := step(); err != nil {
				return err
			} else if !more {
				close(ranOut)
				break
			}
		}
		return nil
	})
	err := r.measure(counter, unit, ranOut)
	r.stopping.Store(true)
	if failure := r.join(&stepping); failure != nil {
		return failure
	}
	return err
}

// hold leaves the broker alone with what the run has built up.
func (r *run) hold() error {
	r.enter(phaseHold)
	if err := r.sleep(r.workload.Hold, nil); err != nil {
		return err
	}
	return r.readMemory()
}

func (r *run) readMemory() (err error) {
	if r.result.Memory != nil {
		r.result.Memory.Loaded, err = ResidentMemory(r.options.BrokerPID)
	}
	return err
}

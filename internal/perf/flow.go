package perf

import (
	"context"
	"sync"
	"sync/atomic"
)

// A gauge counts the arrivals at some consumers, for publishers to wait on.
type gauge struct {
	mu      sync.Mutex
	count   int64
	wakeAt  int64         // The lowest count that anyone waits for.
	reached chan struct{} // Closed at wakeAt; nil while nobody waits.

	// pump, if set, reads the consumers' socket once. Whoever waits calls it, in
	// place of a goroutine that would have to wake them.
	pump func() error
}

func (g *gauge) add(n int64) {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.count += n; g.reached != nil && g.count >= g.wakeAt {
		close(g.reached)
		g.reached = nil
	}
}

func (g *gauge) load() int64 {
	g.mu.Lock()
	defer g.mu.Unlock()
	return g.count
}

// watch returns nil if the count has reached n, or else a signal to look again.
func (g *gauge) watch(n int64) <-chan struct{} {
	g.mu.Lock()
	defer g.mu.Unlock()
	switch {
	case g.count >= n:
		return nil
	case g.reached == nil:
		g.reached, g.wakeAt = make(chan struct{}), n
	default:
		g.wakeAt = min(g.wakeAt, n)
	}
	return g.reached
}

// await returns when the count has reached n.
func (g *gauge) await(ctx context.Context, n int64) error {
	for g.pump != nil && g.load() < n {
		if err := g.pump(); err != nil {
			return err
		}
	}
	for reached := g.watch(n); reached != nil; reached = g.watch(n) {
		select {
		case <-reached:
		case <-ctx.Done():
			return context.Cause(ctx)
		}
	}
	return nil
}

// A flow is publishers and queues that have nothing to do with any others. It
// keeps the publishers within a window of the consumers.
//
// A publisher takes a ticket for its batch and waits until all but a window of
// the messages up to that ticket have arrived. Tickets come good in the order
// taken, so nobody starves; the price is that a ticket must always be used.
type flow struct {
	window int64
	taken  atomic.Int64
	gauges []*gauge // One for each queue of a fan-out, so that the slowest counts; else one.
}

// take returns how many messages must have arrived before n more may be sent.
func (f *flow) take(n int) (ticket int64) { return f.taken.Add(int64(n)) - f.window }

func (f *flow) reached(ticket int64) bool {
	for _, g := range f.gauges {
		if g.load() < ticket {
			return false
		}
	}
	return true
}

func (f *flow) await(ctx context.Context, ticket int64) error {
	for _, g := range f.gauges {
		if err := g.await(ctx, ticket); err != nil {
			return err
		}
	}
	return nil
}

// newFlows returns the flows of a shape, and the gauge of each queue. Publisher
// i and queue i are in flow i % len(flows).
func newFlows(s *Shape, window int64) (flows []*flow, gauges []*gauge) {
	flows = make([]*flow, 1)
	if s.Exchange == direct {
		flows = make([]*flow, min(s.Publishers, s.Queues))
	}
	for i := range flows {
		flows[i] = &flow{window: window}
	}
	for q := range s.Queues {
		f := flows[q%len(flows)]
		if len(f.gauges) == 0 || s.Exchange == fanout {
			f.gauges = append(f.gauges, new(gauge))
		}
		gauges = append(gauges, f.gauges[len(f.gauges)-1])
	}
	return flows, gauges
}

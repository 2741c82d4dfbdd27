// Package explain says where a message would go, and why not elsewhere.
//
// The route comes from the broker's own router and matchers, so it cannot differ
// from a real publish. Only the search for near misses is this package's own.
package explain

import (
	"cmp"
	"context"
	"slices"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Outcome is what becomes of a message.
type Outcome string

// The outcomes. A mandatory message is returned, rather than lost or dropped,
// unless it has been delayed.
const (
	// Queued reaches a queue by bindings alone.
	Queued Outcome = "queued"
	// Stray reaches queues only through an alternate exchange.
	Stray Outcome = "stray"
	// Lost is kept in the lost-and-found.
	Lost Outcome = "lost"
	// Dropped matches nothing, and no alternate was asked for.
	Dropped Outcome = "dropped"
)

// Explanation is the way that a message would take.
type Explanation struct {
	broker.Route
	Outcome Outcome
	// Steps has one entry for each of Route.Hops.
	Steps []Step
}

// Step is what one exchange does with the message. Its Bindings are in order of
// destination.
type Step struct {
	broker.Hop
	// Candidates is how many bindings the exchange has.
	Candidates int
	// Nearest is the bindings that came closest, if none matched.
	Nearest []Miss
}

// Message explains a publish, whose properties have been scanned.
func Message(ctx context.Context, b *broker.Broker, x *topology.Exchange, key string, properties wire.Properties) (Explanation, error) {
	e := Explanation{Route: b.Trace(x, key, properties)}
	switch {
	case e.Direct > 0:
		e.Outcome = Queued
	case len(e.Queues) > 0:
		e.Outcome = Stray
	case e.Lost != "":
		e.Outcome = Lost
	default:
		e.Outcome = Dropped
	}
	for _, queues := range [][]*topology.Queue{e.Queues[:e.Direct], e.Queues[e.Direct:]} {
		slices.SortFunc(queues, func(x, y *topology.Queue) int { return cmp.Compare(x.Name, y.Name) })
	}
	for _, hop := range e.Hops {
		candidates := Bindings(b.Topology(), hop.Exchange)
		step := Step{Hop: hop, Candidates: len(candidates)}
		for _, q := range hop.Queues {
			step.Bindings = append(step.Bindings, implicitBinding(hop.Exchange, q))
		}
		if slices.SortFunc(step.Bindings, byDestination); len(step.Bindings) == 0 {
			step.Nearest = Nearest(ctx, candidates, key, properties.Headers())
		}
		e.Steps = append(e.Steps, step)
	}
	return e, ctx.Err()
}

// Bindings returns the bindings from x, in no order. The default exchange has
// one to each queue.
func Bindings(t *topology.Topology, x *topology.Exchange) (bindings []*topology.Binding) {
	if x.Name != "" {
		return t.BindingsFrom(x)
	}
	for q := range x.VHost.Queues() {
		bindings = append(bindings, implicitBinding(x, q))
	}
	return bindings
}

func implicitBinding(x *topology.Exchange, q *topology.Queue) *topology.Binding {
	b := &topology.Binding{Source: x}
	b.Queue, b.Key = q, q.Name
	return b
}

func byDestination(x, y *topology.Binding) int {
	return cmp.Or(cmp.Compare(x.Destination(), y.Destination()), cmp.Compare(x.Key, y.Key), slices.Compare(x.Arguments(), y.Arguments()))
}

package broker

import (
	"slices"

	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// Route is the way that a message would take.
type Route struct {
	Hops []Hop
	// Queues is where it ends, each once. The first Direct of them are reached
	// without an alternate exchange.
	Queues []*topology.Queue
	Direct int
	// Lost is set if it ends in the lost-and-found, unless it is mandatory.
	Lost Cause
}

// Trace routes a message without publishing it. Its properties have been scanned.
func (b *Broker) Trace(x *topology.Exchange, key string, properties wire.Properties) (route Route) {
	r := routerOf(key, properties)
	r.trace = func(h Hop) { route.Hops = append(route.Hops, h) }
	r.route(b, x)
	seen := map[*topology.Queue]bool{}
	for _, d := range r.destinations {
		if seen[d.queue] {
			continue
		}
		if seen[d.queue], route.Queues = true, append(route.Queues, d.queue); d.strayOf == nil {
			route.Direct++
		}
	}
	switch {
	case len(route.Queues) > 0:
	case slices.ContainsFunc(route.Hops, func(h Hop) bool { return h.Delay > 0 }):
		route.Lost = DelayedUnroutable
	case r.stranded != nil:
		route.Lost = r.fault
	}
	return route
}

func routerOf(key string, properties wire.Properties) *router {
	r := &router{keys: [][]byte{[]byte(key)}, headers: properties.Headers(), properties: properties}
	for _, name := range []string{headerCC, headerBCC} {
		f, _ := r.headers.Get(name)
		r.addKeys(f)
	}
	return r
}

// MayPublish returns the error, if any, with which the exchange or its keys would
// have the session's publish refused. The properties have been scanned.
func (s *Session) MayPublish(exchange, key string, properties wire.Properties) error {
	p := s.Publisher()
	defer p.Release()
	err := p.findExchange([]byte(exchange))
	for _, key := range routerOf(key, properties).keys {
		if err == nil {
			err = s.permitKey(topology.Write, p.keyPattern, p.exchange, key)
		}
	}
	return err
}

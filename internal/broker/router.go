package broker

import (
	"bytes"
	"slices"

	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// router finds the queues that a message goes to. It is reused, and its results
// are valid until the next route.
type router struct {
	// destinations may name a queue twice. Those reached without an alternate
	// exchange come first, and those of one alternate stand together.
	destinations []destination
	// stranded is the first exchange whose alternate was needed.
	stranded *topology.Exchange
	// readHeaders says that the same address may route differently next time.
	readHeaders bool
	// departed says that a key was the address of a requester that has gone.
	departed bool

	keys       [][]byte
	matches    []*topology.Binding
	pending    []*topology.Exchange
	alternates []alternate
	seen       []*topology.Exchange
	seenMany   map[*topology.Exchange]struct{}
}

type destination struct {
	queue *topology.Queue
	// strayOf is the exchange that could not place the message, if one could not.
	strayOf *topology.Exchange
}

type alternate struct{ exchange, strayOf *topology.Exchange }

// addKeys adds the strings of an array as routing keys.
func (r *router) addKeys(f wire.Field) {
	items, _ := f.Array()
	for item := range items.All() {
		if item.Tag == wire.TagString {
			r.keys = append(r.keys, item.Data)
		}
	}
}

// route follows r.keys from x through bindings and alternates.
func (r *router) route(b *Broker, x *topology.Exchange, headers wire.Table) {
	r.destinations, r.seen, r.seenMany = r.destinations[:0], r.seen[:0], nil
	r.stranded, r.readHeaders, r.departed = nil, false, false
	r.alternates = append(r.alternates[:0], alternate{exchange: x})
	for i := 0; i < len(r.alternates); i++ {
		start := r.alternates[i]
		r.pending = append(r.pending[:0], start.exchange)
		for j := 0; j < len(r.pending); j++ {
			if x := r.pending[j]; r.firstVisit(x) {
				r.visit(b, x, headers, start.strayOf)
			}
		}
	}
}

func (r *router) firstVisit(x *topology.Exchange) bool {
	const few = 16
	if _, seen := r.seenMany[x]; seen || slices.Contains(r.seen, x) {
		return false
	}
	if len(r.seen) < few {
		r.seen = append(r.seen, x)
		return true
	}
	if r.seenMany == nil {
		r.seenMany = map[*topology.Exchange]struct{}{}
	}
	r.seenMany[x] = struct{}{}
	return true
}

func (r *router) visit(b *Broker, x *topology.Exchange, headers wire.Table, strayOf *topology.Exchange) {
	if x.Name == "" {
		for _, key := range r.keys {
			if q := r.named(b, x.VHost, key); q != nil {
				r.destinations = append(r.destinations, destination{q, strayOf})
			}
		}
		return
	}
	r.readHeaders = r.readHeaders || x.Type == route.Headers
	r.matches = r.matches[:0]
	for _, key := range r.keys {
		r.matches = x.Match(key, headers, r.matches)
	}
	for _, binding := range r.matches {
		if binding.Queue != nil {
			r.destinations = append(r.destinations, destination{binding.Queue, strayOf})
		} else {
			r.pending = append(r.pending, binding.Exchange)
		}
	}
	if len(r.matches) > 0 {
		return
	}
	if name, ok := x.Alternate(); ok {
		if strayOf == nil {
			strayOf = x
		}
		if r.stranded == nil {
			r.stranded = x
		}
		if next := x.VHost.Exchange(name); next != nil {
			r.alternates = append(r.alternates, alternate{next, strayOf})
		}
	}
}

// named is the default exchange: a key is the name of a queue, or a reply address.
func (r *router) named(b *Broker, v *topology.VHost, key []byte) *topology.Queue {
	if !bytes.HasPrefix(key, []byte(replyPrefix)) {
		return v.Queue(string(key))
	}
	q := b.replyQueue(v, string(key))
	r.departed = r.departed || q == nil && len(key) == replyAddressLength
	return q
}

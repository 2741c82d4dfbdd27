package broker

import (
	"bytes"
	"cmp"
	"slices"
	"strconv"
	"time"

	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const headerDelay = "x-delay"

// router finds the queues that a message goes to. It is reused, and its results
// are valid until the next route.
type router struct {
	// The caller sets these.
	keys         [][]byte
	headers      wire.Table
	properties   wire.Properties
	noAlternates bool
	// trace, if set, is told of each exchange on the way, and nothing is created.
	trace func(Hop)

	// destinations may name a queue twice. Those reached without an alternate
	// exchange come first, and those of one alternate stand together.
	destinations []destination
	// stranded is the first exchange whose alternate was needed, and fault what
	// was wrong with that route if it led nowhere.
	stranded *topology.Exchange
	fault    Cause
	// varies says that the same address may route differently next time.
	varies bool
	// departed says that a key was the address of a requester that has gone.
	departed bool
	// failure is set if an annex could not be made, for want of a majority. It stays
	// until the batch is reset, which must then not be committed.
	failure error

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
	// delay is set if the queue is where a delayed exchange's messages wait.
	delay time.Duration
}

type alternate struct{ exchange, strayOf *topology.Exchange }

// Hop is what one exchange does with a message.
type Hop struct {
	Exchange *topology.Exchange
	// StrayOf is set if the message came here through that exchange's alternate.
	StrayOf *topology.Exchange
	// Bindings are those that match. The default exchange has Queues instead.
	Bindings []*topology.Binding
	Queues   []*topology.Queue
	// Delay is how long the exchange holds the message before it routes it so.
	Delay time.Duration
}

func (r *router) needAnnex(b *Broker, v *topology.VHost, a topology.Annex) (q *topology.Queue) {
	if r.failure == nil {
		q, r.failure = b.topology.NeedAnnex(v, a)
	}
	return q
}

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
func (r *router) route(b *Broker, x *topology.Exchange) {
	r.destinations, r.seen, r.seenMany = r.destinations[:0], r.seen[:0], nil
	r.stranded, r.fault, r.varies, r.departed = nil, AlternateUnbound, false, false
	r.alternates = append(r.alternates[:0], alternate{exchange: x})
	for i := 0; i < len(r.alternates); i++ {
		start := r.alternates[i]
		r.pending = append(r.pending[:0], start.exchange)
		for j := 0; j < len(r.pending); j++ {
			if x := r.pending[j]; r.firstVisit(x) {
				r.visit(b, x, start.strayOf)
			} else if j == 0 {
				r.fault = AlternateCyclic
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

func (r *router) visit(b *Broker, x, strayOf *topology.Exchange) {
	if x.Name == "" {
		r.visitDefault(b, x, strayOf)
		return
	}
	var delay time.Duration
	if !x.ByKeyAlone() {
		if r.varies = true; x.Type == topology.Delayed {
			delay = delayOf(r.headers)
		}
		if delay > 0 && r.trace == nil {
			if waiting := r.needAnnex(b, x.VHost, x.Delays()); waiting != nil {
				r.destinations = append(r.destinations, destination{waiting, strayOf, delay})
			}
			return
		}
	}
	r.matches = r.matches[:0]
	keys := r.keys
	if len(keys) > 1 && x.Kind() == topology.ConsistentHash {
		keys = keys[:1] // it picks one destination, whatever CC and BCC say
	}
	for _, key := range keys {
		r.matches = x.Match(key, r.headers, r.properties, r.matches)
	}
	if r.trace != nil {
		r.trace(Hop{Exchange: x, StrayOf: strayOf, Bindings: slices.Clone(r.matches), Delay: delay})
	}
	for _, binding := range r.matches {
		if binding.Queue != nil {
			r.destinations = append(r.destinations, destination{queue: binding.Queue, strayOf: strayOf})
		} else {
			r.pending = append(r.pending, binding.Exchange)
		}
	}
	if len(r.matches) > 0 || r.noAlternates {
		return
	}
	if name, ok := x.Alternate(); ok {
		r.stranded = cmp.Or(r.stranded, x)
		if next := x.VHost.Exchange(name); next != nil {
			r.alternates = append(r.alternates, alternate{next, cmp.Or(strayOf, x)})
		} else {
			r.fault = AlternateMissing
		}
	}
}

// visitDefault is the default exchange: a key is the name of a queue, or a reply address.
func (r *router) visitDefault(b *Broker, x, strayOf *topology.Exchange) {
	first := len(r.destinations)
	for _, key := range r.keys {
		var q *topology.Queue
		if bytes.HasPrefix(key, []byte(replyPrefix)) {
			q = b.replyQueue(x.VHost, string(key))
			r.departed = r.departed || q == nil && isReplyAddress(string(key))
		} else {
			q = x.VHost.Queue(string(key))
		}
		if q != nil {
			r.destinations = append(r.destinations, destination{queue: q, strayOf: strayOf})
		}
	}
	if r.trace != nil {
		hop := Hop{Exchange: x, StrayOf: strayOf}
		for _, d := range r.destinations[first:] {
			hop.Queues = append(hop.Queues, d.queue)
		}
		r.trace(hop)
	}
}

// delayOf reads x-delay, which clients send as any kind of number or as text.
func delayOf(headers wire.Table) time.Duration {
	f, _ := headers.Get(headerDelay)
	ms, ok := f.Float()
	if n, whole := f.Int(); whole {
		ms = float64(n)
	} else if text, _ := f.Text(); !ok && len(text) > 0 {
		ms, _ = strconv.ParseFloat(string(text), 64) // what is no number is no delay
	}
	if !(ms > 0) {
		return 0
	}
	return time.Duration(min(ms, topology.MaxMilliseconds) * float64(time.Millisecond))
}

package topology

import (
	"cmp"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

// BindingSpec names a binding.
type BindingSpec struct {
	Source, Destination string
	ToExchange          bool // the destination is an exchange, not a queue
	Key                 string
	Arguments           wire.Table
}

// Binding leads from an exchange to either a queue or an exchange. It never changes.
type Binding struct {
	Source *Exchange
	bindingKey
	slot int // in its destination's set, which may move it under the topology's lock
}

// bindingKey tells apart the bindings of one source.
type bindingKey struct {
	Queue     *Queue
	Exchange  *Exchange
	Key       string
	arguments string // sorted
}

// Arguments returns the binding's arguments, sorted by name.
func (b *Binding) Arguments() wire.Table { return wire.Table(b.arguments) }

// recorded reports that a restart may keep the binding.
func (b *Binding) recorded() bool { return b.Queue == nil || b.Queue.Persists() }

// durable reports that a restart will keep the binding.
func (b *Binding) durable() bool {
	if b.Queue != nil {
		return b.Queue.Persists()
	}
	return b.Source.Durable || b.Exchange.Durable
}

// Destination returns the name of the queue or exchange that the binding leads to.
func (b *Binding) Destination() string {
	if b.Queue != nil {
		return b.Queue.Name
	}
	return b.Exchange.Name
}

func (b *Binding) command(op op) command {
	return command{
		op: op, flags: flagToExchange.when(b.Queue == nil), vhost: b.Source.VHost.Name,
		name: b.Destination(), source: b.Source.Name, key: b.Key, arguments: b.Arguments(),
	}
}

// CheckBinding returns an error if an exchange with the spec, which has passed
// Check, refuses a binding with that key and those arguments.
func (s *ExchangeSpec) CheckBinding(key string, arguments wire.Table) error {
	r, _ := s.routing("")
	return r.checkBinding(key, arguments)
}

// BindingsFrom returns the bindings whose source is x, in no order.
func (t *Topology) BindingsFrom(x *Exchange) []*Binding {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Collect(maps.Values(x.outgoing))
}

// BindingsToExchange returns the bindings that lead to x, in no order.
func (t *Topology) BindingsToExchange(x *Exchange) []*Binding { return t.list(&x.incoming) }

// BindingsToQueue returns the bindings that lead to q, in no order, bar the default exchange's.
func (t *Topology) BindingsToQueue(q *Queue) []*Binding { return t.list(&q.incoming) }

func (t *Topology) list(set *bindingSet) []*Binding {
	t.mu.Lock()
	defer t.mu.Unlock()
	return slices.Clone(*set)
}

// resolve returns the binding that spec names, whether or not it exists.
func (v *VHost) resolve(spec BindingSpec) (*Binding, error) {
	b := &Binding{Source: v.Exchange(spec.Source), bindingKey: bindingKey{Key: spec.Key, arguments: string(spec.Arguments.Sorted())}}
	if b.Source == nil {
		return nil, v.NotFound("exchange", spec.Source)
	}
	if spec.ToExchange {
		if b.Exchange = v.Exchange(spec.Destination); b.Exchange == nil {
			return nil, v.NotFound("exchange", spec.Destination)
		}
	} else if b.Queue = v.Queue(spec.Destination); b.Queue == nil {
		return nil, v.NotFound("queue", spec.Destination)
	}
	return b, nil
}

func (s *BindingSpec) check() error {
	if s.Source == "" || s.ToExchange && s.Destination == "" {
		return ErrDefaultExchange
	}
	if len(s.Key) > wire.MaxShortString {
		return invalid("a routing key is longer than %d bytes", wire.MaxShortString)
	}
	return nil
}

func (b *Binding) checkOwner(by *Owner) error {
	if b.Queue == nil {
		return nil
	}
	return b.Queue.CheckOwner(by)
}

// Bind adds a binding, unless it exists.
func (t *Topology) Bind(v *VHost, spec BindingSpec, by *Owner) (journal.Position, error) {
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	if err := spec.check(); err != nil {
		return 0, err
	}
	b, err := v.resolve(spec)
	if err != nil {
		return 0, err
	}
	if err := cmp.Or(b.Source.routing.checkBinding(spec.Key, spec.Arguments), b.checkOwner(by)); err != nil {
		return 0, err
	}
	if b.Source.outgoing[b.bindingKey] == nil {
		if err := t.checkRoom("binding", b.footprint()); err != nil {
			return 0, err
		}
		_, err = t.commit(nil, b.command(opBind), b.recorded())
	}
	return t.settled(b.durable()), err
}

// Unbind removes a binding. It is no error if it, or either of its ends, is missing.
func (t *Topology) Unbind(w *queue.Work, v *VHost, spec BindingSpec, by *Owner) (journal.Position, error) {
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	if err := spec.check(); err != nil {
		return 0, err
	}
	b, _ := v.resolve(spec)
	if b == nil || b.Source.outgoing[b.bindingKey] == nil {
		return t.last, nil
	}
	if err := b.checkOwner(by); err != nil {
		return 0, err
	}
	if _, err := t.commit(w, b.command(opUnbind), b.recorded()); err != nil {
		return 0, err
	}
	return t.settled(t.dropUnbound(w, []*Exchange{b.Source}) || b.durable()), nil
}

func (v *VHost) applyBinding(c *command) error {
	b, err := v.resolve(BindingSpec{c.source, c.name, c.has(flagToExchange), c.key, c.arguments})
	if c.op == opUnbind && err != nil {
		return nil // it has gone with one of its ends
	}
	if err == nil && c.op == opBind {
		err = b.Source.routing.checkBinding(c.key, c.arguments)
	}
	if err != nil {
		return err
	}
	switch existing := b.Source.outgoing[b.bindingKey]; {
	case c.op == opBind && existing == nil:
		b.attach()
	case c.op == opUnbind && existing != nil:
		existing.detach()
	}
	return nil
}

// bindingSet is the bindings to one destination.
type bindingSet []*Binding

func (s *bindingSet) add(b *Binding) { b.slot, *s = len(*s), append(*s, b) }

func (s *bindingSet) remove(b *Binding) {
	last := len(*s) - 1
	moved := (*s)[last]
	(*s)[b.slot], moved.slot = moved, b.slot
	*s = slices.Delete(*s, last, last+1)
}

func (s *bindingSet) sources() []*Exchange {
	var sources []*Exchange
	for _, b := range *s {
		sources = append(sources, b.Source)
	}
	return sources
}

func (s *bindingSet) detach() {
	for len(*s) > 0 {
		(*s)[len(*s)-1].detach()
	}
}

func (b *Binding) siblings() *bindingSet {
	if b.Queue != nil {
		return &b.Queue.incoming
	}
	return &b.Exchange.incoming
}

func (b *Binding) attach() {
	x := b.Source
	if x.outgoing == nil {
		x.outgoing = map[bindingKey]*Binding{}
	}
	x.outgoing[b.bindingKey] = b
	b.siblings().add(b)
	x.VHost.grow(b.footprint())
	x.mu.Lock()
	defer x.mu.Unlock()
	x.matcher.Bind(b.Key, b.Arguments(), b)
}

func (b *Binding) detach() {
	x := b.Source
	delete(x.outgoing, b.bindingKey)
	b.siblings().remove(b)
	x.VHost.grow(-b.footprint())
	x.mu.Lock()
	defer x.mu.Unlock()
	x.matcher.Unbind(b.Key, b.Arguments(), b)
}

package topology

import (
	"cmp"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/wire"
)

const argAlternate = "alternate-exchange"

// ExchangeSpec is an exchange as it was declared.
type ExchangeSpec struct {
	Name, Type                    string
	Durable, AutoDelete, Internal bool
	Arguments                     wire.Table
}

// Exchange is a declared exchange.
type Exchange struct {
	ExchangeSpec
	VHost    *VHost
	routing  routing
	governed atomic.Pointer[governed]
	counters exchangeCounters

	mu      sync.RWMutex
	matcher route.Matcher[*Binding]

	// Guarded by the topology's lock.
	outgoing map[bindingKey]*Binding
	incoming bindingSet
}

func (x *Exchange) String() string { return x.VHost.Describe("exchange", x.Name) }

// governed is what an exchange's arguments and its policy say together.
type governed struct {
	policy       *Policy
	alternate    string
	hasAlternate bool
}

func (x *Exchange) configure() {
	var g governed
	if x.Name != "" {
		g.policy = x.VHost.policyFor(x.Name, false, "exchanges")
	}
	f, ok := x.Arguments.Get(argAlternate)
	if !ok {
		f, ok = g.policy.value(argAlternate)
	}
	// The default exchange routes nothing as an alternate, so naming it names none.
	g.alternate, g.hasAlternate = string(f.Data), ok && len(f.Data) > 0
	x.governed.Store(&g)
}

// Alternate returns the name of the exchange that takes what x cannot route.
func (x *Exchange) Alternate() (string, bool) {
	g := x.governed.Load()
	return g.alternate, g.hasAlternate
}

// Policy returns the policy that governs the exchange, or nil.
func (x *Exchange) Policy() *Policy { return x.governed.Load().policy }

// BuiltIn reports that every vhost has the exchange.
func (s *ExchangeSpec) BuiltIn() bool { return s.Name == "" || reserved(s.Name) }

// Match appends the bindings that a message matches. The default exchange has none.
func (x *Exchange) Match(key []byte, headers wire.Table, properties wire.Properties, out []*Binding) []*Binding {
	if r := &x.routing; r.hashHeader != "" || r.hashProperty != "" {
		key = r.hashed(headers, properties)
	}
	x.mu.RLock()
	out = x.matcher.Match(key, headers, out)
	x.mu.RUnlock()
	return out
}

func reserved(name string) bool { return strings.HasPrefix(name, "amq.") }

func reservedName(kind, name string) error {
	return wire.Errorf(wire.AccessRefused, "%s name '%s' contains reserved prefix 'amq.*'", kind, name)
}

// ErrDefaultExchange refuses whatever would declare, delete or bind the default exchange.
var ErrDefaultExchange = wire.Errorf(wire.AccessRefused, "operation not permitted on the default exchange")

func (s *ExchangeSpec) command(v *VHost) command {
	return command{
		op: opAddExchange, vhost: v.Name, name: s.Name, kind: s.Type, arguments: s.Arguments,
		flags: flagDurable.when(s.Durable) | flagAutoDelete.when(s.AutoDelete) | flagInternal.when(s.Internal),
	}
}

// Check returns an error if no exchange can have the spec.
func (s *ExchangeSpec) Check(v *VHost) error {
	if err := checkLabel("exchange", s.Name); err != nil {
		return err
	}
	of := v.Describe("exchange", s.Name)
	if f, ok := s.Arguments.Get(argAlternate); ok {
		if _, err := asName(f); err != nil {
			return invalidArgument(argAlternate, of, err)
		}
	}
	_, err := s.routing(of)
	return err
}

// AlternateArgument returns the alternate exchange that the arguments name.
func (s *ExchangeSpec) AlternateArgument() (string, bool) {
	f, ok := s.Arguments.Get(argAlternate)
	return string(f.Data), ok
}

// CheckEquivalent returns an error if declaring spec would contradict x.
func (x *Exchange) CheckEquivalent(spec *ExchangeSpec) error {
	err := cmp.Or(
		sameValue(x, "type", spec.Type, x.Type),
		sameValue(x, "durable", spec.Durable, x.Durable),
		sameValue(x, "auto_delete", spec.AutoDelete, x.AutoDelete),
		sameValue(x, "internal", spec.Internal, x.Internal),
		sameArgument(x, argAlternate, spec.Arguments, x.Arguments))
	if err == nil && x.Type == Delayed {
		err = sameArgument(x, argDelayedType, spec.Arguments, x.Arguments)
	}
	return err
}

// DeclareExchange creates an exchange, or checks that the one of that name is equivalent.
func (t *Topology) DeclareExchange(v *VHost, spec ExchangeSpec) (journal.Position, error) {
	if err := spec.checkType(); err != nil {
		return 0, err
	}
	if spec.Name == "" {
		return 0, ErrDefaultExchange
	}
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	for {
		if x := v.Exchange(spec.Name); x != nil {
			return t.settled(x.Durable), x.CheckEquivalent(&spec)
		}
		if reserved(spec.Name) {
			return 0, reservedName("exchange", spec.Name)
		}
		if err := cmp.Or(spec.Check(v), t.checkRoom("exchange", spec.footprint())); err != nil {
			return 0, err
		}
		// Even a non-durable exchange is recorded: see survivors.
		if _, err := t.commit(nil, spec.command(v), true); !conflicted(err) {
			return t.settled(spec.Durable), err
		}
	}
}

// DeleteExchange removes an exchange and its bindings. A missing one is no error.
func (t *Topology) DeleteExchange(w *queue.Work, v *VHost, name string, ifUnused bool) (journal.Position, error) {
	if name == "" {
		return 0, ErrDefaultExchange
	}
	if reserved(name) {
		return 0, wire.Errorf(wire.AccessRefused, "deletion of system %s not allowed", v.Describe("exchange", name))
	}
	if err := t.lock(v); err != nil {
		return 0, err
	}
	defer t.mu.Unlock()
	x := v.Exchange(name)
	if x == nil {
		return t.last, nil
	}
	sources, err := t.removeExchange(w, x, ifUnused)
	t.dropUnbound(w, sources)
	return t.last, err
}

func (x *Exchange) checkUnused() error {
	if len(x.outgoing) > 0 {
		return invalid("%s in use", x)
	}
	return nil
}

// removeExchange returns the exchanges that have lost a binding by it.
func (t *Topology) removeExchange(w *queue.Work, x *Exchange, ifUnused bool) ([]*Exchange, error) {
	if err := x.checkUnused(); ifUnused && err != nil {
		return nil, err
	}
	// A journal lacks the bindings of transient queues, so only a cluster checks again.
	c := command{op: opRemoveExchange, flags: flagIfUnused.when(ifUnused && t.cluster != nil), vhost: x.VHost.Name, name: x.Name}
	sources := x.incoming.sources()
	if _, err := t.commit(w, c, true); err != nil {
		return nil, err
	}
	return sources, nil
}

// dropUnbound removes those of the exchanges, which have each just lost a
// binding, that are auto-delete and have none left. It reports whether a
// durable one went.
func (t *Topology) dropUnbound(w *queue.Work, exchanges []*Exchange) (durable bool) {
	for i := 0; i < len(exchanges); i++ {
		if x := exchanges[i]; x.AutoDelete && len(x.outgoing) == 0 && x.VHost.Exchange(x.Name) == x {
			sources, _ := t.removeExchange(w, x, true) // if it has been bound again, it stays
			exchanges = append(exchanges, sources...)
			durable = durable || x.Durable
		}
	}
	return durable
}

func (v *VHost) applyAddExchange(c *command) error {
	spec := ExchangeSpec{
		Name: c.name, Type: c.kind, Arguments: c.arguments,
		Durable: c.has(flagDurable), AutoDelete: c.has(flagAutoDelete), Internal: c.has(flagInternal),
	}
	if err := spec.Check(v); err != nil {
		return err
	}
	if v.Exchange(spec.Name) != nil {
		return errConflict
	}
	v.addExchange(spec)
	return nil
}

func (v *VHost) addExchange(spec ExchangeSpec) {
	x := &Exchange{ExchangeSpec: spec, VHost: v}
	x.routing, _ = spec.routing("") // it has passed Check
	x.matcher = x.routing.newMatcher()
	x.configure()
	v.exchanges.put(spec.Name, x)
	v.grow(x.footprint())
}

func (v *VHost) applyRemoveExchange(w *queue.Work, c *command) error {
	x := v.Exchange(c.name)
	if x == nil {
		return nil
	}
	if err := x.checkUnused(); c.has(flagIfUnused) && err != nil {
		return err
	}
	v.exchanges.remove(c.name)
	v.grow(-x.footprint())
	v.removeAnnex(w, x.Delays())
	for _, b := range x.outgoing {
		b.detach()
	}
	x.incoming.detach()
	return nil
}

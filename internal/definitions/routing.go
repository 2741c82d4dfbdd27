package definitions

import (
	"cmp"
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

const (
	argQueueType   = "x-queue-type"
	argDelayedType = "x-delayed-type"
	// reservedPrefix begins the names that only a broker gives.
	reservedPrefix = "amq."
	// ownPrefix begins the exchanges on which RabbitMQ publishes logs, traces and events.
	ownPrefix = "amq.rabbitmq."
)

var queueArguments, exchangeArguments = topology.QueueArguments(), topology.ExchangeArguments()

func (p *plan) exchange(e *entry) {
	e.name = e.text("name")
	v := p.home(e)
	spec := topology.ExchangeSpec{
		Name: e.name, Type: e.text("type"), Arguments: e.table("arguments"),
		Durable: e.flagOr("durable", true), AutoDelete: e.flagOr("auto_delete", false), Internal: e.flagOr("internal", false),
	}
	if !e.once("", spec) {
		return
	}
	if spec.BuiltIn() {
		if own := topology.BuiltInExchange(spec.Name); own == nil || own.Type != spec.Type {
			e.skip("only the broker declares exchanges that begin with %s, and Leveret has no such one", reservedPrefix)
		}
		return
	}
	inner, _ := spec.Arguments.Get(argDelayedType)
	if kind := string(inner.Data); !slices.Contains(topology.ExchangeTypes, spec.Type) {
		e.skip("Leveret has no exchanges of type '%s'", spec.Type)
	} else if spec.Type == topology.Delayed && kind != "" && !slices.Contains(topology.ExchangeTypes, kind) {
		e.skip("Leveret has no exchanges of type '%s'", kind)
	}
	e.check("", spec.Check(v.draft))
	remarkOnArguments(e, spec.Arguments, exchangeArguments)
	if live := v.live.Exchange(spec.Name); live != nil {
		e.conflict(live.CheckEquivalent(&spec))
		return
	}
	if v.leftOut[resource{"exchange", spec.Name}] = !e.sound(); e.sound() {
		v.exchanges[spec.Name] = &spec
	}
	e.do(v.change(func(_ *queue.Work, live *topology.VHost) (journal.Position, error) {
		return p.topology.DeclareExchange(live, spec)
	}))
}

// remarkOnArguments names the arguments that ask for something in vain. They are
// kept, as when a client declares them. Those without the x- are users' own labels.
func remarkOnArguments(e *entry, arguments wire.Table, known []string) {
	for name := range arguments.All() {
		if name := string(name); strings.HasPrefix(name, "x-") && !slices.Contains(known, name) {
			e.remark("the argument '%s' has no effect", name)
		}
	}
}

func (p *plan) queue(e *entry) {
	e.name = e.text("name")
	v := p.home(e)
	spec := topology.QueueSpec{Name: e.name, Durable: e.flagOr("durable", true), AutoDelete: e.flagOr("auto_delete", false)}
	kind := readQueueArguments(e, v, &spec)
	first := e.once("", spec)
	switch exclusive := e.flagOr("exclusive", false); {
	case !first:
		return
	case kind == streamType:
		e.skip("Leveret has no streams")
	case strings.Contains(kind, "_"):
		e.skip("Leveret has no queues of type '%s'", kind) // a plugin's module
	case exclusive || strings.HasPrefix(spec.Name, reservedPrefix):
		e.skip("it is exclusive or named by the server, so it belongs to the client that declared it")
	}
	e.check("", new(spec).Check(v.draft))
	remarkOnArguments(e, spec.Arguments, queueArguments)
	if name, _ := spec.DeadLetterArgument(); v.leftOut[resource{"exchange", name}] {
		e.remark("its dead-letter exchange '%s' was skipped, so its dead letters go to the lost-and-found", name)
	}
	if live := v.live.Queue(spec.Name); live != nil {
		e.conflict(live.CheckEquivalent(spec))
		return
	}
	if limit, reached := v.live.Spec().Limits.Reached(topology.MaxQueues, v.live.QueueCount()+v.newQueues); reached && !v.limited {
		e.conflict(fmt.Errorf("the vhost's %s of %d is reached", topology.MaxQueues, limit))
	}
	if v.leftOut[resource{"queue", spec.Name}] = !e.sound(); e.sound() {
		v.queues[spec.Name] = true
		v.newQueues++
	}
	e.do(v.change(func(_ *queue.Work, live *topology.VHost) (journal.Position, error) {
		_, at, err := p.topology.DeclareQueue(live, spec, nil)
		return at, err
	}))
}

// readQueueArguments returns the queue's type. The argument says it, or else the
// field that rabbitmqctl adds, or else the vhost.
func readQueueArguments(e *entry, v *vhost, spec *topology.QueueSpec) string {
	arguments, field := e.object("arguments"), queueType(e.textOr("type", ""))
	named, isText := arguments[argQueueType].(string)
	if isText {
		delete(arguments, argQueueType)
	}
	if named = queueType(named); named == "" && field != v.draft.Spec().DefaultQueueType {
		named = field
	}
	if named != "" {
		arguments[argQueueType] = named
	}
	var err error
	spec.Arguments, err = wire.TableOf(arguments)
	e.check("arguments", err)
	return cmp.Or(named, field, v.defaultType)
}

func (p *plan) binding(e *entry) {
	v := p.home(e)
	spec := topology.BindingSpec{Source: e.text("source"), Destination: e.text("destination"), Key: e.textOr("routing_key", "")}
	kind := e.text("destination_type")
	e.name = fmt.Sprintf("%s -> %s", spec.Source, spec.Destination)
	if spec.Key != "" {
		e.name += " (" + spec.Key + ")"
	}
	spec.ToExchange, spec.Arguments = kind == "exchange", e.table("arguments")
	e.take("properties_key") // the HTTP API's name for a binding, which follows from the rest
	switch {
	case kind != "queue" && kind != "exchange":
		e.fail("destination_type", "it must be queue or exchange")
	case len(spec.Key) > wire.MaxShortString:
		e.fail("routing_key", "it is longer than %d bytes", wire.MaxShortString)
	case spec.Source == "" && kind == "queue" && spec.Key == spec.Destination:
		return // every queue has this one
	case spec.Source == "":
		e.check("source", topology.ErrDefaultExchange)
	case spec.ToExchange && spec.Destination == "":
		e.check("destination", topology.ErrDefaultExchange)
	}

	source := v.exchange(spec.Source)
	p.findEnd(e, v, "source", resource{"exchange", spec.Source}, source != nil)
	if spec.ToExchange {
		p.findEnd(e, v, "destination", resource{kind, spec.Destination}, v.exchange(spec.Destination) != nil)
	} else if live := v.live.Queue(spec.Destination); live != nil {
		e.conflict(live.CheckOwner(nil))
	} else {
		p.findEnd(e, v, "destination", resource{kind, spec.Destination}, v.queues[spec.Destination])
	}
	if !e.sound() {
		return
	}
	e.check("", source.CheckBinding(spec.Key, spec.Arguments))
	if strings.HasPrefix(spec.Source, ownPrefix) {
		e.remark("Leveret publishes nothing to %s", spec.Source)
	}
	if !v.alreadyBound(spec) {
		e.do(v.change(func(_ *queue.Work, live *topology.VHost) (journal.Position, error) {
			return p.topology.Bind(live, spec, nil)
		}))
	}
}

// exchange returns the exchange that the vhost will have by that name, or nil.
func (v *vhost) exchange(name string) *topology.ExchangeSpec {
	if live := v.live.Exchange(name); live != nil {
		return &live.ExchangeSpec
	}
	return cmp.Or(v.exchanges[name], topology.BuiltInExchange(name))
}

// findEnd deals with an end of a binding that the vhost will not have.
func (p *plan) findEnd(e *entry, v *vhost, field string, end resource, found bool) {
	switch {
	case found:
	case v.leftOut[end]:
		e.skip("%s '%s' was skipped", end.kind, end.name)
	case strings.HasPrefix(end.name, ownPrefix), strings.HasPrefix(end.name, reservedPrefix) && end.kind == "queue":
		e.skip("Leveret has no %s '%s'", end.kind, end.name)
	case p.partial && end.kind == "exchange":
		e.skip("the file lacks exchange '%s': rabbitmqctl leaves out internal exchanges, which RabbitMQ's HTTP API exports", end.name)
	default:
		e.fail(field, "neither the file nor the broker has %s '%s'", end.kind, end.name)
	}
}

// alreadyBound reports that the vhost has a binding that a file would show as
// spec. JSON has no widths for numbers, so binding again would add a twin.
func (v *vhost) alreadyBound(spec topology.BindingSpec) bool {
	source := v.live.Exchange(spec.Source)
	if source == nil || len(spec.Arguments) == 0 {
		return false
	}
	shown := func(toExchange bool, destination, key string, arguments wire.Table) string {
		text, _ := json.Marshal([]any{toExchange, destination, key, arguments.JSON()}) // all of it encodes
		return string(text)
	}
	if v.bound[spec.Source] == nil {
		v.bound[spec.Source] = map[string]bool{}
		for _, b := range v.topology.BindingsFrom(source) {
			v.bound[spec.Source][shown(b.Queue == nil, b.Destination(), b.Key, b.Arguments())] = true
		}
	}
	return v.bound[spec.Source][shown(spec.ToExchange, spec.Destination, spec.Key, spec.Arguments)]
}

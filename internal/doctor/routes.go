package doctor

import (
	"maps"
	"slices"
	"strings"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/topology"
)

// deadEnd is an alternate or dead-letter route that leads nowhere. One policy can
// give the same one to every queue, so all that share it are one finding.
type deadEnd struct {
	kind     Kind
	exchange string
	// key is the routing key that it has no binding for, if keyed is set.
	key   string
	keyed bool
}

// checkRoutes checks one vhost's alternate and dead-letter routes, and returns the
// queues that are behind an alternate exchange.
func (e *exam) checkRoutes(exchanges []*topology.Exchange, queues []*topology.Queue) (catchers map[*topology.Queue]bool) {
	if len(exchanges) == 0 {
		return nil // the vhost has been deleted
	}
	v := exchanges[0].VHost
	var alternates, graveyards []*topology.Exchange
	for _, x := range exchanges {
		if name, ok := x.Alternate(); ok {
			alternates = append(alternates, v.Exchange(name))
		}
	}
	for _, q := range queues {
		if s := q.Settings(); s.DeadLetters {
			graveyards = append(graveyards, v.Exchange(s.DeadLetterExchange))
		}
	}
	live := e.leadingToQueues(slices.Concat(alternates, graveyards))

	ends := map[deadEnd][]Object{}
	for _, x := range exchanges {
		if name, ok := x.Alternate(); ok && !live[v.Exchange(name)] {
			end := deadEnd{kind: AlternateUnbound, exchange: name}
			if v.Exchange(name) == nil {
				end.kind = AlternateMissing
			}
			ends[end] = append(ends[end], aboutExchange(x))
		}
	}
	for _, q := range queues {
		if end := e.deadLetterEnd(q, live); end.kind != "" {
			ends[end] = append(ends[end], aboutQueue(q))
		}
	}
	for end, users := range ends {
		first := slices.MinFunc(users, func(x, y Object) int { return strings.Compare(x.Name, y.Name) })
		e.suspect(end.kind, first, int64(len(users)), func(f *Finding) { e.describeDeadEnd(f, v, end, len(users)-1) })
	}

	catchers = map[*topology.Queue]bool{}
	e.walk(alternates, func(_, _ *topology.Exchange, q *topology.Queue) { catchers[q] = true })
	return catchers
}

func (e *exam) bindingsFrom(x *topology.Exchange) []*topology.Binding {
	bindings, known := e.bindings[x]
	if !known {
		bindings = e.broker.Topology().BindingsFrom(x)
		e.bindings[x] = bindings
	}
	return bindings
}

// walk visits, once each, the bindings and alternates that can be reached from the
// exchanges, some of which may be nil. Each leads to either an exchange or a queue.
func (e *exam) walk(pending []*topology.Exchange, visit func(from, to *topology.Exchange, q *topology.Queue)) {
	pending, seen := slices.Clip(pending), map[*topology.Exchange]bool{nil: true}
	for i := 0; i < len(pending); i++ {
		x := pending[i]
		if seen[x] {
			continue
		}
		seen[x] = true
		for _, b := range e.bindingsFrom(x) {
			if visit(x, b.Exchange, b.Queue); b.Exchange != nil {
				pending = append(pending, b.Exchange)
			}
		}
		if name, ok := x.Alternate(); ok && x.VHost.Exchange(name) != nil {
			pending = append(pending, x.VHost.Exchange(name))
			visit(x, pending[len(pending)-1], nil)
		}
	}
}

// leadingToQueues tells which of the exchanges could route anything to any queue.
func (e *exam) leadingToQueues(exchanges []*topology.Exchange) map[*topology.Exchange]bool {
	live, feeders := map[*topology.Exchange]bool{}, map[*topology.Exchange][]*topology.Exchange{}
	e.walk(exchanges, func(from, to *topology.Exchange, q *topology.Queue) {
		if q != nil || to.Name == "" {
			live[from] = true
		} else {
			feeders[to] = append(feeders[to], from)
		}
	})
	for pending := slices.Collect(maps.Keys(live)); len(pending) > 0; pending = pending[1:] {
		for _, x := range feeders[pending[0]] {
			if !live[x] {
				live[x], pending = true, append(pending, x)
			}
		}
	}
	for _, x := range exchanges {
		if x != nil && x.Name == "" {
			live[x] = true
		}
	}
	return live
}

// deadLetterEnd returns what is wrong with a queue's dead-letter route, if anything.
func (e *exam) deadLetterEnd(q *topology.Queue, live map[*topology.Exchange]bool) deadEnd {
	s := q.Settings()
	if !s.DeadLetters {
		return deadEnd{}
	}
	x := q.VHost.Exchange(s.DeadLetterExchange)
	if x == nil {
		return deadEnd{kind: DeadLetterMissing, exchange: s.DeadLetterExchange}
	}
	end := deadEnd{kind: DeadLetterUnbound, exchange: x.Name}
	if x.Kind() == route.Direct || x.Kind() == route.Topic {
		keys := []string{s.DeadLetterKey}
		if !s.Rekeys {
			keys = e.keysInto(q)
		}
		if len(keys) > 0 && !slices.ContainsFunc(keys, func(key string) bool { return e.mayRoute(x, key) }) {
			end.key, end.keyed = keys[0], true
			return end
		}
	}
	if live[x] {
		return deadEnd{}
	}
	return end
}

// keysInto returns every routing key with which a message can reach q, those of
// its bindings first, or none if there is no end to them.
func (e *exam) keysInto(q *topology.Queue) (keys []string) {
	for _, b := range e.broker.Topology().BindingsToQueue(q) {
		if kind := b.Source.Kind(); kind != route.Direct && (kind != route.Topic || strings.ContainsAny(b.Key, "*#")) {
			return nil
		}
		keys = append(keys, b.Key)
	}
	slices.Sort(keys)
	return append(keys, q.Name)
}

// mayRoute reports whether a message with that key reaches a queue, or might if
// it had the right headers.
func (e *exam) mayRoute(x *topology.Exchange, key string) bool {
	r := e.broker.Trace(x, key, nil)
	return len(r.Queues) > 0 || byHeaders(r)
}

func byHeaders(r broker.Route) bool {
	return slices.ContainsFunc(r.Hops, func(h broker.Hop) bool { return h.Exchange.Kind() == route.Headers })
}

func (e *exam) describeDeadEnd(f *Finding, v *topology.VHost, end deadEnd, others int) {
	role, victims := "alternate", "What it cannot route goes"
	if f.About.Type == "queue" {
		role, victims = "dead-letter", "Its dead letters go"
	}
	f.Details["exchange"], f.Details["others"] = end.exchange, others
	x := v.Exchange(end.exchange)
	switch {
	case end.kind == AlternateMissing || end.kind == DeadLetterMissing:
		f.say("Its %s exchange %q does not exist.", role, end.exchange)
		e.adviseDeclaring(f, v, end.exchange)
	case x == nil:
		return // it has just been deleted
	case x.Name == "":
		f.Details["key"] = end.key
		f.say("It dead-letters through the default exchange to queue %q, which does not exist.", end.key)
		e.adviseQueue(f, v, end.key)
	case end.keyed:
		f.Details["key"] = end.key
		f.say("Its %s exchange %q routes key %q to no queue.", role, x.Name, end.key)
		e.adviseBinding(f, x, end.key, true)
	default:
		f.say("Its %s exchange %q is bound to no queue.", role, x.Name)
		if catchAll, ok := map[string]string{route.Fanout: "", route.Headers: "", route.Topic: "#", topology.ConsistentHash: "1"}[x.Kind()]; ok {
			f.advise("Bind a queue to it.")
			collect(f, v, x.Name, catchAll)
		} else {
			f.advise("Bind a queue to it with each key in use. A fanout exchange would catch them all.")
		}
	}
	f.say("%s to the lost-and-found.", victims)
	if others > 0 {
		f.say("The same goes for %s.", counted(others, "other "+f.About.Type))
	}
}

func (e *exam) adviseDeclaring(f *Finding, v *topology.VHost, name string) {
	similar, found := nearestName(e, name, v.Exchanges(), func(x *topology.Exchange) string { return x.Name })
	if found = found && (f.About.Type != "exchange" || similar != f.About.Name); found {
		f.Details["similar"] = similar
		f.advise("If %q was meant, correct the name where it is given, or forward to that. Otherwise declare it and bind a queue.", similar)
	} else {
		f.advise("Declare it, and bind a queue to it.")
	}
	if !declarable(name) {
		return
	}
	f.run(NewCommand("exchanges declare", name).With("--type", route.Fanout))
	if found {
		f.run(NewCommand("bindings declare", name, similar).With("--to-exchange"))
	} else {
		collect(f, v, name, "")
	}
}

// collect adds the commands that bind a queue of the exchange's own name to it.
func collect(f *Finding, v *topology.VHost, exchange, key string) {
	queue := strings.TrimPrefix(exchange, "amq.")
	if queue == f.About.Name { // which would lead round in a circle
		queue += ".dead"
	}
	if v.Queue(queue) == nil {
		f.run(NewCommand("queues declare", queue))
	}
	f.run(bindCommand(exchange, queue, key))
}

func bindCommand(exchange, destination, key string) Command {
	if key == "" {
		return NewCommand("bindings declare", exchange, destination)
	}
	return NewCommand("bindings declare", exchange, destination, key)
}

func declarable(name string) bool { return name != "" && !strings.HasPrefix(name, "amq.") }

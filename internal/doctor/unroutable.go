package doctor

import (
	"cmp"
	"iter"
	"maps"
	"slices"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/explain"
	"github.com/leveret-mq/leveret/internal/message"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/topology"
)

const (
	// mostComparisons bounds an examination's search for similar names and keys.
	mostComparisons = 200_000
	// sampleSize is how many messages are read from the head of a queue, and
	// mostKeys how many of their keys a finding names.
	sampleSize = 1000
	mostKeys   = 10
)

// checkUnroutable looks for keys that were dropped lately, and would be again.
func (e *exam) checkUnroutable(x *topology.Exchange) {
	counts := x.Stats()
	if e.Published != nil {
		counts = e.Published(x)
	}
	var keys []string
	for _, k := range counts.Unroutable {
		if !e.within(lately, k.DroppedAt) {
			continue
		}
		if r := e.broker.Trace(x, k.Key, nil); len(r.Queues) == 0 && r.Lost == "" {
			keys = append(keys, k.Key)
		}
	}
	if len(keys) == 0 {
		return
	}
	e.suspect(UnroutableDropped, aboutExchange(x), int64(counts.Dropped), func(f *Finding) {
		f.Details["messages"] = counts.Dropped
		f.say("It has dropped %s that matched no binding.", counted(counts.Dropped, "message"))
		if !e.mayRead(x.VHost, x.Name) {
			f.advise("Ask a user who may read the exchange for the keys.")
			return
		}
		f.Details["keys"] = keys
		f.say("The latest key is %q.", keys[0])
		if x.Name == "" {
			e.adviseQueue(f, x.VHost, keys[0])
			return
		}
		e.adviseBinding(f, x, keys[0], false)
		f.advise("An alternate exchange would keep such messages.")
	})
}

// sample shows visit the messages at the head of a queue. What cannot be read
// is for the log and for its own finding.
func (e *exam) sample(q *topology.Queue, most int, visit func(broker.Peeked)) {
	_ = q.Scan(queue.ScanOptions{}).Run(e.ctx, func(found []queue.Sighting) bool {
		for i := 0; i < len(found) && most > 0; i, most = i+1, most-1 {
			visit(broker.Peeked{Sighting: &found[i], In: q})
		}
		return most > 0
	})
}

// head returns the times and the mode of a queue's first message.
func (e *exam) head(q *topology.Queue) (head message.Message) {
	e.sample(q, 1, func(m broker.Peeked) { head.Deadline, head.Persistent = m.Deadline, m.Persistent })
	return head
}

// describeStrays fills in the finding of a queue behind an alternate exchange,
// unless it holds no strays. It goes by the exchange that most have come from.
func (e *exam) describeStrays(f *Finding, q *topology.Queue, ready int) {
	byExchange, keysOf := map[string]int{}, map[string]map[string]int{}
	e.sample(q, sampleSize, func(m broker.Peeked) {
		if name, stray := m.StrayOf(); stray {
			if byExchange[name]++; keysOf[name] == nil {
				keysOf[name] = map[string]int{}
			}
			keysOf[name][string(m.Address.Key())]++
		}
	})
	if len(byExchange) == 0 {
		return
	}
	name := commonestFirst(byExchange)[0]
	f.Details["messages"], f.Details["exchange"] = ready, name
	f.say("It holds %s that exchange %q could not route.", counted(ready, "message"), name)
	if len(byExchange) > 1 {
		f.say("Some are from other exchanges.")
	}
	x := q.VHost.Exchange(name)
	switch {
	case !e.mayRead(q.VHost, q.Name):
		f.advise("Ask a user who may read the queue for their keys.")
		return
	case x == nil:
		f.advise("That exchange no longer exists. Declare and bind it again, and replay them.")
	default:
		keys := slices.DeleteFunc(commonestFirst(keysOf[name]), func(key string) bool { return e.broker.Trace(x, key, nil).Direct > 0 })
		if f.Details["keys"] = keys[:min(len(keys), mostKeys)]; len(keys) == 0 {
			f.advise("Their keys have a route now. Replay them.")
			break
		}
		f.say("The commonest key with no binding is %q.", keys[0])
		e.adviseBinding(f, x, keys[0], false)
		f.advise("Then replay them.")
	}
	f.run(NewCommand("replay", q.Name))
}

func commonestFirst(counts map[string]int) []string {
	return slices.SortedFunc(maps.Keys(counts), func(x, y string) int { return cmp.Or(counts[y]-counts[x], cmp.Compare(x, y)) })
}

// adviseBinding says how to give a key a route. It offers a binding only where
// there is little doubt about its destination, or for dead letters a new queue.
func (e *exam) adviseBinding(f *Finding, x *topology.Exchange, key string, forDeadLetters bool) {
	if x.Kind() == route.Headers {
		f.advise("The exchange routes by headers: bind a queue for theirs, or correct the publisher.")
		return
	}
	bindings := e.bindingsFrom(x)
	var likely *topology.Binding
	if e.comparisons -= len(bindings); e.comparisons >= 0 {
		if nearest := explain.Nearest(e.ctx, bindings, key, nil); len(nearest) > 0 && nearest[0].Slip {
			likely = nearest[0].Binding
			f.Details["similar"] = likely.Key
			f.advise("The key is close to the binding %q (%s). Correct whichever is wrong, or bind this key too.", likely.Key, nearest[0])
		}
	}
	if likely == nil {
		f.advise("Bind the key to a queue, or correct it where it comes from.")
		if len(bindings) > 0 && !slices.ContainsFunc(bindings, func(b *topology.Binding) bool { return b.Queue != bindings[0].Queue || b.Queue == nil }) {
			likely = bindings[0]
		}
	}
	f.run(NewCommand("explain", x.Name, key))
	switch {
	case likely != nil && likely.Queue != nil:
		f.Details["destination"] = likely.Queue.Name
		f.run(bindCommand(x.Name, likely.Queue.Name, key))
	case forDeadLetters:
		collect(f, x.VHost, x.Name, key)
	}
}

// adviseQueue says what to do about a key of the default exchange that names no queue.
func (e *exam) adviseQueue(f *Finding, v *topology.VHost, name string) {
	if !declarable(name) {
		f.advise("No queue has that name. If these are replies, their requesters have gone.")
		return
	}
	if similar, found := nearestName(e, name, v.Queues(), func(q *topology.Queue) string { return q.Name }); found {
		f.Details["similar"] = similar
		f.advise("If queue %q was meant, correct the key. Otherwise declare the queue.", similar)
	} else {
		f.advise("Declare the queue, or correct the key.")
	}
	f.run(NewCommand("queues declare", name))
}

// nearestName returns the name among those of the candidates that name is most
// likely a misspelling of, if any.
func nearestName[T any](e *exam, name string, candidates iter.Seq[T], nameOf func(T) string) (nearest string, found bool) {
	least := 0
	for c := range candidates {
		if e.comparisons--; e.comparisons < 0 {
			return "", false
		}
		other := nameOf(c)
		if distance, slip := explain.Slip(name, other); slip && (!found || distance < least || distance == least && other < nearest) {
			nearest, least, found = other, distance, true
		}
	}
	return nearest, found
}

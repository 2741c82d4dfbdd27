package crash_test

import (
	"fmt"
	"maps"
)

// truth is what is known of whether something is so.
type truth uint8

const (
	no truth = iota
	maybe
	yes
)

// message is what a client published. Numbers rise in the order of publishing.
type message struct {
	number, size int
	priority     uint8
	persistent   bool
}

// copyID names one queue's copy of a message, wherever it has moved since.
type copyID struct {
	number int
	origin string
}

// fate is what is known of a copy. It is in at most one of its places, and if it
// is owed, in exactly one.
type fate struct {
	message
	owed   bool
	places map[string]bool
	// deliveredFrom is the queue that a client last got it from.
	deliveredFrom string
	// returns is how often it has surely been requeued to its origin.
	returns int
	// unconfirmed says that it may never have arrived, and cannot have been
	// removed. A late one may have arrived only when it was sent again.
	unconfirmed, late bool
}

// oracle is what a broker may hold.
type oracle struct {
	facts   map[string]truth // about the topology
	copies  map[copyID]*fate // a copy that is not here must not exist
	offered map[int]bool     // to unique
}

func newOracle() *oracle {
	return &oracle{facts: map[string]truth{}, copies: map[copyID]*fate{}, offered: map[int]bool{}}
}

// set takes in a change to a fact.
func (o *oracle) set(fact string, to truth, sure bool) {
	if !sure && o.facts[fact] != to {
		to = maybe
	}
	o.facts[fact] = to
}

// put takes in a message that was routed to a queue, as surely as route says.
func (o *oracle) put(m message, queue string, route truth, sure bool) {
	if route = min(route, o.facts[queueFact(queue)]); route == no {
		return
	}
	if queueKinds[queue].storesAll && !m.persistent {
		m.persistent, sure = true, false // Its dead letter is transient again.
	}
	f := &fate{message: m, owed: sure && route == yes, places: map[string]bool{queue: true}}
	if queueKinds[queue].diesAlone {
		f.places[dead] = true
	} else if queue == orphaned {
		f.places[lost] = true
	}
	o.copies[copyID{m.number, queue}] = f
}

// with calls change if the copy may exist.
func (o *oracle) with(id copyID, change func(f *fate)) {
	if f := o.copies[id]; f != nil {
		change(f)
	}
}

// remove takes in the end of a copy.
func (o *oracle) remove(id copyID, sure bool) {
	o.with(id, func(f *fate) { f.owed, f.unconfirmed = false, false })
	if sure {
		delete(o.copies, id)
	}
}

// move takes in that a copy goes from one queue to another.
func (o *oracle) move(id copyID, from, to string, sure bool) {
	o.with(id, func(f *fate) {
		if f.places[to] = true; sure {
			delete(f.places, from)
		}
	})
}

// empty takes in that a queue has lost its messages, bar those spared.
func (o *oracle) empty(queue string, spared func(copyID, *fate) bool, sure bool) {
	for id, f := range o.copies {
		if !f.places[queue] || spared(id, f) {
			continue
		}
		if f.owed, f.unconfirmed = false, false; sure {
			if delete(f.places, queue); len(f.places) == 0 {
				delete(o.copies, id)
			}
		}
	}
}

// doubt takes in that any one of a queue's messages may have gone.
func (o *oracle) doubt(queue string) {
	o.empty(queue, func(copyID, *fate) bool { return false }, false)
}

func (o *oracle) restart() {
	maps.DeleteFunc(o.copies, func(_ copyID, f *fate) bool { return !f.persistent })
}

// forgetMovedDeliveries is for a clean stop. If an earlier crash undid a death
// and the message dies again after this, that is a new dead letter.
func (o *oracle) forgetMovedDeliveries() {
	for id, f := range o.copies {
		if f.deliveredFrom != id.origin {
			f.deliveredFrom = ""
		}
	}
}

// findings is what a broker holds.
type findings struct {
	facts    map[string]bool
	messages []sighting // each queue's in the order of delivery
}

// sighting is a delivery.
type sighting struct {
	copyID
	queue       string
	size        int
	redelivered bool
	returns     int
	death       string // the reason, if it is a dead letter
}

// check returns the first promise that the findings break.
func (o *oracle) check(found *findings) error {
	for fact, present := range found.facts {
		if known := o.facts[fact]; known != maybe && present != (known == yes) {
			return fmt.Errorf("the existence of %s is %v", fact, present)
		}
	}
	seen := map[copyID]string{}
	for _, s := range found.messages {
		switch f := o.copies[s.copyID]; {
		case f == nil:
			return fmt.Errorf("%+v was never sent there, was transient, or has been removed", s)
		case seen[s.copyID] != "":
			return fmt.Errorf("%+v is also in %s", s, seen[s.copyID])
		case !f.places[s.queue], s.size != f.size:
			return fmt.Errorf("%+v should be %+v", s, *f)
		case f.deliveredFrom == s.queue && !s.redelivered:
			return fmt.Errorf("%+v has been delivered before, and is not marked", s)
		case s.queue == s.origin && s.returns < f.returns:
			return fmt.Errorf("%+v has been requeued %d times", s, f.returns)
		}
		seen[s.copyID] = s.queue
	}
	for id, f := range o.copies {
		if f.owed && seen[id] == "" {
			return fmt.Errorf("%+v is lost: %+v", id, *f)
		}
	}
	return o.checkOrder(found)
}

// checkOrder checks each run of messages that has kept the order of publishing:
// a priority level of a queue, and what expired from one.
func (o *oracle) checkOrder(found *findings) error {
	type run struct {
		queue, origin string
		level         uint8
	}
	last := map[run]int{}
	for _, s := range found.messages {
		if s.death != "" && s.death != "expired" || s.returns > 0 && queueKinds[s.queue].retries || o.copies[s.copyID].late {
			continue
		}
		r := run{s.queue, s.origin, level(s.queue, o.copies[s.copyID].priority)}
		if s.number < last[r] {
			return fmt.Errorf("%+v comes after number %d", s, last[r])
		}
		last[r] = s.number
	}
	return nil
}

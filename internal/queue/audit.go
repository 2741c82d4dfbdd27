package queue

import "math"

// Audit follows the replay of a journal that may have holes, to work out what each
// cost which queue. Refs count up, so the first put after a hole shows how many are
// missing before it, and the hole's own bytes hint at the rest. Both only estimate:
// transient messages take refs too, and the hints have failed their checksum.
//
// A nil Audit, which is what a running node has, ignores everything.
type Audit struct {
	store *Store
	holes []Hole
	// Queues from this id on may have been declared within a hole.
	unknownFrom ID
	gaps        map[levelID][]gap
	lastPut     int64 // the time of the latest message

	suspecting bool
	current    ID // the queue of the op being replayed
}

// Hole is what is known of some records that are lost.
type Hole struct {
	// After and Before are when the messages on either side were put, or 0.
	After, Before int64
	// Messages is about how many each queue lacks for it.
	Messages map[ID]int

	room Ref // for that many messages at most
}

type levelID struct {
	queue ID
	level uint8
}

// gap is the refs of a level that may have been put within some holes. It is open,
// and known only by its hints, until the next sound put.
type gap struct {
	hole            int
	first, end      Ref
	hinted, settled int
}

const openEnd = Ref(math.MaxUint64)

// Audit begins the audit, before the first Replay. From then on the store takes
// damage as it is: it neither copies it nor asks other nodes.
func (s *Store) Audit() *Audit {
	s.audit = &Audit{store: s, gaps: map[levelID][]gap{}, unknownFrom: math.MaxUint64}
	return s.audit
}

// Hole notes that so many bytes of records are lost here, or if that is negative
// the rest. No queue had an id from next on before them.
func (a *Audit) Hole(bytes int64, next ID) {
	const smallestMessage, unknown = 24, 1 << 30
	if bytes < 0 {
		bytes = unknown
	}
	// A record that reaches into the hole goes with it, and is not in its size.
	a.holes = append(a.holes, Hole{After: a.lastPut, room: Ref(bytes/smallestMessage + holdFuel)})
	a.unknownFrom = min(a.unknownFrom, next)
}

// Suspect takes hints from what may be a record of the latest hole. It changes no queue.
func (a *Audit) Suspect(record []byte) {
	a.suspecting = true
	_ = a.store.Replay(record) // it is read as far as it makes sense
	a.suspecting = false
}

// target returns the queue to which the ops that name id apply.
func (s *Store) target(id ID) *Queue {
	q, a := s.lookup(id), s.audit
	if a == nil {
		return q
	}
	switch a.current = id; {
	case a.suspecting:
		return &s.nobody
	case q == &s.nobody && id >= a.unknownFrom:
		return s.addFoundling(id)
	}
	return q
}

// put is told of count messages from ref on, before they are put.
func (a *Audit) put(ref Ref, count int, at int64) {
	if a == nil {
		return
	}
	if !a.suspecting {
		for i := len(a.holes) - 1; i >= 0 && a.holes[i].Before == 0; i-- {
			a.holes[i].Before = at
		}
		a.lastPut = at
	}
	if len(a.holes) == 0 {
		return
	}
	start := Ref(ref.level()) << levelShift
	next := start
	if q := a.store.Lookup(a.current); q != nil && int(ref.level()) < len(q.levels) && q.levels[ref.level()] != nil {
		next = q.levels[ref.level()].next
	}
	g := a.openGap(levelID{a.current, ref.level()}, next)
	switch {
	case g == nil:
	case a.suspecting:
		g.hinted += int(max(ref+Ref(count), next) - max(ref, next)) // the manifest may have some
	case ref >= next:
		room := Ref(0)
		for _, h := range a.holes[g.hole:] {
			room += h.room
		}
		// An empty level is in no manifest, so nothing says where it had got to.
		if next == start && g.hinted > 0 {
			room = Ref(g.hinted)
		}
		g.first, g.end = ref-min(ref-next, room), ref
		g.hole = len(a.holes) - 1
	}
}

// openGap returns a level's gap for the latest hole, or nil if a put has closed it.
func (a *Audit) openGap(l levelID, next Ref) *gap {
	gaps, latest := a.gaps[l], len(a.holes)-1
	n := len(gaps)
	switch {
	case n > 0 && gaps[n-1].end == openEnd:
		return &gaps[n-1]
	case n > 0 && gaps[n-1].hole == latest:
		return nil
	}
	a.gaps[l] = append(gaps, gap{hole: latest, first: next, end: openEnd})
	return &a.gaps[l][n]
}

// removed is told of messages that have been settled, and so are no loss.
func (a *Audit) removed(s Span) {
	a.settle(s.Base, func(g *gap) int { return s.within(g.first, min(g.end, s.Base+64)).Len() })
}

// dropped is removed for a range.
func (a *Audit) dropped(first, end Ref) {
	a.settle(first, func(g *gap) int {
		from := max(first, g.first)
		return int(max(min(end, g.end), from) - from)
	})
}

func (a *Audit) settle(ref Ref, within func(*gap) int) {
	if a == nil || a.suspecting {
		return
	}
	gaps := a.gaps[levelID{a.current, ref.level()}]
	for i := range gaps {
		gaps[i].settled += within(&gaps[i])
	}
}

// Finish returns the holes. Any message may have been delivered within one, so
// all then count as redelivered.
func (a *Audit) Finish() []Hole {
	for l, gaps := range a.gaps {
		for _, g := range gaps {
			n, h := g.hinted, &a.holes[g.hole]
			if g.end != openEnd {
				n = int(g.end - g.first)
			}
			if n -= g.settled; n > 0 {
				if h.Messages == nil {
					h.Messages = map[ID]int{}
				}
				h.Messages[l.queue] += n
			}
		}
	}
	for _, q := range a.store.all() {
		q.opened = q.opened || len(a.holes) > 0
	}
	return a.holes
}

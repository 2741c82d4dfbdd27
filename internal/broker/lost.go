package broker

import (
	"cmp"
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// Cause is why a message is in the lost-and-found. The values are stored.
type Cause string

// The causes. Those of an alternate route have an exchange as their source, as
// do those of a delay; the others have a queue.
const (
	AlternateMissing  Cause = "alternate-missing"
	AlternateUnbound  Cause = "alternate-unbound"
	AlternateCyclic   Cause = "alternate-cyclic"
	AlternateFull     Cause = "alternate-full"
	DeadLetterMissing Cause = "dead-letter-missing"
	DeadLetterUnbound Cause = "dead-letter-unbound"
	DeadLetterCyclic  Cause = "dead-letter-cyclic"
	DeadLetterFull    Cause = "dead-letter-full"
	DeliveryLimit     Cause = "delivery-limit"
	DelayedUnroutable Cause = "delayed-unroutable"
	DelayedFull       Cause = "delayed-full"
)

// Causes says what each cause means.
var Causes = map[Cause]string{
	AlternateMissing:  "the alternate exchange does not exist",
	AlternateUnbound:  "the alternate exchange routes it to no queue",
	AlternateCyclic:   "the alternate exchanges lead round in a circle",
	AlternateFull:     "the queue behind the alternate exchange is full",
	DeadLetterMissing: "the dead-letter exchange does not exist",
	DeadLetterUnbound: "the dead-letter exchange routes it to no queue",
	DeadLetterCyclic:  "the dead-letter route leads back to a queue that it died in",
	DeadLetterFull:    "the queue behind the dead-letter exchange is full",
	DeliveryLimit:     "it passed the delivery limit of a queue with no dead-letter exchange",
	DelayedUnroutable: "it came due and matched no binding",
	DelayedFull:       "it came due and its queue is full",
}

// The default bounds of each vhost's lost-and-found.
const (
	DefaultLostMaxSize = 1 << 30
	DefaultLostMaxAge  = 7 * 24 * time.Hour
)

const (
	// shelfWeight is what a shelf counts for beyond its messages, which bounds their number.
	shelfWeight     = 4 << 10
	lostLogInterval = 10 * time.Second
)

// lostAndFound keeps the messages that their owner meant to keep, by an alternate
// or dead-letter exchange, a delivery limit or a delay, and that had nowhere to go.
//
// It is ordinary queues: one shelf for each source and cause. So listing it by
// cause is counting, permission goes by shelf, and the largest source gives way
// by dropping its head.
type lostAndFound struct {
	limit     int64
	age       time.Duration
	unweighed atomic.Int64 // bytes put since the bound was last checked
	dropped   atomic.Uint64
	// inUse is held for reading by each batch that has a shelf among its targets,
	// so that an empty shelf is not removed from under it.
	inUse sync.RWMutex

	mu     sync.Mutex
	logged map[lostEvent]struct{} // within the present interval
	since  time.Time
}

type lostEvent struct {
	shelf   *topology.Queue
	dropped bool
}

// firstLately reports whether an event is the first of its kind in this interval.
func (l *lostAndFound) firstLately(e lostEvent) bool {
	l.mu.Lock()
	defer l.mu.Unlock()
	if time.Since(l.since) > lostLogInterval {
		l.logged, l.since = map[lostEvent]struct{}{}, time.Now()
	}
	_, known := l.logged[e]
	l.logged[e] = struct{}{}
	return !known
}

func shelfAttributes(shelf *topology.Queue) []any {
	return []any{"vhost", shelf.VHost.Name, shelf.Annex.SourceKind(), shelf.Annex.Source, "cause", shelf.Annex.Cause}
}

// noteLost is told of bytes that have been put on a shelf.
func (b *Broker) noteLost(w *queue.Work, shelf *topology.Queue, bytes int) {
	l := &b.lost
	if l.firstLately(lostEvent{shelf, false}) {
		b.log.Warn("a message had nowhere to go and is in the lost-and-found: "+Causes[Cause(shelf.Annex.Cause)], shelfAttributes(shelf)...)
	}
	if b.cluster == nil && l.unweighed.Add(int64(bytes)) > l.limit/1024 {
		l.unweighed.Store(0)
		b.boundLost(w, shelf.VHost)
	}
}

func (b *Broker) noteDropped(shelf *topology.Queue, n int, why string) {
	total := b.lost.dropped.Add(uint64(n))
	if n > 0 && b.lost.firstLately(lostEvent{shelf, true}) {
		b.log.Error("the lost-and-found is dropping messages: "+why, append(shelfAttributes(shelf), "dropped_since_start", total)...)
	}
}

// LostBounds returns how much each vhost's lost-and-found keeps, and for how long.
func (b *Broker) LostBounds() (bytes int64, age time.Duration) { return b.lost.limit, b.lost.age }

// Shelf is the lost messages of one source and cause.
type Shelf struct {
	*topology.Queue
	queue.Stats
}

// Oldest returns when the shelf's first message was lost, unless it has gone or
// cannot be read.
func (s Shelf) Oldest(ctx context.Context) (at int64, known bool) {
	_ = s.Scan(queue.ScanOptions{}).Run(ctx, func(found []queue.Sighting) bool {
		at, known = found[0].Time, true
		return false
	})
	return at, known
}

// Shelves returns the shelves of a vhost that hold messages, largest first.
func Shelves(v *topology.VHost) (shelves []Shelf) {
	for q := range v.Annexes() {
		if q.Annex.Role != topology.Lost {
			continue
		}
		if stats := q.Stats(); stats.Ready > 0 {
			shelves = append(shelves, Shelf{q, stats})
		}
	}
	slices.SortFunc(shelves, func(x, y Shelf) int { return cmp.Or(cmp.Compare(y.Disk, x.Disk), cmp.Compare(x.ID(), y.ID())) })
	return shelves
}

// boundLost makes the largest sources give way until the vhost is within its bound.
func (b *Broker) boundLost(w *queue.Work, v *topology.VHost) {
	type source struct {
		name       string
		ofExchange bool
	}
	shelves, weights, excess := Shelves(v), map[source]int64{}, -b.lost.limit
	sourceOf := func(s Shelf) source { return source{s.Annex.Source, s.Annex.OfExchange} }
	for _, s := range shelves {
		weights[sourceOf(s)] += s.Disk
		excess += s.Disk + shelfWeight
	}
	if excess <= 0 {
		return
	}
	slices.SortStableFunc(shelves, func(x, y Shelf) int { return cmp.Compare(weights[sourceOf(y)], weights[sourceOf(x)]) })
	for i := 0; excess > 0 && i < len(shelves); i++ {
		b.noteDropped(shelves[i].Queue, shelves[i].Shed(w, excess), "it has reached lost-max-size, and this is its largest source")
		excess -= shelves[i].Disk + shelfWeight
	}
}

// tidyLost removes empty shelves, if no batch is using any, and checks the bounds.
func (b *Broker) tidyLost() {
	w := b.Work()
	defer w.Finish()
	for v := range b.topology.VHosts() {
		b.boundLost(w, v)
	}
	if !b.lost.inUse.TryLock() {
		return
	}
	defer b.lost.inUse.Unlock()
	for v := range b.topology.VHosts() {
		for q := range v.Annexes() {
			if q.Annex.Role == topology.Lost {
				b.topology.DropAnnex(w, q)
			}
		}
	}
}

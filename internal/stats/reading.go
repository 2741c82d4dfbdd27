package stats

import (
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/topology"
)

// rateWindow is how many whole seconds a rate covers, besides the present one.
const rateWindow = 5

// Reading is the present value and rate of each Metric.
type Reading struct {
	Values Values
	Rates  Rates
}

// Node is the node at one moment. Its counts run from when it started.
type Node struct {
	Totals
	Broker broker.Counters
	// QueuesCreated and QueuesDeleted count listed queues.
	QueuesCreated, QueuesDeleted uint64
	// Memory is the process's resident bytes. It and the disk's figures are up
	// to a second old.
	Memory                             int64
	DiskFree, DiskTotal, DiskFreeLimit int64
}

// Node returns the node as it is now.
func (t *Tracker) Node() (Node, Reading) {
	t.lock()
	defer t.mu.Unlock()
	return t.node.Node, t.reading(&t.node)
}

// VHost returns the queues of some vhosts together, as they are now.
func (t *Tracker) VHost(vhosts ...*topology.VHost) (totals Totals, sum Reading) {
	t.lock()
	defer t.mu.Unlock()
	for _, v := range vhosts {
		if r := t.vhosts[v]; r != nil {
			totals.Add(&r.Totals)
			sum.Values.add(&r.present)
			for m, rate := range t.rates(&r.timeline) {
				sum.Rates[m] += rate
			}
		}
	}
	return totals, sum
}

// Queue is a queue at one moment.
type Queue struct {
	queue.Stats
	Reading
	// Active is when it was last declared or used, or any of its counts changed.
	Active time.Time
}

// IdleSince returns Active, and whether that is longer ago than rates look back.
func (q *Queue) IdleSince(now time.Time) (time.Time, bool) {
	return q.Active, now.Sub(q.Active) > rateWindow*time.Second
}

// Queue returns a queue as it is now. An annex has no rates.
func (t *Tracker) Queue(q *topology.Queue) Queue {
	r, s := t.lockQueue(q)
	defer t.mu.Unlock()
	return Queue{s, Reading{ValuesOf(&s), t.rates(&r.timeline)}, t.broker.Wall(max(s.LastUsed, r.stats.LastUsed))}
}

// Counts returns one count of each of the queues, as it is now, for Rank. It
// takes no queue's lock but those that have changed. Count must not keep or
// change its argument, whose LastUsed is not to be relied on.
func (t *Tracker) Counts(queues []*topology.Queue, count func(*queue.Stats) int64) []float64 {
	return t.keys(queues, func(r *queueRecord) float64 { return float64(count(&r.stats)) })
}

// RatesOf returns the rate of one metric of each of the queues, for Rank.
func (t *Tracker) RatesOf(queues []*topology.Queue, m Metric) []float64 {
	return t.keys(queues, func(r *queueRecord) float64 {
		if r.live == nil && r.end <= secondAt(t.now)-rateWindow {
			return 0
		}
		return t.rates(&r.timeline)[m]
	})
}

func (t *Tracker) keys(queues []*topology.Queue, key func(*queueRecord) float64) []float64 {
	keys := make([]float64, len(queues))
	t.lock()
	defer t.mu.Unlock()
	for i, q := range queues {
		if i%512 == 511 { // whoever is waiting gets in, so that the tracker keeps its pace
			t.mu.Unlock()
			t.mu.Lock()
		}
		keys[i] = key(recordOf(q))
	}
	return keys
}

// lock takes the lock and brings everything up to date.
func (t *Tracker) lock() {
	t.mu.Lock()
	t.look()
}

// lockQueue takes the lock and brings q up to date, but the others only once in
// a slot, so that a page of queues does not visit the busy ones for each row.
func (t *Tracker) lockQueue(q *topology.Queue) (*queueRecord, queue.Stats) {
	t.mu.Lock()
	if now := t.broker.Now(); slotAt(now) == slotAt(t.now) {
		t.now = now
	} else {
		t.look()
	}
	s := q.Stats()
	if seen := s; !s.Deleted { // a deletion is taken in once, from Changes
		t.observe(q, &seen)
	}
	return recordOf(q), s
}

func (t *Tracker) reading(s subject) Reading { return Reading{s.values(), t.rates(s.line())} }

func (t *Tracker) rates(l *timeline) Rates { return l.rates(secondAt(t.now)-rateWindow, t.now) }

// rates returns the change per second from a second until now.
func (l *timeline) rates(from second, now int64) (rates Rates) {
	elapsed := from.until(now)
	l.periods(from, func(p *period) {
		share := p.shareAfter(from) / elapsed
		for m, n := range &p.change {
			rates[m] += float64(n) * share
		}
	})
	return rates
}

// shareAfter is the part of p that comes after s, which is before its end.
func (p *period) shareAfter(s second) float64 {
	return float64(p.end-max(s, p.start)) / float64(p.end-p.start)
}

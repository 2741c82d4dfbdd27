package queue

import (
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/wake"
)

// changes lists the queues that have been touched since someone last asked, so
// that keeping statistics costs an idle queue nothing.
type changes struct {
	signal wake.Signal
	mu     sync.Mutex
	queues []*Queue
}

// watchers are those who ask: this node's statistics, and in a cluster the other nodes.
type watchers struct {
	local, remote changes
	reporting     atomic.Bool
	// remains is the memory of deleted queues that only the local list still holds.
	remains atomic.Int64
	crowded wake.Signal
}

// mostRemains is how much of that may wait for the next regular call of Changes.
const mostRemains = 8 << 20

func (c *changes) add(q *Queue) {
	c.mu.Lock()
	c.queues = append(c.queues, q)
	c.mu.Unlock()
	c.signal.Send()
}

func (c *changes) take() []*Queue {
	c.mu.Lock()
	defer c.mu.Unlock()
	queues := c.queues
	c.queues = nil
	return queues
}

// noteChange is called under q's lock. Statistics see a replica through its stub.
func (s *Store) noteChange(q *Queue) {
	if !q.changed && q.replica == nil {
		q.changed = true
		s.watchers.local.add(q)
	}
	if !q.unreported && q.stub == nil && s.watchers.reporting.Load() && !q.passive() {
		q.unreported = true
		s.watchers.remote.add(q)
	}
}

// Changed returns a channel that receives when Changes has something new.
func (s *Store) Changed() <-chan struct{} { return s.watchers.local.signal }

// Crowded returns a channel that receives when Changes should be called at once,
// so that deleted queues can be let go of.
func (s *Store) Crowded() <-chan struct{} { return s.watchers.crowded }

// CountRemains says that q has been deleted, and that its owner takes that much memory.
func (q *Queue) CountRemains(bytes int64) {
	if w := &q.store.watchers; w.remains.Add(bytes) > mostRemains {
		w.crowded.Send()
	}
}

// Changes calls visit, with no lock held, for each queue that may have changed
// since the last call, or is new. A queue's last appearance has Stats.Deleted
// set. Someone must keep calling it, or deleted queues are never let go of.
func (s *Store) Changes(visit func(*Queue, Stats)) {
	s.watchers.remains.Store(0)
	for _, q := range s.watchers.local.take() {
		q.mu.Lock()
		stats := q.stats()
		q.changed = q.deleted
		q.mu.Unlock()
		visit(q, stats)
	}
}

// Report is a queue's state, for its stubs. The counters are their growth since
// the last report.
type Report struct {
	Stats
	Symptoms
}

// Reports is Changes for other nodes' stubs: it visits the queues that are served
// here. With all set it visits the unchanged ones too. Changes are noted from its first call on.
func (s *Store) Reports(all bool, visit func(*Queue, Report)) {
	s.watchers.reporting.Store(true)
	queues := s.watchers.remote.take()
	if all {
		queues = s.all()
	}
	for _, q := range queues {
		q.mu.Lock()
		stats, served := Report{q.stats(), q.currentSymptoms()}, !q.deleted && !q.passive()
		if q.unreported = false; served && q.counters != (Counters{}) {
			if q.reported == nil {
				q.reported = new(Counters)
			}
			stats.add(q.reported, -1)
			*q.reported = q.counters
		}
		q.mu.Unlock()
		if served {
			visit(q, stats)
		}
	}
}

package queue

import "sync"

// changes lists the queues that have been touched since someone last asked, so
// that keeping statistics costs an idle queue nothing.
type changes struct {
	signal chan struct{}
	mu     sync.Mutex
	queues []*Queue
}

// noteChange is called under q's lock.
func (s *Store) noteChange(q *Queue) {
	c := &s.changes
	q.changed = true
	c.mu.Lock()
	c.queues = append(c.queues, q)
	c.mu.Unlock()
	select {
	case c.signal <- struct{}{}:
	default:
	}
}

// Changed returns a channel that receives when Changes has something new.
func (s *Store) Changed() <-chan struct{} { return s.changes.signal }

// Changes calls visit, with no lock held, for each queue that may have changed
// since the last call, or is new. A queue's last appearance has Stats.Deleted
// set. Someone must keep calling it, or deleted queues are never let go of.
func (s *Store) Changes(visit func(*Queue, Stats)) {
	c := &s.changes
	c.mu.Lock()
	queues := c.queues
	c.queues = nil
	c.mu.Unlock()
	for _, q := range queues {
		q.mu.Lock()
		stats := q.stats()
		q.changed = q.deleted
		q.mu.Unlock()
		visit(q, stats)
	}
}

package queue

import (
	"fmt"
	"slices"
)

// foundling owns a queue whose declaration was lost to damage, while its messages
// were not. The queue is a passive replica of nothing, so it keeps them and does
// no more, until Create is called with its id.
type foundling ID

func (f foundling) String() string { return fmt.Sprintf("the queue with number %d", ID(f)) }

func (s *Store) addFoundling(id ID) *Queue {
	q := s.add(&Queue{id: id, owner: foundling(id), durable: true, cfg: DefaultConfig(), replica: new(replica)})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.foundlings = append(s.foundlings, q)
	return q
}

// Foundling reports that the queue has lost its declaration.
func (q *Queue) Foundling() bool {
	_, is := q.owner.(foundling)
	return is
}

// adopt makes the foundling of that id an ordinary queue. It returns nil if there is none.
func (s *Store) adopt(id ID, owner Owner, cfg Config) *Queue {
	q := s.Lookup(id)
	if q == nil || !q.Foundling() {
		return nil
	}
	s.saveMu.Lock() // a save names the owner without the queue's lock
	defer s.saveMu.Unlock()
	q.mu.Lock()
	defer q.mu.Unlock()
	q.owner, q.cfg, q.replica = owner, cfg, nil
	s.noteChange(q)
	return q
}

// Foundlings returns, in order, the ids of the foundlings that have messages.
func (s *Store) Foundlings() (ids []ID) {
	for _, q := range s.all() {
		if q.Foundling() && q.Stats().Disk > 0 {
			ids = append(ids, q.id)
		}
	}
	slices.Sort(ids)
	return ids
}

// SettleFoundlings is called once every queue that exists has been created. Those
// that were adopted go to work, and the others had been deleted.
func (s *Store) SettleFoundlings(w *Work) {
	s.mu.Lock()
	all := s.foundlings
	s.foundlings = nil
	s.mu.Unlock()
	for _, q := range all {
		if q.Foundling() {
			_, _ = q.Delete(w, 0) // it fails only on a condition
		} else {
			_, _ = q.Touch(w) // only a stub fails
		}
	}
}

package cluster

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/topology"
)

// service is this node serving one site's queues, for one epoch. That of group 0
// is the node's own classic queues, whose positions are the journal's. Any other's
// count its entries in the group's log.
type service struct {
	n     *Node
	group uint32
	epoch uint64
	done  chan struct{} // closed when it ends

	mu      sync.Mutex // held while a request is carried out, so that none outlasts it
	senders senders    // as proposed

	progress            sync.Mutex
	proposed, committed uint64
	moved               chan struct{} // closed when committed grows; nil if nobody waits
}

func newService(n *Node, group uint32, epoch uint64, known senders) *service {
	if known == nil {
		known = senders{}
	}
	return &service{n: n, group: group, epoch: epoch, done: make(chan struct{}), senders: known}
}

func (s *service) end() {
	s.mu.Lock()
	defer s.mu.Unlock()
	close(s.done)
}

// do runs f, and reports false instead if the service has ended.
func (s *service) do(f func(w *queue.Work)) bool {
	w := s.n.work()
	defer w.Finish()
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ended() {
		return false
	}
	f(w)
	return true
}

func (s *service) ended() bool {
	select {
	case <-s.done:
		return true
	default:
		return false
	}
}

// find returns one of the site's queues, or nil.
func (s *service) find(id queue.ID) *queue.Queue {
	if q := s.n.store.Lookup(id); q != nil && q.Owner().(*topology.Queue).Place.Group == s.group {
		return q
	}
	return nil
}

// Append implements queue.Log.
func (s *service) Append(record []byte) journal.Position { return s.append(record, stamp{}) }

func (s *service) append(record []byte, st stamp) journal.Position {
	s.progress.Lock()
	defer s.progress.Unlock()
	s.proposed++
	st.position, st.topology = s.proposed, s.n.applying.Load()
	entry := st.appendTo(record)
	s.n.inbox.post(func() {
		if g := s.n.groups[s.group]; g != nil {
			g.propose(s, entry)
		}
	})
	return journal.Position(s.proposed)
}

// latest is the position of all that has been recorded so far.
func (s *service) latest() journal.Position {
	if s.group == 0 {
		return s.n.journal.End()
	}
	s.progress.Lock()
	defer s.progress.Unlock()
	return journal.Position(s.proposed)
}

func (s *service) advance(position uint64) {
	s.progress.Lock()
	defer s.progress.Unlock()
	if s.committed = position; s.moved != nil {
		close(s.moved)
		s.moved = nil
	}
}

// await reports whether a position has become durable before the service ended.
func (s *service) await(at journal.Position) bool {
	if s.group == 0 {
		return at == 0 || s.n.journal.Wait(at) == nil
	}
	for {
		s.progress.Lock()
		if s.committed >= uint64(at) {
			s.progress.Unlock()
			return true
		}
		if s.moved == nil {
			s.moved = make(chan struct{})
		}
		moved := s.moved
		s.progress.Unlock()
		select {
		case <-moved:
		case <-s.done:
			return false
		case <-s.n.ctx.Done():
			return false
		}
	}
}

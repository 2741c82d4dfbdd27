package queue

import (
	"sync"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// holdFuel caps the work done under one hold of a queue's lock, in small
// messages. What is left over goes to a worker.
const holdFuel = 4096

// Outlet is a connection that has been given something to send.
type Outlet interface {
	// Flush sends it, without blocking. If inline is set, the caller has little
	// else to do, and Flush may as well make the system call itself.
	Flush(inline bool)
}

// Work is one goroutine's dealings with queues. It gathers what they change
// into journal records, and what must follow into a list, so that locks, system
// calls and wake-ups are paid for once per batch. Its holder calls Flush or
// Finish before it waits for anything.
type Work struct {
	store *Store
	now   int64

	locked   []*Queue
	original journal.Position // what the duplicates among items wait for
	items    []Item           // of the batch being committed
	ops      codec.Writer
	pending  op
	head     codec.Writer // scratch for the record's head
	feed     Feed

	outlets  []Outlet
	toReap   []*Queue
	moves    Batch
	letters  []Letter
	held     []contents
	plucks   []pluck
	log      Log // of the replicas that are locked, if they are served
	replicas bool
	replayed []numbered
	// Hurried has workers move on its dead letters, which may take a round of consensus.
	Hurried bool
	worker  bool // it may wait for the disk
}

var works = sync.Pool{New: func() any { return new(Work) }}

// Work returns a Work, which the caller must Finish.
func (s *Store) Work() *Work {
	w := works.Get().(*Work)
	w.store = s
	return w
}

// Wake has o flushed when the work is.
func (w *Work) Wake(o Outlet) { w.outlets = append(w.outlets, o) }

// Reap moves on the messages that the work has killed. No lock may be held.
func (w *Work) Reap() {
	fuel := 2 * holdFuel
	for i := 0; i < len(w.toReap); i++ { // reaping may add more
		if q := w.toReap[i]; fuel > 0 && !w.Hurried {
			fuel -= q.reap(w)
		} else {
			q.mu.Lock()
			q.schedule()
			q.mu.Unlock()
		}
	}
	clear(w.toReap)
	w.toReap = w.toReap[:0]
}

// Flush reaps, and wakes the outlets. No lock may be held.
func (w *Work) Flush() {
	w.Reap()
	const few = 16
	for i, o := range w.outlets {
		o.Flush(len(w.outlets)-i <= few)
	}
	clear(w.outlets)
	w.outlets = w.outlets[:0]
	w.feed.delivery = Delivery{} // its holder may now wait for long, and must not keep a body alive
}

// Finish flushes the work and ends it.
func (w *Work) Finish() {
	w.Flush()
	w.store, w.worker, w.Hurried = nil, false, false
	works.Put(w)
}

func (w *Work) acquire(q *Queue) {
	q.mu.Lock()
	q.fuel = holdFuel
	if q.replica != nil {
		w.replicas, w.log = true, q.replica.log
	}
	w.locked = append(w.locked, q)
}

func (w *Work) lock(q *Queue) {
	w.acquire(q)
	w.now = w.store.Now()
}

// unlock records what was changed, releases the locks, and returns the end of
// the record, or 0 if there was none.
func (w *Work) unlock() journal.Position {
	at := w.writeRecord()
	for _, q := range w.locked {
		w.store.noteChange(q)
		if len(q.dying) > 0 && q.reaping == 0 && w.store.running() && !q.passive() {
			w.toReap = append(w.toReap, q)
		}
	}
	w.release()
	if w.store.pool.Tight() {
		w.store.pager.signal.Send()
	}
	return at
}

// release releases locks under which nothing was changed.
func (w *Work) release() {
	for _, q := range w.locked {
		q.mu.Unlock()
	}
	clear(w.locked)
	w.locked, w.items, w.replicas, w.log = w.locked[:0], nil, false, nil
}

package queue

import (
	"errors"
	"slices"
	"sync"

	"github.com/leveret-mq/leveret/internal/store/journal"
)

// ErrUnavailable means that no node is serving a queue.
var ErrUnavailable = errors.New("is unavailable")

// Remote is the way to the queues of one site of a cluster: another node, or a
// Raft group, whichever node leads it.
//
// Such a queue is known locally by a stub: a Queue that holds no messages and
// passes each operation on. So front ends and the broker treat all queues alike,
// except that a batch's outcome may come later.
type Remote interface {
	// Forward sends b's changes to those targets, without waiting. If they put
	// items or b is atomic, it calls b.Later.Settle once.
	Forward(w *Work, b *Batch, targets []*Target)
	Subscribe(w *Work, q *Queue, c *Consumer) error
	// Recall stops a consumer's deliveries, and returns once those that were on their
	// way to it have been sent back.
	Recall(c *Consumer)
	Unsubscribe(w *Work, c *Consumer) (last bool)
	Resume(w *Work, c *Consumer)
	Get(q *Queue, noAck bool, take func(d *Delivery, left int) int) (bool, error)
	// Ask has the queue that q stands for Answer a request.
	Ask(q *Queue, request []byte) ([]byte, error)
	// Borrow shows take the messages first up to end that other nodes' replicas of q
	// hold, until it has enough. It fails if most of the replicas cannot be asked.
	Borrow(q *Queue, first, end Ref, take func(d Delivery) (enough bool)) error
	// Forget cancels the consumers of a queue that has been deleted.
	Forget(w *Work, q *Queue)
}

// Stub returns the stand-in for a queue that r leads to. If the queue is
// replicated, the stub also has this node's replica, which starts out passive.
// A stub that is not listed is left out of Changes.
func (s *Store) Stub(id ID, owner Owner, r Remote, cfg Config, replicated, listed bool) *Queue {
	q := &Queue{id: id, store: s, owner: owner, cfg: cfg, wakeAt: never, stub: &stub{remote: r}}
	if replicated {
		q.stub.replica = s.add(&Queue{id: id, owner: owner, durable: true, cfg: cfg, replica: &replica{remote: r}})
	}
	if listed {
		q.mu.Lock()
		q.stub.mirror.LastUsed = s.Now()
		s.noteChange(q)
		q.mu.Unlock()
	}
	return q
}

type stub struct {
	remote  Remote
	replica *Queue
	// Guarded by the queue's lock.
	mirror   Stats
	symptoms Symptoms
	reported bool // or else the mirror is empty for want of news
}

// Remote returns where a stub leads, or nil if the queue is here.
func (q *Queue) Remote() Remote {
	if q.stub == nil {
		return nil
	}
	return q.stub.remote
}

// Local returns the queue that has the messages on this node: q itself, its
// replica, or nil.
func (q *Queue) Local() *Queue {
	if q.stub == nil {
		return q
	}
	return q.stub.replica
}

// ServedHere reports that q is this node's own, or that this node leads it.
func (q *Queue) ServedHere() bool {
	local := q.Local()
	if local == nil {
		return false
	}
	local.mu.Lock()
	defer local.mu.Unlock()
	return !local.passive()
}

// Mirror gives a stub the state of the queue that it stands for.
func (q *Queue) Mirror(report Report) {
	q.mu.Lock()
	defer q.mu.Unlock()
	if q.stub == nil || q.deleted {
		return
	}
	report.add(&q.stub.mirror.Counters, 1)
	q.stub.mirror, q.stub.symptoms, q.stub.reported = report.Stats, report.Symptoms, true
	q.store.noteChange(q)
}

// Unheard reports that q is a stub whose Stats say nothing, since the node that
// serves the queue has sent none since this one started.
func (q *Queue) Unheard() bool {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stub != nil && !q.stub.reported
}

func (q *Queue) deleteStub(w *Work) {
	w.lock(q)
	q.deleted, q.stub.mirror = true, Stats{Deleted: true, Counters: q.stub.mirror.Counters}
	w.unlock()
	q.stub.remote.Forget(w, q)
	if r := q.stub.replica; r != nil {
		_, _ = r.Delete(w, 0) // it fails only on a condition
	}
}

// Relay offers a sink deliveries that have come from another node, and returns
// how many it took and whether it has room for more.
func (w *Work) Relay(sink Sink, deliveries []Delivery) (taken int, room bool) {
	f := &w.feed
	f.Work, f.q, f.relayed, w.now = w, nil, deliveries, w.store.Now()
	room = sink.Take(f)
	taken, f.relayed = len(deliveries)-len(f.relayed), nil
	return taken, room
}

// Outcome is what becomes of the items that a batch has sent to other nodes.
type Outcome struct {
	store *Store
	done  chan struct{}

	mu      sync.Mutex
	left    int
	refused []bool // by item; nil if none is
	err     error
	spares  []spare
	waiters []journal.Waiter
	crowded <-chan struct{}
}

// spare is an item to be put if the one before it turns out to be refused.
type spare struct {
	item  int
	queue *Queue
	entry []byte
}

// Settle takes in one Remote's answer: the items that were refused, and for a
// transaction why it failed.
func (o *Outcome) Settle(refused []int, err error) {
	o.mu.Lock()
	for _, i := range refused {
		o.refused = append(o.refused, make([]bool, max(i+1-len(o.refused), 0))...)
		o.refused[i] = true
	}
	o.err = errors.Join(o.err, err)
	if o.left--; o.left > 0 {
		o.mu.Unlock()
		return
	}
	due := slices.DeleteFunc(o.spares, func(s spare) bool { return !o.Refused(s.item - 1) })
	if o.spares = nil; len(due) > 0 {
		o.left++
		o.mu.Unlock()
		o.store.workers.run(func(w *Work) { o.putSpares(w, due) })
		return
	}
	waiters := o.waiters
	close(o.done)
	o.mu.Unlock()
	for _, w := range waiters {
		w.Synced(false)
	}
}

func (o *Outcome) putSpares(w *Work, due []spare) {
	b := Batch{Patient: true}
	for _, s := range due {
		var it Item
		it.Read(s.entry)
		b.Target(s.queue).Put(b.Add(&it.Message, Forever), len(s.entry))
	}
	w.Commit(&b)
	b.Later.Notify(waiterFunc(func() { o.Settle(nil, b.Later.Err()) }))
}

type waiterFunc func()

func (f waiterFunc) Synced(bool) { f() }

// Done is closed once every item is either durable or refused.
func (o *Outcome) Done() <-chan struct{} { return o.done }

// Ready reports that Done is closed. A nil outcome is ready.
func (o *Outcome) Ready() bool {
	if o == nil {
		return true
	}
	select {
	case <-o.done:
		return true
	default:
		return false
	}
}

// Notify has w called once the outcome is ready, from another goroutine.
func (o *Outcome) Notify(w journal.Waiter) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.Ready() {
		go w.Synced(false)
	} else {
		o.waiters = append(o.waiters, w)
	}
}

// Refused reports whether an item of a ready outcome was refused, or could not
// be delivered to its queue.
func (o *Outcome) Refused(item int) bool { return item < len(o.refused) && o.refused[item] }

// Err is why a ready outcome's transaction failed, or its patience ended.
func (o *Outcome) Err() error { return o.err }

// Crowd says that the sender should send no more until relief is closed.
func (o *Outcome) Crowd(relief <-chan struct{}) { o.crowded = relief }

// Crowded returns what Crowd was given during the commit, or nil.
func (o *Outcome) Crowded() <-chan struct{} { return o.crowded }

// forward passes on the changes to stubs, once those to local queues are made.
func (w *Work) forward(b *Batch, stubs []*Target) {
	if len(stubs) == 0 {
		return
	}
	for _, last := range [2]bool{false, true} {
		for _, t := range stubs {
			if t.Last == last {
				w.admitForwarded(b, t)
			}
		}
	}
	for len(stubs) > 0 {
		// Bring the targets of one remote to the front, and keep their order.
		r, n, puts := stubs[0].Queue.stub.remote, 0, b.Atomic
		for i, t := range stubs {
			if t.Queue.stub.remote == r {
				copy(stubs[n+1:i+1], stubs[n:i])
				stubs[n], n, puts = t, n+1, puts || len(t.runs) > 0
			}
		}
		if puts {
			w.needOutcome(b)
			b.Later.mu.Lock()
			b.Later.left++
			b.Later.mu.Unlock()
		}
		r.Forward(w, b, stubs[:n])
		stubs = stubs[n:]
	}
	if b.Later != nil {
		b.Later.Settle(nil, nil) // the count that kept it from ending early
	}
}

func (w *Work) needOutcome(b *Batch) {
	if b.Later == nil {
		b.Later = &Outcome{store: w.store, done: make(chan struct{}), left: 1}
	}
}

// admitForwarded decides which of t's items are sent now. A spare whose item has
// itself been forwarded is kept until that one's fate is known.
func (w *Work) admitForwarded(b *Batch, t *Target) {
	runs := t.runs
	t.runs = nil
	for _, run := range runs {
		for i := run.from; i < run.to; i++ {
			it := &b.Items[i]
			if it.withdrawn || it.Spare && !b.Items[i-1].Refused && !b.Items[i-1].forwarded {
				continue
			}
			w.needOutcome(b)
			if it.Spare && b.Items[i-1].forwarded {
				entry := make([]byte, it.Size())
				copy(entry[it.PutHead(entry):], it.Body)
				b.Later.spares = append(b.Later.spares, spare{i, t.Queue, entry})
				continue
			}
			it.forwarded, it.Stored = true, true
			t.Put(i, 0)
		}
	}
}

package queue

import (
	"errors"
	"sync"
	"time"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
)

// Why a queue refuses an operation.
var (
	ErrDeleted   = errors.New("queue has been deleted")
	ErrInUse     = errors.New("in use")
	ErrNotEmpty  = errors.New("not empty")
	ErrExclusive = errors.New("in exclusive use")
)

// Owner is whatever declared a queue. Its String names the queue in logs.
type Owner interface{ String() string }

// Queue is the messages and consumers of one queue.
type Queue struct {
	id      ID
	store   *Store
	owner   Owner
	durable bool
	// At most one of these is set, in a cluster. The replica is guarded by mu.
	stub    *stub
	replica *replica

	mu  sync.Mutex
	cfg Config

	levels            []*level // by priority; nil until used
	ready, unacked    int
	bytes, readyBytes int64
	resident          int64 // bytes of the buffers that its blocks hold
	expiring          blockHeap
	dying             []death
	reaping           int    // how many of dying someone is moving right now
	reaped            uint64 // how many have left dying
	consumers

	// opened is set once a message may have been delivered. The journal says so
	// from openedAt on, and after a crash every message counts as redelivered.
	opened   bool
	openedAt journal.Position
	// recoveredAt is when the node last started after a crash with the queue open, or 0.
	// It outlasts clean stops, since a move that the crash undid can be made at any time.
	recoveredAt int64

	dedup    *dedup
	symptoms *symptoms

	changed    bool // it is in the store's list of those that have
	unreported bool // and in that for other nodes
	deleted    bool
	scheduled  bool  // a worker is going to advance it
	fuel       int   // work left in this hold of the lock
	lastUsed   int64 // for Expires
	wakeAt     int64 // when the timer will advance it, or never
	timer      timerEntry
	counters   Counters
	reported   *Counters
	condemned  int64 // until when it takes nothing, being about to be deleted
}

// Counters only grow. They count since the node started.
type Counters struct {
	Published, Refused                 uint64
	DeliveredAck, DeliveredNoAck       uint64
	GotAck, GotNoAck, GotEmpty         uint64
	Redelivered, Acked, Requeued, Died uint64
	// Duplicates were not stored. ForgottenEarly counts the ids that had to go,
	// for lack of memory, before their window had passed.
	Duplicates, ForgottenEarly uint64
	// Unsafe counts persistent messages put into a queue that is not durable.
	Unsafe uint64
	// BytesIn and BytesOut are the frames of messages and acks on the network.
	BytesIn, BytesOut uint64
}

// Stats is a queue's state at one moment.
type Stats struct {
	Ready, Unacked, Consumers int
	// Bytes and ReadyBytes count bodies. Resident is the memory held.
	Bytes, ReadyBytes, Resident int64
	// Disk is about what its messages take on disk, or will once they are saved.
	Disk int64
	// LastUsed is when it last had a consumer, a get or a declare, in Unix nanoseconds.
	LastUsed int64
	Deleted  bool
	Counters
}

// ID returns the queue's id.
func (q *Queue) ID() ID { return q.id }

// Owner returns what the queue was created with.
func (q *Queue) Owner() Owner { return q.owner }

// Stats returns the queue's counts.
func (q *Queue) Stats() Stats {
	q.mu.Lock()
	defer q.mu.Unlock()
	return q.stats()
}

// weight is about the room that the queue's messages take.
func (q *Queue) weight() (n int64) {
	for _, l := range q.levels {
		if l != nil {
			n += l.weight
		}
	}
	return n
}

func (q *Queue) stats() Stats {
	if q.stub != nil {
		return q.stub.mirror
	}
	disk := q.weight()
	if !q.durable {
		disk = max(disk-q.resident, 0)
	}
	return Stats{
		Disk: disk, LastUsed: q.lastUsed, Deleted: q.deleted,
		Ready: q.ready, Unacked: q.unacked, Consumers: len(q.all),
		Bytes: q.bytes, ReadyBytes: q.readyBytes, Resident: q.resident, Counters: q.counters,
	}
}

// Touch counts as a use of the queue, and returns its counts.
func (q *Queue) Touch(w *Work) (Stats, error) {
	if q.stub != nil {
		r, err := q.ask(codec.Writer{askTouch})
		return ReadReport(r).Stats, err
	}
	w.lock(q)
	defer w.unlock()
	q.lastUsed = w.now
	q.advance(w)
	return q.stats(), nil
}

// Configure changes the queue's rules. Messages keep the deadlines and the
// levels that they have.
func (q *Queue) Configure(w *Work, cfg Config) {
	if q = q.Local(); q == nil {
		return
	}
	w.lock(q)
	defer w.unlock()
	if cfg.Expires != q.cfg.Expires {
		q.lastUsed = w.now
	}
	q.cfg = cfg
	q.advance(w)
}

// Purge removes the ready messages. It returns how many there were, and the
// position at which that is durable.
func (q *Queue) Purge(w *Work) (int, journal.Position, error) {
	if q.stub != nil {
		n, err := q.askForCount(codec.Writer{askPurge})
		return n, 0, err
	}
	if w.lock(q); q.cfg.DeadLetters && q.unexpired(w.now) != nil {
		w.release()
		q.FinishDeaths(w)
		w.lock(q)
	}
	n := q.ready
	for _, b := range q.blocks() {
		if b.ready == b.live {
			w.logDrop(q, b)
			q.drop(b)
			continue
		}
		for s := range spansOf(b.first, b.end) {
			if s = b.readyIn(s); s.Mask != 0 {
				q.settle(w, b, s)
			}
		}
	}
	return n, w.unlock(), nil
}

// Condition is what must hold for Delete to go ahead.
type Condition uint8

// The conditions may be combined.
const (
	IfUnused Condition = 1 << iota
	IfEmpty
	// IfExpired asks that the queue has gone unused for its Expires.
	IfExpired
)

func (q *Queue) check(cond Condition, now int64) error {
	switch {
	case cond&IfEmpty != 0 && (q.ready > 0 || q.replica != nil && q.replica.promised > 0):
		return ErrNotEmpty
	case cond&IfUnused != 0 && len(q.all) > 0, cond&IfExpired != 0 && q.unusedAt() > now:
		return ErrInUse
	}
	return nil
}

// Condemn is the first half of deleting a queue in a cluster, where the second
// may come later or not at all. It tests the condition, and keeps it true for a
// while by refusing messages and consumers. It returns how many are ready.
func (q *Queue) Condemn(w *Work, cond Condition) (int, error) {
	const while = 30 * time.Second
	if q.stub != nil {
		return q.askForCount(codec.Writer{askCondemn, byte(cond)})
	}
	q.FinishDeaths(w)
	w.lock(q)
	defer w.unlock()
	err := q.check(cond, w.now)
	if err == nil && cond != 0 {
		q.condemned = w.now + int64(while)
		q.wakeBy(q.condemned)
	}
	return q.ready, err
}

// Delete drops the queue's messages, cancels its consumers, and returns how
// many messages were ready. The deletion has been recorded, or need not be. A stub takes no condition.
func (q *Queue) Delete(w *Work, cond Condition) (int, error) {
	return q.DeleteAndRecord(w, cond, func() {})
}

// DeleteAndRecord is Delete for a caller that has yet to record the deletion. It calls
// record under the queue's lock, so that whatever finds the queue gone, such as a
// dead letter on its way there, comes later in the journal.
func (q *Queue) DeleteAndRecord(w *Work, cond Condition, record func()) (int, error) {
	if q.stub != nil {
		q.deleteStub(w)
		return 0, nil
	}
	w.lock(q)
	defer w.unlock()
	if q.deleted {
		return 0, nil
	}
	if err := q.check(cond, w.now); err != nil {
		return 0, err
	}
	record()
	n := q.ready
	for _, b := range q.blocks() {
		q.drop(b)
	}
	for c := range q.all {
		c.cancelled = true
		c.Sink.Cancelled(w)
	}
	q.consumers, q.dying, q.unacked, q.deleted = consumers{}, nil, 0, true
	q.forgetIDs(never)
	q.store.forget(q)
	return n, nil
}

// unusedAt is when the queue expires, unless it is used first.
func (q *Queue) unusedAt() int64 {
	if q.cfg.Expires == Forever || len(q.all) > 0 {
		return never
	}
	return q.lastUsed + int64(q.cfg.Expires)
}

// advance does what the queue's state now calls for. A message whose deadline
// is this very moment is offered to consumers first, which is what gives a TTL
// of 0 its meaning; so is one that would overflow.
func (q *Queue) advance(w *Work) {
	if q.deleted || !q.store.running() {
		return
	}
	if q.passive() {
		q.wakeBy(q.forgetIDs(w.now))
		return
	}
	q.expire(w, w.now-1)
	q.dispatch(w)
	next := q.expire(w, w.now)
	q.trim(w)
	if q.fuel <= 0 {
		q.schedule()
	} else {
		q.wakeBy(min(next, q.unusedAt(), q.forgetIDs(w.now)))
	}
}

// wakeBy has the timer advance the queue at that time, unless it will sooner.
func (q *Queue) wakeBy(at int64) {
	if at < q.wakeAt && !q.deleted {
		q.wakeAt = at
		q.store.timers.set(q, at)
	}
}

// schedule has a worker advance the queue soon.
func (q *Queue) schedule() {
	if !q.scheduled {
		q.scheduled = true
		q.store.workers.run(q.wake)
	}
}

// wake is the queue's turn on a worker.
func (q *Queue) wake(w *Work) {
	w.lock(q)
	q.scheduled, q.wakeAt = false, never
	q.advance(w)
	unused := !q.deleted && !q.passive() && q.unusedAt() <= w.now
	w.unlock()
	if unused {
		q.store.hooks.Unused(w, q)
	}
}

package queue

import (
	"cmp"
	"log/slog"
	"maps"
	"slices"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/wake"
)

const (
	defaultBlockSize = 256 << 10
	defaultAllowance = 48 << 20
	// recountAllowance bounds what start-up reads of the backlog.
	recountAllowance = 64 << 20
)

// Hooks are what queues ask of the broker. They are called with no lock held.
type Hooks interface {
	// DeadLetter adds to b wherever each letter goes, and commits it with w.
	// That removes the letters from q. If it does not commit, they come again.
	DeadLetter(w *Work, q *Queue, letters []Letter, b *Batch)
	// Unused says that q has gone unused for its Expires.
	Unused(w *Work, q *Queue)
}

// Options configure a Store.
type Options struct {
	Pool     *buffer.Pool
	Segments *segment.Set
	Clock    *clock.Clock
	Hooks    Hooks
	Logger   *slog.Logger
	// BlockSize is the size that blocks grow to. Tests lower it.
	BlockSize int64
}

// Store is what a node's queues share: the journal, the segments, the memory
// budget, the clock and the workers. It is brought up in steps: NewStore, Create
// and Restore from the manifest, Replay of the journal, and Start.
type Store struct {
	pool      *buffer.Pool
	segments  *segment.Set
	hooks     Hooks
	log       *slog.Logger
	blockSize int64
	allowance int64
	clock     *clock.Clock
	// started is when recovery ended, and replayed when the newest message that it met was put.
	started, replayed int64

	journal atomic.Pointer[journal.Journal] // nil during recovery
	nobody  Queue                           // stands in for queues that recovery hears of but that are gone

	audit *Audit // nil unless the node is being checked

	pager    pager
	timers   timers
	workers  workers
	saveMu   sync.Mutex // one block is saved at a time; taken before a queue's lock
	loadMu   sync.Mutex // loads that are large, or find no room, go one at a time
	count    atomic.Int64
	damaged  atomic.Uint64
	ids      atomic.Int64 // remembered for deduplication
	watchers watchers

	mu         sync.Mutex
	queues     map[ID]*Queue
	foundlings []*Queue
}

// NewStore returns a store without queues, which the caller must Close.
func NewStore(o Options) *Store {
	s := &Store{
		pool: o.Pool, segments: o.Segments, hooks: o.Hooks, log: o.Logger,
		blockSize: cmp.Or(o.BlockSize, defaultBlockSize),
		allowance: min(defaultAllowance, o.Pool.Budget()/2),
		clock:     o.Clock,
		queues:    map[ID]*Queue{},
	}
	s.nobody.store, s.nobody.deleted = s, true
	s.watchers.local.signal, s.watchers.crowded = wake.New(), wake.New()
	s.timers.store, s.workers.store = s, s
	s.pager.start(s)
	return s
}

// Now is the node's time in nanoseconds, which setting the machine's clock does not move.
func (s *Store) Now() int64 { return s.clock.Now() }

// Reach moves the node's time forward to at, if it is not there yet.
func (s *Store) Reach(at int64) {
	s.clock.Reach(at)
	s.timers.fire()
}

// Replayed is when the newest message in the journal was put. The node's time
// must have reached that before Start, whatever the machine's clock says.
func (s *Store) Replayed() int64 { return s.replayed }

// Create adds a queue, which is empty unless a foundling has its id.
func (s *Store) Create(id ID, owner Owner, durable bool, cfg Config) *Queue {
	if q := s.adopt(id, owner, cfg); q != nil {
		return q
	}
	return s.add(&Queue{id: id, owner: owner, durable: durable, cfg: cfg})
}

func (s *Store) add(q *Queue) *Queue {
	q.store, q.lastUsed, q.wakeAt = s, s.Now(), never
	s.mu.Lock()
	s.queues[q.id] = q
	s.mu.Unlock()
	s.count.Add(1)
	q.mu.Lock()
	defer q.mu.Unlock()
	s.noteChange(q)
	if s.running() {
		q.wakeBy(q.unusedAt())
	}
	return q
}

// Lookup returns the queue or replica of that id on this node, or nil.
func (s *Store) Lookup(id ID) *Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.queues[id]
}

func (s *Store) forget(q *Queue) {
	s.timers.set(q, never)
	s.mu.Lock()
	delete(s.queues, q.id)
	s.mu.Unlock()
	s.count.Add(-1)
}

func (s *Store) lookup(id ID) *Queue { return cmp.Or(s.Lookup(id), &s.nobody) }

func (s *Store) all() []*Queue {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.AppendSeq(make([]*Queue, 0, len(s.queues)), maps.Values(s.queues))
}

// Start ends recovery. From here on, changes go to j, and what came due while
// the node was down expires.
func (s *Store) Start(j *journal.Journal) error {
	w := s.Work()
	defer w.Finish()
	s.started = s.Now()
	queues, allowed := s.all(), int64(recountAllowance)
	for _, q := range queues {
		if err := q.recovered(w, &allowed); err != nil {
			return err
		}
	}
	s.journal.Store(j)
	for _, q := range queues {
		_, _ = q.Touch(w) // only a stub fails
	}
	return nil
}

func (s *Store) running() bool { return s.journal.Load() != nil }

func (s *Store) journalEnd() journal.Position {
	if j := s.journal.Load(); j != nil {
		return j.End()
	}
	return 0
}

// AwaitRecords returns once the journal has been given every change that was
// under way when it was called.
func (s *Store) AwaitRecords() {
	for _, q := range s.all() {
		q.Stats() // a change is recorded before its queue's lock is released
	}
}

// Behind reports that messages come in faster than they can be moved to disk.
func (s *Store) Behind() bool { return s.pager.behind() }

// Stuck reports that the disk refuses messages that must leave memory.
func (s *Store) Stuck() bool { return s.pager.failing.Load() }

// Relieved returns a channel that is closed when memory may have been freed.
func (s *Store) Relieved() <-chan struct{} { return s.pager.progressed() }

// Damaged is the number of messages that have failed their checksums.
func (s *Store) Damaged() uint64 { return s.damaged.Load() }

// Close stops the store's goroutines. A last Checkpoint may follow.
func (s *Store) Close() {
	s.timers.close()
	s.workers.close()
	s.pager.close()
}

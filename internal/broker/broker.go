// Package broker is a node's rules for messages, whatever protocol brings them:
// it routes, enqueues, dead-letters and commits, and keeps the data directory
// in step. Front ends reach it through a [Session].
package broker

import (
	"cmp"
	"errors"
	"io"
	"log/slog"
	"sync"
	"sync/atomic"
	"time"

	"github.com/leveret-mq/leveret/internal/buffer"
	"github.com/leveret-mq/leveret/internal/clock"
	"github.com/leveret-mq/leveret/internal/cluster"
	"github.com/leveret-mq/leveret/internal/password"
	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wake"
)

// Options configure a Broker.
type Options struct {
	FS     vfs.FS
	Logger *slog.Logger
	// MemoryBudget is the bytes of memory for messages.
	MemoryBudget int64
	// MemoryLimit is the bytes for the whole process, of which everything else that
	// clients can make it hold gets a share. At 0 there is no limit.
	MemoryLimit int64
	// DiskFreeLimit is the free space at which publishers are blocked. At 0 it
	// is 128 MiB, or a quarter of a smaller disk.
	DiskFreeLimit int64
	// LostMaxSize and LostMaxAge bound each vhost's lost-and-found, if not 0.
	LostMaxSize int64
	LostMaxAge  time.Duration
	// DefaultQueueType is for vhosts that name none. It is classic if empty.
	DefaultQueueType string
	FirstUser        FirstUser
	// Cluster is nil for a node that stands alone.
	Cluster *cluster.Options
	Sizes   Sizes
	// Machine is clock.System if nil. Tests have clocks that they can set.
	Machine func() clock.Machine
}

// Sizes are the grain of storage. Zero means the default. No result depends on
// them, and tests lower them to reach every path with little data.
type Sizes struct {
	JournalFile, Segment, Block int64
	// Checkpoint is how many bytes are written between checkpoints.
	Checkpoint int64
}

// fitted fills in the defaults. On a disk of less than 1 GiB they shrink with it, or
// the journal's reserve alone could take all of it.
func (s Sizes) fitted(disk vfs.FS) Sizes {
	const roomy, least = 1 << 30, 4 << 20
	size := int64(roomy)
	if _, total, err := disk.Space(); err == nil && total > 0 {
		size = int64(min(max(total, least), roomy))
	}
	s.JournalFile, s.Segment, s.Checkpoint = cmp.Or(s.JournalFile, size/64), cmp.Or(s.Segment, size/16), cmp.Or(s.Checkpoint, size/4)
	return s
}

// Broker is one node.
type Broker struct {
	fs       vfs.FS
	log      *slog.Logger
	lock     io.Closer
	clock    *clock.Clock
	pool     *buffer.Pool
	memory   int64
	spool    *spool.Spool
	segments *segment.Set
	store    *queue.Store
	topology *topology.Topology
	journal  *journal.Journal
	cluster  *cluster.Node // or nil
	answer   atomic.Pointer[func([]byte) []byte]
	house    sync.WaitGroup

	checkpointer        checkpointer
	gate                gate
	lost                lostAndFound
	sessions            sessions
	published           published
	confirmed, declared atomic.Uint64
	verifier            *password.Verifier
	replies             sync.Map     // of direct reply-to: address to *topology.Queue
	uncommitted         atomic.Int64 // bytes held by open transactions
	stopping            atomic.Bool
	traffic             wake.Signal

	failOnce sync.Once
	failure  error
	failed   chan struct{}
}

// Journal is where front ends learn that a position has become durable.
func (b *Broker) Journal() *journal.Journal { return b.journal }

// FS is the data directory, for files that recovery does not need.
func (b *Broker) FS() vfs.FS { return b.fs }

// Pool is the node's memory budget, which front ends' buffers count against.
func (b *Broker) Pool() *buffer.Pool { return b.pool }

// MemoryLimit is the bytes that the whole process may take.
func (b *Broker) MemoryLimit() int64 { return b.memory }

// Spool is where front ends keep what slow clients would pin in memory.
func (b *Broker) Spool() *spool.Spool { return b.spool }

// Work returns a queue.Work, which the caller must Finish.
func (b *Broker) Work() *queue.Work { return b.store.Work() }

// Store is what the queues share. Whoever keeps statistics must take its Changes.
func (b *Broker) Store() *queue.Store { return b.store }

// fail stops the node from confirming anything more. After a failed write or
// sync nobody knows what the disk holds, and only recovery can find out.
func (b *Broker) fail(err error) {
	b.failOnce.Do(func() {
		b.failure = err
		close(b.failed)
	})
}

// Failed is closed if storage fails, or the cluster will not have the node. The node must then be closed.
func (b *Broker) Failed() <-chan struct{} { return b.failed }

// Err returns why storage failed, or nil.
func (b *Broker) Err() error {
	select {
	case <-b.failed:
		return b.failure
	default:
		return nil
	}
}

// BeginStop says that connections are about to be closed because the node is
// stopping, so that auto-delete queues outlast their consumers.
func (b *Broker) BeginStop() {
	if b.stopping.Store(true); b.cluster != nil {
		b.cluster.BeginStop()
	}
}

// Close syncs everything and unlocks the data directory. All sessions must have ended.
func (b *Broker) Close() error {
	b.BeginStop()
	if b.cluster != nil {
		if b.Err() == nil {
			b.cluster.Leave()
		}
		b.cluster.Close()
	}
	b.checkpointer.stop()
	b.house.Wait()
	b.store.Close()
	if b.Err() == nil {
		// The journal has everything, so this only spares the next start its replay.
		began := time.Now()
		if err := b.checkpointer.checkpoint(b.journal.End(), true); err != nil {
			b.log.Warn("no checkpoint at stop; the next start will replay the journal", "error", err)
		}
		b.log.Debug("checkpoint at stop", "took", time.Since(began))
	}
	return cmp.Or(b.Err(), b.release())
}

func (b *Broker) release() (err error) {
	if b.cluster != nil {
		b.cluster.Close()
	}
	if b.store != nil {
		b.store.Close()
	}
	if b.journal != nil {
		err = b.journal.Close()
	}
	if b.segments != nil {
		b.segments.Close()
	}
	if b.lock != nil {
		err = errors.Join(err, b.lock.Close())
	}
	return err
}

// hooks is the broker as queues see it.
type hooks struct{ *Broker }

func (h hooks) Unused(w *queue.Work, q *queue.Queue) {
	// It refuses if the queue has been used since, which is as it should be.
	_, _, _ = h.topology.DeleteQueue(w, q.Owner().(*topology.Queue), queue.IfExpired)
}

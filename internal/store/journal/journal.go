// Package journal is the node's log of durable changes: opaque records, in one
// order, made durable in groups.
//
// What stays true:
//
//   - A record is replayed whole or not at all, and only with all before it.
//   - Once Durable has passed a record, it survives power loss until Release.
//   - A block that holds synced data is not written again before its file is
//     released, so a torn write cannot harm what came before it.
//   - A file is synced to its end before the next one is written.
//   - After a write or sync has failed, nothing becomes durable.
//
// Appenders copy records into buffers that are already laid out as they will be
// on disk (record.go). One goroutine takes all that has gathered, writes it past
// the page cache, syncs it and wakes those who wait (commit.go, tail.go); what
// arrives meanwhile forms the next group. Another keeps files ready ahead of it
// (supply.go). The format is drawn in format.go, and read in recover.go.
//
// The locks of the appenders, the waiters and the supply never nest.
package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wake"
)

const (
	defaultFileSize = 16 << 20
	minFileSize     = 4 * blockSize
	congestionBytes = 8 << 20
)

var (
	// ErrDamaged marks errors that mean that synced data is corrupt or gone.
	ErrDamaged = fmt.Errorf("journal is %w", vfs.ErrDamaged)
	// ErrClosed is the error of a journal that was closed without a failure.
	ErrClosed = errors.New("journal is closed")
)

// Position is a place in the journal. It starts at 0 and only grows, also across
// restarts. It counts headers and padding, so the distance between two positions
// is close to the disk space between them.
type Position uint64

// Options configures a journal. The zero value is ready to use.
type Options struct {
	// FileSize is the size of a busy journal's files: 16 MiB by default, and at
	// least 16 KiB. A new or trimmed journal starts with a quarter of that.
	FileSize int64
	// Logger hears of a torn tail and of a full disk. By default nobody does.
	Logger *slog.Logger
	// OnFailure is called once if the journal fails, before waiters are woken.
	// It runs on the journal's goroutine, so it must not call Wait or Close.
	OnFailure func(error)
	// OnCommit is called on the same goroutine after each group. It must not block.
	OnCommit func()
}

// Journal is an open journal. Its methods may be called concurrently.
type Journal struct {
	pending Record // the appenders' side
	waiters waiters
	supply  *supply
	latency latency

	durable atomic.Uint64
	err     atomic.Pointer[error]
	closing atomic.Bool
	idle    atomic.Bool // see Idle
	wake    wake.Signal // of the committing goroutine
	running sync.WaitGroup
}

// Open opens the journal in fs, or starts one. It first calls replay for each
// whole record that begins at or after from, in order, with the position just
// past it. The record is valid only during the call. An error from replay ends
// Open. Whatever was replayed is durable once Open has returned.
//
// from is 0, or a position that End returned and that became durable, and is not
// before any position given to Release. Open releases what lies before it.
//
// If synced data is corrupt or missing, the error matches ErrDamaged and the
// files stay as they are. The one exception is the last group before a crash
// with no Idle between, where damage cannot be told from a torn write: it is cut, and logged.
func Open(fs vfs.FS, from Position, o Options, replay func(record []byte, end Position) error) (*Journal, error) {
	if o.FileSize == 0 {
		o.FileSize = defaultFileSize
	}
	if o.Logger == nil {
		o.Logger = slog.New(slog.DiscardHandler)
	}
	found, err := recoverFiles(fs, from, o.Logger, replay)
	if err != nil {
		return nil, fmt.Errorf("open journal: %w", err)
	}
	j := &Journal{wake: wake.New()}
	j.supply = newSupply(fs, o, found)
	j.pending.start(j, found)
	j.durable.Store(uint64(found.end))

	c := &committer{journal: j, tail: found.tail, onFailure: o.OnFailure, onCommit: o.OnCommit}
	j.running.Go(c.run)
	j.running.Go(func() { j.supply.run(j.wake, j.fail) })
	return j, nil
}

// End returns the position just past the last record.
func (j *Journal) End() Position { return Position(j.pending.end.Load()) }

// Durable returns the position just past the last record that is sure to
// survive power loss.
func (j *Journal) Durable() Position { return Position(j.durable.Load()) }

// Err returns nil while the journal works, and from then on the reason why it
// does not: the first failure, or ErrClosed.
func (j *Journal) Err() error {
	if err := j.err.Load(); err != nil {
		return *err
	}
	return nil
}

// fail stops the journal, unless it has stopped already.
func (j *Journal) fail(err error) {
	j.err.CompareAndSwap(nil, &err)
	j.wake.Send()
}

// Congested reports whether publishers should pause, because too many bytes
// await the disk or the journal is Starved.
func (j *Journal) Congested() bool {
	durable := j.Durable() // First, so that it is not past the end.
	return j.End()-durable >= congestionBytes || j.Starved()
}

// Starved reports whether the journal lacks the space, or the file descriptor,
// for its next file. It keeps trying, and meanwhile writes to its reserve. Once
// that is spent, records wait in memory until there is room or a Release.
func (j *Journal) Starved() bool { return j.supply.starved.Load() }

// Release promises that no later Open starts before p. Files that hold nothing
// from p on are kept for reuse, or deleted. It may wait for the disk.
func (j *Journal) Release(p Position) { j.supply.release(min(p, j.Durable())) }

// Trim gives back the buffers and files that only a busy journal needs, down to
// the reserve. It may wait for the disk.
func (j *Journal) Trim() {
	j.pending.trim()
	j.supply.trim()
}

// Idle says that no record is expected soon. The journal then notes that its last
// group was synced, so that later damage to it cannot pass for a torn write.
func (j *Journal) Idle() {
	j.idle.Store(true)
	j.wake.Send()
}

// Close makes every record appended before it durable, wakes all waiters and
// closes the files. It returns the journal's failure, if there was one.
func (j *Journal) Close() error {
	j.closing.Store(true)
	j.wake.Send()
	j.running.Wait()
	if err := j.Err(); !errors.Is(err, ErrClosed) {
		return err
	}
	return nil
}

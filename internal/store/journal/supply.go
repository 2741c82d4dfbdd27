package journal

import (
	"errors"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"slices"
	"sync"
	"sync/atomic"
	"syscall"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
	"github.com/leveret-mq/leveret/internal/wake"
)

const (
	// reserveFiles is how many files' worth of space is kept ready. What is left
	// of it when the disk fills lets consumers go on draining.
	reserveFiles = 2
	// maxFreeFiles covers what a busy journal fills between two releases.
	maxFreeFiles = 20
	retryDelay   = 100 * time.Millisecond
)

// supply looks after the files that the tail is not writing. They go round:
//
//	new → ready → (the tail) → sealed → free → ready → …
//	                                      ↘ deleted
//
// A ready file has its space, and a durable name with the number it will be
// written under. A free file keeps its last name. Those whose number the tail has
// yet to reach are first in line, in order, so that each is renamed before
// another file can get its number.
type supply struct {
	fs                   vfs.FS
	logger               *slog.Logger
	smallSize, largeSize int64
	wake                 wake.Signal
	starved              atomic.Bool
	unmarked             bool // StartedName is yet to be made; owned by run

	// disk is held across changes to the directory. It comes before mu.
	disk       sync.Mutex
	free       []*file
	nextNumber uint64
	stopped    bool

	// mu is never held across I/O, so the tail does not wait for the directory
	// as long as a file is ready.
	mu       sync.Mutex
	ready    []*file
	sealed   []*file
	current  *file // the tail's
	released Position
	fileSize int64 // of new files: it doubles with each file filled
}

func newSupply(fs vfs.FS, o Options, found *recovered) *supply {
	s := &supply{
		fs: fs, logger: o.Logger, wake: wake.New(),
		smallSize: max(wholeBlocks(o.FileSize/4), minFileSize),
		largeSize: max(wholeBlocks(o.FileSize), minFileSize),
		sealed:    found.sealed, free: found.free, nextNumber: 1, unmarked: found.unmarked,
	}
	s.fileSize = s.smallSize
	if current := found.tail.file; current != nil {
		s.current, s.nextNumber = current, current.number+1
	}
	return s
}

// isShortage reports whether err may pass once something else gives way.
func isShortage(err error) bool {
	return vfs.IsNoSpace(err) || errors.Is(err, syscall.EMFILE) || errors.Is(err, syscall.ENFILE)
}

// run keeps the reserve full until stop. It wakes the committer, which may be
// waiting for a file.
func (s *supply) run(committer wake.Signal, fail func(error)) {
	for {
		err := s.fill()
		if committer.Send(); err == nil && s.unmarked {
			err = s.mark()
		}
		var retry <-chan time.Time
		switch {
		case errors.Is(err, ErrClosed):
			if s.unmarked && s.nextNumber > 1 {
				_ = s.mark() // the next start tries again
			}
			return
		case isShortage(err):
			retry = time.After(retryDelay)
		case err != nil:
			fail(fmt.Errorf("journal failed: %w", err))
			return
		}
		select {
		case <-s.wake:
		case <-retry:
		}
	}
}

// mark makes StartedName.
func (s *supply) mark() error {
	f, err := s.fs.Create(StartedName)
	if err == nil {
		err = errors.Join(f.Close(), s.fs.SyncDir("."))
	}
	s.unmarked = err != nil
	return err
}

// fill prepares files until the reserve is full.
func (s *supply) fill() error {
	for {
		if full, err := s.prepareIfShort(reserveFiles); full || err != nil {
			return err
		}
	}
}

// prepareIfShort prepares one file, unless the given number of files' worth is
// ready. Zero asks for any file at all.
func (s *supply) prepareIfShort(files int64) (enough bool, err error) {
	s.disk.Lock()
	defer s.disk.Unlock()
	if s.stopped {
		return false, ErrClosed
	}
	s.mu.Lock()
	size, readyBytes := s.fileSize, int64(0)
	for _, f := range s.ready {
		readyBytes += f.size
	}
	s.mu.Unlock()

	if readyBytes >= reserveFiles*size && s.starved.Swap(false) {
		s.logger.Info("the journal has room again")
	}
	if readyBytes > 0 && readyBytes >= files*size {
		return true, nil
	}
	err = s.prepare(size)
	if isShortage(err) && !s.starved.Swap(true) {
		s.logger.Warn("the journal has no room for its next file", "error", err)
	}
	return false, err
}

// prepare makes one more file ready: a free one, or else a new one of size.
func (s *supply) prepare(size int64) error {
	id := fileID{s.nextNumber, rand.Uint64()} // The generator is ChaCha8, seeded by the system.
	// A run with smaller files may have left some that a batch would not fit.
	for len(s.free) > 0 && s.free[0].size < s.smallSize {
		if err := s.fs.Remove(s.free[0].name()); err != nil {
			return err
		}
		s.free = slices.Delete(s.free, 0, 1)
	}
	if len(s.free) > 0 {
		if err := s.fs.Rename(s.free[0].name(), id.name()); err != nil {
			return err
		}
		s.free[0].fileID = id
	} else {
		err := s.create(id, size)
		if vfs.IsNoSpace(err) && size > s.smallSize {
			size = s.smallSize
			err = s.create(id, size)
		}
		if err != nil {
			return err
		}
		s.free = append(s.free, &file{fileID: id, size: size})
	}

	f := s.free[0]
	if err := s.fs.SyncDir(Dir); err != nil {
		return err
	}
	if err := f.open(s.fs); err != nil {
		return err
	}
	s.free = slices.Delete(s.free, 0, 1)
	s.nextNumber++
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ready = append(s.ready, f)
	return nil
}

func (s *supply) create(id fileID, size int64) error {
	f, err := s.fs.Create(newFileName)
	if err != nil {
		return err
	}
	if err = f.Allocate(size); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = s.fs.Rename(newFileName, id.name())
	}
	if err != nil {
		_ = s.fs.Remove(newFileName) // If it stays, the next attempt reuses it.
	}
	return err
}

// take returns the next file, open. If none is ready it prepares one itself,
// which a starved supply does only if the caller insists. The error matches
// errNoFile if there is no room.
func (s *supply) take(insist bool) (*file, error) {
	for {
		if f := s.takeReady(); f != nil {
			s.wake.Send()
			return f, nil
		}
		if s.starved.Load() && !insist {
			return nil, errNoFile
		}
		if _, err := s.prepareIfShort(0); isShortage(err) {
			s.wake.Send()
			return nil, fmt.Errorf("%w: %w", errNoFile, err)
		} else if err != nil {
			return nil, err
		}
	}
}

func (s *supply) takeReady() *file {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.ready) == 0 {
		return nil
	}
	f := s.ready[0]
	s.ready = slices.Delete(s.ready, 0, 1)
	return f
}

// advance notes that the tail has moved on to next, and takes back its last file,
// if it had one, sealed and closed.
func (s *supply) advance(next *file) {
	s.mu.Lock()
	if s.current != nil {
		s.sealed = append(s.sealed, s.current)
		s.fileSize = min(2*s.fileSize, s.largeSize)
	}
	s.current = next
	s.mu.Unlock()
	s.wake.Send()
}

// release frees the files before the one that holds the byte before p. Open
// needs that one to find p. Pinned files wait for a later call.
func (s *supply) release(p Position) {
	s.disk.Lock()
	s.mu.Lock()
	s.released = max(s.released, p)
	s.sealed = slices.DeleteFunc(s.sealed, func(f *file) bool {
		spent := f.next < s.released && f.pins == 0
		if spent {
			s.free = append(s.free, f)
		}
		return spent
	})
	s.mu.Unlock()
	s.disk.Unlock()

	s.wake.Send()
	s.deleteFree(maxFreeFiles)
}

// deleteFree deletes the free files past the first keep. It lets go of the
// directory after each, since a busy tail may need it.
func (s *supply) deleteFree(keep int) {
	for more := true; more; {
		more = s.deleteLastFree(keep)
	}
}

func (s *supply) deleteLastFree(keep int) bool {
	s.disk.Lock()
	defer s.disk.Unlock()
	last := len(s.free) - 1
	if s.stopped || last < keep {
		return false
	}
	if err := s.fs.Remove(s.free[last].name()); err != nil {
		s.logger.Warn("cannot delete a spare journal file", "error", err)
		return false
	}
	s.free = slices.Delete(s.free, last, last+1)
	return true
}

// trim goes back to a reserve of small files, and nothing more.
func (s *supply) trim() {
	s.shrinkReady()
	s.deleteFree(0)
	s.wake.Send()
}

func (s *supply) shrinkReady() {
	s.disk.Lock()
	defer s.disk.Unlock()
	if s.stopped {
		return
	}
	s.mu.Lock()
	s.fileSize = s.smallSize
	keep := min(len(s.ready), reserveFiles)
	surplus := slices.Clone(s.ready[keep:])
	s.ready = s.ready[:keep]
	// The tail may take a file at any moment, but stays within its new size.
	var oversized []string
	for _, f := range s.ready {
		if f.size > s.smallSize {
			f.size, f.written = s.smallSize, min(f.written, s.smallSize)
			oversized = append(oversized, f.name())
		}
	}
	s.mu.Unlock()

	for _, f := range surplus {
		f.close()
	}
	s.free = append(surplus, s.free...)
	s.nextNumber -= uint64(len(surplus))
	for _, name := range oversized {
		f, err := s.fs.Open(name)
		if err == nil {
			err = errors.Join(f.Truncate(s.smallSize), f.Close())
		}
		if err != nil {
			s.logger.Warn("cannot shrink a spare journal file", "error", err)
		}
	}
}

// stop ends run, and all use of the directory.
func (s *supply) stop() {
	s.disk.Lock()
	defer s.disk.Unlock()
	s.stopped = true
	for f := s.takeReady(); f != nil; f = s.takeReady() {
		f.close()
	}
	s.wake.Send()
}

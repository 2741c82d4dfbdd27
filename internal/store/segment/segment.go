// Package segment keeps the files that hold backlogs: messages that outlived
// their journal file or did not fit in memory.
//
// A segment is a run of extents, each written once and known only by where it
// lies. All queues share the segments, so a checkpoint costs one sync however
// many queues it saves, and ten thousand nearly empty queues cost one file. A
// file goes when nothing refers to it. One that is mostly garbage is called
// sparse, and its remaining extents are written again elsewhere.
package segment

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	// Dir holds the segments, inside the data directory.
	Dir = "segments"

	suffix = ".seg"
	// After a sync, writing resumes on a new sector, so that a torn write
	// cannot reach what was synced.
	sectorSize = 4096
	// mostReaders bounds the files that ReadLittle keeps open.
	mostReaders = 256
)

// ErrSync wraps a failed sync. The kernel may have dropped the pages, so it
// must not be tried again.
var ErrSync = errors.New("syncing a segment failed")

// Extent is a run of bytes in a segment. Each copy that is kept holds a
// reference to the file, and must be released.
type Extent struct {
	File         *File
	Offset, Size int64
}

// Retain adds a reference to e's file and returns e.
func (e Extent) Retain() Extent {
	e.File.refs.Add(1)
	return e
}

// Release drops a reference. It does no I/O, and the zero Extent is allowed.
func (e Extent) Release() {
	if e.File != nil && e.File.refs.Add(-1) == 0 {
		e.File.set.OnGarbage()
	}
}

// Supersede is Release for an extent whose messages live on in another.
func (e Extent) Supersede() {
	if e.File != nil {
		e.File.superseded.Store(true)
	}
	e.Release()
}

// Entangle notes that a message of e has left in a record that does more than that:
// a move, or a transaction. Until the record is synced, e may be its only copy.
func (e Extent) Entangle() {
	if e.File != nil {
		e.File.entangled.Store(true)
	}
}

// File is one segment.
type File struct {
	Number  uint64
	set     *Set
	claimed int64 // how much of it the manifest named at Open
	found   int64 // how much of it there was then
	refs    atomic.Int64
	sparse  atomic.Bool
	// superseded is set once the manifest may need the file for live messages
	// that no queue looks for in it.
	superseded atomic.Bool
	entangled  atomic.Bool // see Entangle
	// reader is open from the first ReadLittle until nothing refers to the file.
	reader atomic.Pointer[vfs.File]

	// Guarded by Set.mu.
	size     int64
	lastLive int64    // at the previous survey, or -1
	listed   bool     // the manifest on disk names it
	handle   vfs.File // while it is being filled or awaits a sync
}

// Name is the file's path in the data directory.
func (f *File) Name() string { return fmt.Sprintf("%s/%012d%s", Dir, f.Number, suffix) }

// Sparse reports that f's extents should move, so that it can go.
func (f *File) Sparse() bool { return f.sparse.Load() }

// Set is a node's segments.
type Set struct {
	// OnGarbage is called when there may be space to give back. It must not block,
	// and may be replaced only before the first use of the set.
	OnGarbage func()

	fs       vfs.FS
	fileSize int64
	written  atomic.Int64
	thinned  atomic.Int64 // bytes that became garbage since the last survey began
	readers  atomic.Int64 // files that have one
	syncMu   sync.Mutex   // keeps Collect from closing what Sync is syncing

	mu       sync.Mutex // held across writes; never taken under a queue's lock
	files    map[uint64]*File
	next     uint64
	durable  *File // being filled, and synced by checkpoints
	scratch  *File // being filled with transient messages, and never synced
	unsynced map[*File]struct{}
	created  bool // the directory needs a sync
}

// Open finds the segments in fs. Those that no Extent call claims are left
// over from a crash, and the first Collect removes them.
func Open(fs vfs.FS, fileSize int64) (*Set, error) {
	if err := fs.MkdirAll(Dir); err != nil {
		return nil, err
	}
	names, err := fs.List(Dir)
	if err != nil {
		return nil, err
	}
	s := &Set{OnGarbage: func() {}, fs: fs, fileSize: fileSize, files: map[uint64]*File{}, unsynced: map[*File]struct{}{}}
	for _, name := range names {
		number, ok := parseName(Dir + "/" + name)
		if !ok {
			continue
		}
		f := s.file(number)
		if f.size, err = s.sizeOf(f); err != nil {
			return nil, err
		}
		f.found = f.size
	}
	return s, nil
}

func parseName(name string) (number uint64, ok bool) {
	number, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(name, Dir+"/"), suffix), 10, 64)
	return number, err == nil && (&File{Number: number}).Name() == name
}

// Owns reports whether a path in the data directory is that of a segment.
func Owns(name string) bool {
	_, ok := parseName(name)
	return ok
}

func (s *Set) file(number uint64) *File {
	f := s.files[number]
	if f == nil {
		f = &File{Number: number, set: s, lastLive: -1}
		s.files[number] = f
		s.next = max(s.next, number+1)
	}
	return f
}

// Extent returns an extent that the manifest names. A missing file shows when
// the extent is read.
func (s *Set) Extent(number uint64, offset, size int64) Extent {
	s.mu.Lock()
	defer s.mu.Unlock()
	f := s.file(number)
	f.listed, f.claimed = true, max(f.claimed, offset+size)
	return Extent{f, offset, size}.Retain()
}

// Write stores the parts as one extent. A durable one is safe after the next Sync.
func (s *Set) Write(durable bool, parts ...[]byte) (Extent, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	filling := &s.scratch
	if durable {
		filling = &s.durable
	}
	if f := *filling; f != nil && f.size >= s.fileSize {
		s.retire(f)
	}
	if *filling == nil {
		f := s.file(s.next)
		h, err := s.fs.Create(f.Name())
		if err != nil {
			delete(s.files, f.Number)
			return Extent{}, err
		}
		f.handle, *filling = h, f
		s.created = s.created || durable
	}
	f := *filling
	e := Extent{File: f, Offset: f.size}
	for _, part := range parts {
		if len(part) == 0 {
			continue
		}
		if _, err := f.handle.WriteAt(part, e.Offset+e.Size); err != nil {
			return Extent{}, fmt.Errorf("writing %s: %w", f.Name(), err)
		}
		e.Size += int64(len(part))
	}
	f.size += e.Size
	if durable {
		s.unsynced[f] = struct{}{}
		s.written.Add(e.Size)
	}
	return e.Retain(), nil
}

// retire stops filling f, and closes it unless it awaits a sync.
func (s *Set) retire(f *File) {
	if s.durable == f {
		s.durable = nil
	} else if s.scratch == f {
		s.scratch = nil
	}
	if _, waits := s.unsynced[f]; !waits && f.handle != nil {
		_ = f.handle.Close() // synced already, or never needed again after a crash
		f.handle = nil
	}
}

// Written is the number of durable bytes written since Open.
func (s *Set) Written() int64 { return s.written.Load() }

// Read fills dst with the extent. What a missing or short file does not hold
// is zeroed, for the caller's checksums to find. The file is opened for each
// read, which is little beside the read and bounds the open files.
func (s *Set) Read(e Extent, dst []byte) error {
	n := 0
	h, err := s.fs.Open(e.File.Name())
	if err == nil {
		n, err = h.ReadAt(dst[:e.Size], e.Offset)
		_ = h.Close() // nothing was written through it
	}
	if errors.Is(err, io.EOF) || errors.Is(err, fs.ErrNotExist) {
		clear(dst[n:e.Size])
		return nil
	}
	return err
}

// ReadLittle is for an extent so small that opening its file would be most of the
// cost, so the file stays open. A missing or short file may be an error.
func (s *Set) ReadLittle(e Extent, dst []byte) error {
	f := e.File
	if f.reader.Load() == nil {
		if s.readers.Load() >= mostReaders {
			return s.Read(e, dst)
		}
		h, err := s.fs.Open(f.Name())
		if err != nil {
			return err
		}
		if f.reader.CompareAndSwap(nil, &h) {
			s.readers.Add(1)
		} else {
			_ = h.Close() // nothing was written through it
		}
	}
	_, err := (*f.reader.Load()).ReadAt(dst[:e.Size], e.Offset)
	return err
}

// closeReader is called once no one can be reading f.
func (s *Set) closeReader(f *File) {
	if h := f.reader.Swap(nil); h != nil {
		_ = (*h).Close() // nothing was written through it
		s.readers.Add(-1)
	}
}

// Sync makes every durable extent written so far safe. Writes go on meanwhile.
func (s *Set) Sync() error {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	type job struct {
		file   *File
		handle vfs.File
		size   int64
	}
	var jobs []job
	s.mu.Lock()
	for f := range s.unsynced {
		f.size = (f.size + sectorSize - 1) &^ (sectorSize - 1)
		jobs = append(jobs, job{f, f.handle, f.size})
	}
	created := s.created
	s.created = false
	s.mu.Unlock()

	for _, j := range jobs {
		if err := j.handle.Sync(); err != nil {
			return fmt.Errorf("%w: %s: %w", ErrSync, j.file.Name(), err)
		}
		s.mu.Lock()
		if j.file.size == j.size {
			delete(s.unsynced, j.file)
			if j.file != s.durable {
				s.retire(j.file)
			}
		}
		s.mu.Unlock()
	}
	if created {
		if err := s.fs.SyncDir(Dir); err != nil {
			s.mu.Lock()
			s.created = true
			s.mu.Unlock()
			return fmt.Errorf("syncing %s: %w", Dir, err)
		}
	}
	return nil
}

// Close closes the files that are still open, without syncing them.
func (s *Set) Close() {
	s.mu.Lock()
	defer s.mu.Unlock()
	clear(s.unsynced)
	for _, f := range s.files {
		s.closeReader(f)
		s.retire(f)
	}
}

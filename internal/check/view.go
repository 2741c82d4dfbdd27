package check

import (
	"context"
	"errors"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// view is the data directory as recovery sees it during a check. No file that
// exists can be changed through it. New ones are made only for a repair, and
// otherwise swallow what they are given. A bad sector reads as zeros, for checksums
// to find, so that it costs no more than what is in it.
type view struct {
	vfs.FS
	ctx    context.Context
	repair bool
	read   atomic.Int64

	mu         sync.Mutex
	created    []string
	unreadable map[string]int64 // the first bad offset in each file
}

func (v *view) Open(name string) (vfs.File, error) {
	f, err := v.FS.Open(name)
	if err != nil {
		return nil, err
	}
	return &viewFile{File: f, view: v, name: name}, nil
}

func (v *view) OpenDirect(name string) (vfs.File, error) { return v.Open(name) }

func (v *view) Create(name string) (vfs.File, error) {
	if !v.repair {
		return sink{}, nil
	}
	v.mu.Lock()
	defer v.mu.Unlock()
	v.created = append(v.created, name)
	return v.FS.Create(name)
}

// List takes a missing directory for the empty one that MkdirAll would have made.
func (v *view) List(dir string) ([]string, error) {
	names, err := v.FS.List(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return nil, nil
	}
	return names, err
}

func (v *view) MkdirAll(dir string) error {
	if !v.repair {
		return nil
	}
	return v.FS.MkdirAll(dir)
}

func (v *view) SyncDir(dir string) error {
	if !v.repair {
		return nil
	}
	return v.FS.SyncDir(dir)
}

func (*view) Remove(string) error         { return errors.ErrUnsupported }
func (*view) Rename(string, string) error { return errors.ErrUnsupported }

// discard removes the files that were made. The next start would do that too.
func (v *view) discard() {
	for _, name := range v.created {
		_ = v.FS.Remove(name)
	}
}

type viewFile struct {
	vfs.File
	view *view
	name string
}

func (f *viewFile) ReadAt(p []byte, offset int64) (n int, err error) {
	if err := f.view.ctx.Err(); err != nil {
		return 0, err
	}
	if n, err = f.File.ReadAt(p, offset); vfs.IsUnreadable(err) {
		n, err = f.readAround(p, offset)
	}
	f.view.read.Add(int64(n))
	return n, err
}

// readAround reads a block at a time, and zeroes those that the disk refuses.
func (f *viewFile) readAround(p []byte, offset int64) (n int, err error) {
	for n < len(p) && err == nil {
		at := offset + int64(n)
		block := p[n:min(len(p), n+int(vfs.BlockSize-at%vfs.BlockSize))]
		var got int
		if got, err = f.File.ReadAt(block, at); vfs.IsUnreadable(err) {
			clear(block)
			got, err = len(block), nil
			f.view.noteUnreadable(f.name, at)
		}
		n += got
	}
	return n, err
}

func (v *view) noteUnreadable(name string, offset int64) {
	v.mu.Lock()
	defer v.mu.Unlock()
	if first, known := v.unreadable[name]; !known || offset < first {
		v.unreadable[name] = offset
	}
}

func (*viewFile) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (*viewFile) Truncate(int64) error                   { return nil }
func (*viewFile) Allocate(int64) error                   { return nil }
func (*viewFile) Sync() error                            { return nil }

// sink is a file that stays empty.
type sink struct{}

func (sink) ReadAt([]byte, int64) (int, error)      { return 0, io.EOF }
func (sink) WriteAt(p []byte, _ int64) (int, error) { return len(p), nil }
func (sink) Size() (int64, error)                   { return 0, nil }
func (sink) Truncate(int64) error                   { return nil }
func (sink) Allocate(int64) error                   { return nil }
func (sink) Sync() error                            { return nil }
func (sink) Close() error                           { return nil }

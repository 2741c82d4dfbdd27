// Package spool keeps on disk what a slow client would otherwise pin in memory:
// the part of a message that it has sent so far, or output that it has not read.
//
// Nothing here is synced or outlives the process. A file is open only for the
// length of a call, and few calls run at once, so any number of slow clients
// costs a fixed number of descriptors and threads.
package spool

import (
	"errors"
	"fmt"
	"io"
	"sync/atomic"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Dir holds the files, inside the data directory.
const Dir = "spool"

const callsAtOnce = 8

// ErrNoRoom means that the disk's free space is needed for other things.
var ErrNoRoom = errors.New("there is too little free disk space to spool")

// Spool is a node's files.
type Spool struct {
	fs      vfs.FS
	hasRoom func() bool
	calls   chan struct{}
	last    atomic.Uint64
}

// Open removes what an earlier run has left. The spool grows only while hasRoom
// reports true.
func Open(dir vfs.FS, hasRoom func() bool) *Spool {
	names, _ := dir.List(Dir) // it is made for the first file
	for _, name := range names {
		_ = dir.Remove(Dir + "/" + name) // it only takes room, and is emptied if its name comes up
	}
	return &Spool{fs: dir, hasRoom: hasRoom, calls: make(chan struct{}, callsAtOnce)}
}

// HasRoom reports whether the spool may grow.
func (s *Spool) HasRoom() bool { return s.hasRoom() }

// File is bytes that are appended and then read once, by one goroutine at a time.
type File struct {
	spool      *Spool
	name       string // empty until it exists
	size, read int64
}

// File returns an empty file, which the caller must Remove.
func (s *Spool) File() *File { return &File{spool: s} }

// Size is how many bytes have been appended.
func (f *File) Size() int64 { return f.size }

// Append adds all of the parts or, if it fails, none.
func (f *File) Append(parts ...[]byte) error {
	if !f.spool.hasRoom() {
		return ErrNoRoom
	}
	end := f.size
	err := f.use(func(h vfs.File) error {
		for _, p := range parts {
			if _, err := h.WriteAt(p, end); err != nil {
				return err
			}
			end += int64(len(p))
		}
		return nil
	})
	if err == nil {
		f.size = end
	}
	return err
}

// Read implements io.Reader, and fills p unless the file ends first.
func (f *File) Read(p []byte) (int, error) {
	if f.read == f.size {
		return 0, io.EOF
	}
	p = p[:min(int64(len(p)), f.size-f.read)]
	err := f.use(func(h vfs.File) error {
		if n, err := h.ReadAt(p, f.read); n < len(p) {
			return err
		}
		return nil
	})
	if err != nil {
		return 0, err
	}
	f.read += int64(len(p))
	return len(p), nil
}

// Remove deletes the file. A nil one is allowed.
func (f *File) Remove() {
	if f != nil && f.name != "" {
		f.spool.calls <- struct{}{}
		_ = f.spool.fs.Remove(f.name) // the next start tries again
		<-f.spool.calls
		f.name = ""
	}
}

func (f *File) use(call func(vfs.File) error) error {
	f.spool.calls <- struct{}{}
	defer func() { <-f.spool.calls }()
	h, err := f.open()
	if err == nil {
		err = errors.Join(call(h), h.Close())
	}
	if err != nil {
		return fmt.Errorf("spool: %w", err)
	}
	return nil
}

func (f *File) open() (vfs.File, error) {
	s := f.spool
	if f.name != "" {
		return s.fs.Open(f.name)
	}
	if err := s.fs.MkdirAll(Dir); err != nil {
		return nil, err
	}
	name := fmt.Sprintf("%s/%d", Dir, s.last.Add(1))
	h, err := s.fs.Create(name)
	if err == nil {
		f.name = name
	}
	return h, err
}

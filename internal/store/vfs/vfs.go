// Package vfs is the one way in which the broker touches its data directory.
//
// It has two implementations: the operating system's, and Mem, a twin in
// memory that can lose power and fail any call. Durability is explicit in
// both. A file's bytes and size last once File.Sync has returned; its name
// lasts once FS.SyncDir has returned for the directory that holds it.
package vfs

import (
	"errors"
	"fmt"
	"io"
	"path"
	"unsafe"
)

// BlockSize is the alignment that direct files need. It is a multiple of the
// sector size of every disk in use.
const BlockSize = 4096

// ErrLocked means that another broker is using the data directory.
var ErrLocked = errors.New("the data directory is in use by another process")

// FS is a data directory. Names are slash-separated and relative to it.
// Its methods, and those of its files, may be called concurrently.
type FS interface {
	// Create makes a file, or empties an existing one, for its owner alone to
	// read and write.
	Create(name string) (File, error)
	// Open opens an existing file for reading and writing. The error for a
	// missing one matches fs.ErrNotExist.
	Open(name string) (File, error)
	// OpenDirect is like Open, but bypasses the page cache where the system
	// allows that. Offsets, lengths and buffer addresses must be multiples of
	// BlockSize; see AlignedBuffer. Writes still need Sync.
	OpenDirect(name string) (File, error)
	// Remove deletes a file or an empty directory. Windows refuses to remove
	// or rename a file that is open.
	Remove(name string) error
	// Rename moves a file, atomically replacing any file at the new name.
	Rename(from, to string) error
	// MkdirAll makes a directory and its parents, for their owner alone.
	MkdirAll(dir string) error
	// List returns the sorted base names in dir. The root is ".".
	List(dir string) ([]string, error)
	// SyncDir makes earlier changes to the names in dir durable.
	SyncDir(dir string) error
	// Lock claims the directory until the result is closed or the process
	// ends. The error matches ErrLocked if it is already claimed.
	Lock() (io.Closer, error)
	// Space reports the bytes left for this process, and the disk's size.
	Space() (free, total uint64, err error)
}

// File is an open file. It has no cursor.
type File interface {
	io.ReaderAt
	io.WriterAt
	io.Closer
	// Size returns the file's length in bytes.
	Size() (int64, error)
	// Truncate sets the file's length. Bytes that it adds read as zero.
	Truncate(size int64) error
	// Allocate grows the file to at least size bytes without writing them, and
	// claims the disk space where the system can. The new bytes read as zero.
	Allocate(size int64) error
	// Sync makes the file's bytes and length durable. After it fails, what was
	// written since the last success is unknown, and another call proves nothing.
	Sync() error
}

// AlignedBuffer returns size zero bytes whose address suits a direct file. It is
// not inlined, so that they are never on a stack, which can move.
//
//go:noinline
func AlignedBuffer(size int) []byte {
	// The allocator aligns most multiples of BlockSize by itself.
	if b := make([]byte, size); misalignment(b) == 0 {
		return b
	}
	return Align(make([]byte, size+BlockSize))[:size:size]
}

// Align returns b from its first address that suits a direct file. b is at least
// BlockSize long, and not on a stack.
func Align(b []byte) []byte { return b[(BlockSize-misalignment(b))%BlockSize:] }

func misalignment(b []byte) int {
	return int(uintptr(unsafe.Pointer(unsafe.SliceData(b))) % BlockSize)
}

// ReadFile returns the whole of a file.
func ReadFile(fs FS, name string) (data []byte, err error) {
	f, err := fs.Open(name)
	if err != nil {
		return nil, err
	}
	defer func() { err = errors.Join(err, f.Close()) }()
	size, err := f.Size()
	if err != nil {
		return nil, err
	}
	data = make([]byte, size)
	if n, err := f.ReadAt(data, 0); n < len(data) {
		return nil, fmt.Errorf("read %s: %w", name, err)
	}
	return data, nil
}

// TemporarySuffix ends the name of a file that WriteAtomic has yet to finish.
const TemporarySuffix = ".tmp"

// WriteAtomic durably replaces a file. After a crash or an error the file has
// either all of its old content or all of data. A crash may leave name+".tmp"
// behind, which the next call reuses.
func WriteAtomic(fs FS, name string, data []byte) error {
	temporary := name + TemporarySuffix
	f, err := fs.Create(temporary)
	if err != nil {
		return err
	}
	if _, err = f.WriteAt(data, 0); err == nil {
		err = f.Sync()
	}
	if err = errors.Join(err, f.Close()); err == nil {
		err = fs.Rename(temporary, name)
	}
	if err != nil {
		_ = fs.Remove(temporary) // The first error is the one to report.
		return err
	}
	return fs.SyncDir(path.Dir(name))
}

// ErrNoSpace is the error of a disk that is full.
const ErrNoSpace = errDiskFull

// IsNoSpace reports whether err means that the disk or a quota is full.
func IsNoSpace(err error) bool {
	return errors.Is(err, errDiskFull) || errors.Is(err, errQuotaFull)
}

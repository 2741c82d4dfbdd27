package vfs

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/gofrs/flock"
)

const (
	fileMode = 0o600
	dirMode  = 0o700

	// LockName is the file by which a directory of the operating system is locked.
	LockName = "lock"
)

// OS returns the directory dir of the operating system, and creates it, for
// its owner alone, if it is missing.
func OS(dir string) (FS, error) {
	root, err := filepath.Abs(dir)
	if err == nil {
		err = makeDurableDir(root)
	}
	if err == nil {
		err = checkWritable(root)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot keep data there: %w", withoutPath(err))
	}
	return osFS{root}, nil
}

// withoutPath drops the path from an error about the directory as a whole. The
// caller names the directory, and the path would repeat it or name a probe.
func withoutPath(err error) error {
	if pathErr, ok := errors.AsType[*fs.PathError](err); ok {
		return pathErr.Err
	}
	return err
}

// makeDurableDir makes dir and its parents, and syncs each name that it adds.
func makeDurableDir(dir string) error {
	info, err := os.Stat(dir)
	parent := filepath.Dir(dir)
	switch {
	case err == nil && !info.IsDir():
		return errors.New("not a directory")
	case !errors.Is(err, fs.ErrNotExist) || parent == dir:
		return err
	}
	if err := makeDurableDir(parent); err != nil {
		return err
	}
	if err := os.Mkdir(dir, dirMode); err != nil && !errors.Is(err, fs.ErrExist) {
		return err
	}
	return syncDir(parent)
}

// checkWritable opens the lock file, which stays, so that the check needs no
// free space on any start but the first.
func checkWritable(dir string) error {
	f, err := openFile(filepath.Join(dir, LockName), os.O_CREATE)
	if err != nil {
		return err
	}
	return f.Close()
}

type osFS struct{ root string }

func (o osFS) path(name string) string { return filepath.Join(o.root, filepath.FromSlash(name)) }

func (o osFS) Create(name string) (File, error) {
	return openFile(o.path(name), os.O_CREATE|os.O_TRUNC)
}

func (o osFS) Open(name string) (File, error)       { return openFile(o.path(name), 0) }
func (o osFS) OpenDirect(name string) (File, error) { return openDirect(o.path(name)) }
func (o osFS) Remove(name string) error             { return os.Remove(o.path(name)) }
func (o osFS) Rename(from, to string) error         { return rename(o.path(from), o.path(to)) }
func (o osFS) MkdirAll(dir string) error            { return os.MkdirAll(o.path(dir), dirMode) }
func (o osFS) SyncDir(dir string) error             { return syncDir(o.path(dir)) }

func (o osFS) Space() (free, total uint64, err error) {
	free, total, err = space(o.root)
	return free, total, pathError("measure free space of", o.root, err)
}

func (o osFS) List(dir string) ([]string, error) {
	entries, err := os.ReadDir(o.path(dir))
	if err != nil {
		return nil, err
	}
	names := make([]string, len(entries))
	for i, entry := range entries {
		names[i] = entry.Name()
	}
	return names, nil
}

func (o osFS) Lock() (io.Closer, error) {
	lock := flock.New(o.path(LockName), flock.SetPermissions(fileMode))
	switch locked, err := lock.TryLock(); {
	case err != nil:
		return nil, fmt.Errorf("cannot lock it: %w", withoutPath(err))
	case !locked:
		return nil, ErrLocked
	}
	return lock, nil
}

type osFile struct{ *os.File }

func openFile(path string, flags int) (File, error) {
	f, err := os.OpenFile(path, os.O_RDWR|flags, fileMode)
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (f osFile) Size() (int64, error) {
	info, err := f.Stat()
	if err != nil {
		return 0, err
	}
	return info.Size(), nil
}

// extend is Allocate for systems that have no call for it.
func (f osFile) extend(size int64) error {
	if current, err := f.Size(); err != nil || current >= size {
		return err
	}
	return f.Truncate(size)
}

// pathError adds the operation and the file to err, unless err is nil.
func pathError(op, path string, err error) error {
	if err == nil {
		return nil
	}
	return &fs.PathError{Op: op, Path: path, Err: err}
}

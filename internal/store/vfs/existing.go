package vfs

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"path/filepath"
)

// Existing returns a directory of the operating system for a tool that works on a
// stopped broker's data, and creates nothing. Unless it is to write, files are
// opened for reading alone, so a read-only mount will do.
func Existing(dir string, write bool) (FS, error) {
	root, err := filepath.Abs(dir)
	if err != nil {
		return nil, err
	}
	if _, err := os.ReadDir(root); err != nil {
		return nil, withoutPath(err)
	}
	if !write {
		return readingFS{osFS{root}}, nil
	}
	// The lock is the first file that a broker makes.
	if info, err := os.Stat(filepath.Join(root, LockName)); err == nil {
		if err := checkOwner(info); err != nil {
			return nil, err
		}
	}
	return osFS{root}, nil
}

type readingFS struct{ osFS }

func (r readingFS) Open(name string) (File, error) {
	f, err := os.Open(r.path(name))
	if err != nil {
		return nil, err
	}
	return osFile{f}, nil
}

func (r readingFS) OpenDirect(name string) (File, error) { return r.Open(name) }

// Lock does not make the file. Without one, no broker is there.
func (r readingFS) Lock() (io.Closer, error) {
	if _, err := os.Stat(r.path(LockName)); errors.Is(err, fs.ErrNotExist) {
		return io.NopCloser(nil), nil
	}
	return r.osFS.Lock()
}

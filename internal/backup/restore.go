package backup

import (
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Restore makes dir, which must be missing or empty, the data directory that the
// archive holds. If it fails, it leaves dir as it was.
func Restore(r io.Reader, dir string) (Summary, error) {
	var made []string // innermost first
	for d := filepath.Clean(dir); isMissing(d) && !slices.Contains(made, d); d = filepath.Dir(d) {
		made = append(made, d)
	}
	lock := filepath.Join(dir, vfs.LockName)
	if isMissing(lock) {
		made = slices.Insert(made, 0, lock)
	}
	var summary Summary
	into, err := vfs.OS(dir)
	if err == nil {
		summary, err = RestoreInto(r, into)
	}
	if err != nil && !errors.Is(err, vfs.ErrLocked) {
		for _, name := range made {
			_ = os.Remove(name) // the first error is the one to report
		}
	}
	return summary, err
}

func isMissing(name string) bool {
	_, err := os.Lstat(name)
	return errors.Is(err, fs.ErrNotExist)
}

// RestoreInto is Restore for a directory that exists.
//
// The manifest gets its name last, once everything else is checked and synced.
// So a restore that is killed leaves a directory on which no broker starts.
func RestoreInto(r io.Reader, into vfs.FS) (Summary, error) {
	lock, err := into.Lock()
	if err != nil {
		return Summary{}, err
	}
	defer lock.Close()
	names, err := into.List(".")
	if err != nil {
		return Summary{}, err
	}
	for _, name := range names {
		// The root of a file system of its own has a lost+found.
		if name != vfs.LockName && name != "lost+found" {
			return Summary{}, fmt.Errorf("the data directory is not empty, for it has %q: move that away, or name another directory", name)
		}
	}
	t := &target{fs: into, dirs: []string{"."}}
	summary, err := read(r, t.add)
	if err == nil {
		err = t.commit()
	}
	if err != nil {
		for _, name := range slices.Backward(t.made) {
			_ = into.Remove(name) // the first error is the one to report
		}
	}
	return summary, err
}

// target is a data directory in the making.
type target struct {
	fs   vfs.FS
	dirs []string
	made []string // files and directories, in order
}

func (t *target) add(name string, fill func(io.Writer) error) error {
	if dir := path.Dir(name); !slices.Contains(t.dirs, dir) {
		t.dirs, t.made = append(t.dirs, dir), append(t.made, dir)
		if err := t.fs.MkdirAll(dir); err != nil {
			return err
		}
	}
	if name == manifest.Name {
		name = manifest.Restoring
	}
	t.made = append(t.made, name)
	f, err := t.fs.Create(name)
	if err != nil {
		return err
	}
	if err = fill(io.NewOffsetWriter(f, 0)); err == nil {
		err = f.Sync()
	}
	return errors.Join(err, f.Close())
}

func (t *target) commit() error {
	for _, dir := range t.dirs {
		if err := t.fs.SyncDir(dir); err != nil {
			return err
		}
	}
	t.made = append(t.made, manifest.Name)
	if err := t.fs.Rename(manifest.Restoring, manifest.Name); err != nil {
		return err
	}
	return t.fs.SyncDir(".")
}

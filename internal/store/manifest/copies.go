package manifest

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// No segment can be read without the manifest, so it is kept twice. The two files
// are replaced one after the other, and nothing that the older one needs is
// released until both have been. So whichever is sound can be recovered from.

// Write replaces the manifest and its copy, each atomically and durably.
func Write(dir vfs.FS, m Manifest) error {
	data := m.Encode()
	err := vfs.WriteAtomic(dir, Name, data)
	if vfs.IsNoSpace(err) && giveUpCopy(dir) {
		err = vfs.WriteAtomic(dir, Name, data)
	}
	if err != nil {
		return err
	}
	return writeCopy(dir, data)
}

// giveUpCopy makes room for the manifest on a disk that has none, where nothing else
// could be released without a checkpoint. Replacing the manifest gives the room back.
func giveUpCopy(dir vfs.FS) bool {
	f, err := readOne(dir, Name)
	return err == nil && f.Err == nil && dir.Remove(Copy) == nil
}

// writeCopy leaves no copy rather than an old one if the disk is full, since a
// checkpoint is what gives space back.
func writeCopy(dir vfs.FS, data []byte) error {
	err := vfs.WriteAtomic(dir, Copy, data)
	if !vfs.IsNoSpace(err) {
		return err
	}
	if err := dir.Remove(Copy); err != nil && !errors.Is(err, fs.ErrNotExist) {
		return err
	}
	return dir.SyncDir(".")
}

// Found is what a directory has of its manifest.
type Found struct {
	Manifest
	// Data is the file that Manifest shares its bytes with.
	Data []byte
	// Err and CopyErr say why each file cannot be used. They are nil, or match
	// fs.ErrNotExist or vfs.ErrDamaged.
	Err, CopyErr error

	alike bool
}

// Read returns the manifest, from its copy if need be. The error matches
// fs.ErrNotExist if neither file exists, and vfs.ErrDamaged if neither is sound.
func Read(dir vfs.FS) (Found, error) {
	f, err := readOne(dir, Name)
	if err != nil {
		return Found{}, err
	}
	second, err := readOne(dir, Copy)
	if err != nil {
		return Found{}, err
	}
	if f.CopyErr = second.Err; f.Err == nil {
		f.alike = bytes.Equal(f.Data, second.Data)
		return f, nil
	}
	f.Manifest, f.Data = second.Manifest, second.Data
	switch {
	case f.CopyErr == nil:
		return f, nil
	case errors.Is(f.Err, fs.ErrNotExist) && errors.Is(f.CopyErr, fs.ErrNotExist):
		return f, f.Err
	}
	return f, fmt.Errorf("%s is %w, and no sound copy is left", Name, vfs.ErrDamaged)
}

func readOne(dir vfs.FS, name string) (f Found, err error) {
	if f.Data, err = vfs.ReadFile(dir, name); err == nil {
		f.Manifest, err = Parse(f.Data)
	} else if vfs.IsUnreadable(err) {
		err = fmt.Errorf("%s is %w: %w", name, vfs.ErrDamaged, err)
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, vfs.ErrDamaged) {
		return Found{Err: err}, nil
	}
	return f, err
}

// Mend makes the two files alike again, and returns where it has set a damaged
// one aside. It comes before recovery releases anything. A full disk does not
// stop it: the next checkpoint writes what it could not.
func (f Found) Mend(dir vfs.FS) (aside string, err error) {
	if f.alike {
		return "", nil
	}
	name, problem := Name, f.Err
	if problem == nil {
		name, problem = Copy, f.CopyErr
	}
	if errors.Is(problem, vfs.ErrDamaged) {
		aside = vfs.DamagedDir + "/" + name + time.Now().UTC().Format("-20060102-150405")
		if err = dir.MkdirAll(vfs.DamagedDir); err == nil {
			err = dir.Rename(name, aside)
		}
		if vfs.IsNoSpace(err) {
			aside = ""
		} else if err != nil {
			return "", err
		}
	}
	if name == Copy {
		return aside, writeCopy(dir, f.Data)
	}
	if err := vfs.WriteAtomic(dir, Name, f.Data); !vfs.IsNoSpace(err) {
		return aside, err
	}
	return aside, nil
}

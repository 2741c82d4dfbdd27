package segment

import (
	"errors"
	"fmt"
	"io/fs"
	"path"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Fault is why an extent lacks something that was written to it.
type Fault string

// The faults.
const (
	Missing  Fault = "the file is missing"
	CutShort Fault = "the file is cut short"
	Corrupt  Fault = "checksums do not match"
)

// Diagnose says what is wrong with an extent that has failed its checksums.
func (s *Set) Diagnose(e Extent) Fault {
	size, err := s.sizeOf(e.File)
	switch {
	case errors.Is(err, fs.ErrNotExist):
		return Missing
	case err == nil && size < e.Offset+e.Size:
		return CutShort
	}
	return Corrupt
}

// Held returns how many bytes of e its file has. What the manifest says of an
// extent is only a claim, so this comes before memory is taken to read one. It
// does no I/O unless the file was missing or short at Open.
func (s *Set) Held(e Extent) (int64, error) {
	if !e.File.Inherited() || e.Size <= e.File.found-e.Offset {
		return e.Size, nil
	}
	size, err := s.sizeOf(e.File) // it may have been put back since
	if errors.Is(err, fs.ErrNotExist) {
		return 0, nil
	}
	return min(max(size-e.Offset, 0), e.Size), err
}

func (s *Set) sizeOf(f *File) (int64, error) {
	h, err := s.fs.Open(f.Name())
	if err != nil {
		return 0, err
	}
	size, err := h.Size()
	return size, errors.Join(err, h.Close())
}

// Incomplete names the files that Open found missing or cut short, and that queues
// still need. It reads nothing.
func (s *Set) Incomplete() (names []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if f.size < f.claimed && f.refs.Load() > 0 {
			names = append(names, f.Name())
		}
	}
	slices.Sort(names)
	return names
}

// SetAside keeps a copy of a damaged extent, and returns the copy's name.
func (s *Set) SetAside(e Extent, data []byte) (string, error) {
	name := fmt.Sprintf("%s/%s-%d", vfs.DamagedDir, path.Base(e.File.Name()), e.Offset)
	if err := s.fs.MkdirAll(vfs.DamagedDir); err != nil {
		return "", err
	}
	return name, vfs.WriteAtomic(s.fs, name, data)
}

// Vacate makes the named files sparse, so that after the next checkpoint nothing refers to them.
func (s *Set) Vacate(names map[string]bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		if names[f.Name()] {
			f.sparse.Store(true)
		}
	}
}

// Inherited reports that the manifest named f when the set was opened.
func (f *File) Inherited() bool { return f.claimed > 0 }

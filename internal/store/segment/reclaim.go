package segment

import (
	"errors"
	"io/fs"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Survey is what a checkpoint learns about the segments as it walks the queues.
type Survey struct {
	set    *Set
	live   map[*File]int64
	listed map[*File]struct{}
}

// Thin notes that about n bytes of some extent are no longer wanted.
func (s *Set) Thin(n int64) {
	s.thinned.Add(n)
	s.OnGarbage()
}

// Thinned reports that enough has become garbage to be worth a survey.
func (s *Set) Thinned() bool { return s.thinned.Load() > s.fileSize/64 }

// Survey begins a survey. Files must not be collected until it is committed
// or dropped, since it holds no references.
func (s *Set) Survey() *Survey {
	s.thinned.Store(0)
	return &Survey{set: s, live: map[*File]int64{}, listed: map[*File]struct{}{}}
}

// Count notes that about live bytes of e are still wanted.
func (v *Survey) Count(e Extent, live int64) { v.live[e.File] += live }

// List notes that the coming manifest names e.
func (v *Survey) List(e Extent) { v.listed[e.File] = struct{}{} }

// Prepare is called before the manifest is replaced. Until Commit, either
// manifest may be the one on disk, so the files of both are kept.
func (v *Survey) Prepare() {
	v.set.mu.Lock()
	defer v.set.mu.Unlock()
	for f := range v.listed {
		f.listed = true
	}
}

// Commit is called once the new manifest is durable. It lets go of the files
// that only the old one named, and picks the sparse ones. It reports whether
// another checkpoint would free more space.
func (v *Survey) Commit() (again bool) {
	s := v.set
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range s.files {
		_, f.listed = v.listed[f]
		live, counted := v.live[f]
		if !counted {
			continue
		}
		if garbage := f.size - live; garbage > live && garbage > s.fileSize/64 {
			again = true
			// A file that is still being consumed will empty by itself.
			if f.lastLive >= 0 && live >= f.lastLive-f.lastLive/8 {
				f.sparse.Store(true)
				s.retire(f)
			}
		}
		f.lastLive = live
	}
	return again
}

// Abandon lets Collect remove the files that the manifest names but whose
// messages are all gone, for when the manifest cannot be replaced. Recovery never
// reads such a file if the journal says that they are gone, which settle sees to.
//
// If the journal has no room even for that, only these files can make some. Those
// whose messages were simply settled then go all the same. The price is that a crash
// before the next sync has them reported as missing.
func (s *Set) Abandon(settle func() error) error {
	var spent []*File
	s.mu.Lock()
	for _, f := range s.files {
		if f.listed && f.refs.Load() == 0 && !f.superseded.Load() {
			s.retire(f)
			spent = append(spent, f)
		}
	}
	s.mu.Unlock()
	if len(spent) == 0 {
		return nil
	}
	err := settle()
	if err != nil && !vfs.IsNoSpace(err) {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range spent {
		f.listed = err != nil && f.entangled.Load()
	}
	return nil
}

// Usage is the disk space of a Set, in bytes.
type Usage struct {
	Total int64
	// Stale is the space that only the manifest keeps: a checkpoint frees it.
	Stale int64
}

// Collect removes the files that neither a queue nor the manifest refers to.
func (s *Set) Collect() (Usage, error) {
	s.syncMu.Lock()
	defer s.syncMu.Unlock()
	var usage Usage
	var unused []*File
	s.mu.Lock()
	for _, f := range s.files {
		switch free := f.refs.Load() == 0; {
		case free && !f.listed:
			delete(s.unsynced, f)
			s.retire(f)
			unused = append(unused, f)
			continue
		case free:
			usage.Stale += f.size
		}
		usage.Total += f.size
	}
	s.mu.Unlock()

	for _, f := range unused {
		s.closeReader(f)
		if err := s.fs.Remove(f.Name()); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return usage, err
		}
		s.mu.Lock()
		delete(s.files, f.Number)
		s.mu.Unlock()
	}
	return usage, nil
}

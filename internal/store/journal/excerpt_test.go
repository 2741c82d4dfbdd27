package journal

import (
	"errors"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// copyOf returns a directory with the excerpt's files.
func copyOf(t *testing.T, e *Excerpt) (vfs.FS, error) {
	defer e.Close()
	fs := vfs.NewMem()
	must(t, fs.MkdirAll(Dir))
	return fs, e.Copy(func(name string, data []byte) error { return vfs.WriteAtomic(fs, name, data) })
}

func TestExcerptIsAJournalThatEndsWhereItWasTaken(t *testing.T) {
	j, _ := open(t, realDisk(t), 0, smallFiles)
	var entries []entry
	for _, size := range []int{0, 10, 9000, 4040, 70_000, 10, 10, 10} {
		if size > 0 {
			entries = append(entries, appendSynced(t, j, size)...)
		}
		for skipped := range len(entries) + 1 {
			var from Position
			if skipped > 0 {
				from = entries[skipped-1].end
			}
			fs, err := copyOf(t, j.Excerpt(from))
			must(t, err)
			copied, _ := open(t, fs, from, smallFiles)
			more := appendSynced(t, copied, 20_000)
			must(t, copied.Close())
			expectReplay(t, fs, from, slices.Concat(entries[skipped:], more))
		}
	}
}

func TestExcerptHoldsItsOwnFilesAndNoOthers(t *testing.T) {
	fs := vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	entries := appendSynced(t, j, 30_000, 30_000, 100)
	pinned := j.Excerpt(0)
	held := len(pinned.files)
	for range 100 {
		appendSynced(t, j, 50_000)
		j.Release(j.End())
	}
	if n := len(fileNames(t, fs)); n > held+10 {
		t.Errorf("there are %d files, of which the excerpt needs %d", n, held)
	}
	from, last := j.End(), appendSynced(t, j, 100)
	expectReplay(t, fs.Crash(seeded(1)), from, last) // across the gap

	first := pinned.files[0].name()
	copied, err := copyOf(t, pinned)
	must(t, err)
	expectReplay(t, copied, 0, entries)
	j.Trim()
	if f, err := fs.Open(first); err == nil {
		f.Close()
		t.Errorf("%s outlives the excerpt", first)
	}
}

func TestExcerptOfADamagedJournalFails(t *testing.T) {
	fs := vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	appendSynced(t, j, 100)
	e := j.Excerpt(0)
	f, err := fs.Open(e.files[0].name())
	must(t, err)
	_, err = f.WriteAt([]byte("damage"), headerSize+20)
	must(t, errors.Join(err, f.Close()))
	if _, err := copyOf(t, e); !errors.Is(err, ErrDamaged) {
		t.Errorf("got %v", err)
	}
}

package segment

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// A torn write must not reach an extent that was synced, although it is in the same file.
func TestSyncedExtentSurvivesWhateverFollowsIt(t *testing.T) {
	disk := vfs.NewMem()
	s := must(Open(disk, 1<<20))
	synced := must(s.Write(true, []byte("kept "), nil, []byte("whole")))
	if err := errors.Join(s.Sync(), disk.SyncDir(".")); err != nil {
		t.Fatal(err)
	}
	if later := must(s.Write(true, make([]byte, 9000))); later.File != synced.File || later.Offset%sectorSize != 0 {
		t.Fatalf("the next extent is at %d of %s", later.Offset, later.File.Name())
	}
	for seed := range uint64(20) {
		after := must(Open(disk.Crash(rand.New(rand.NewPCG(seed, 0))), 1<<20))
		got := make([]byte, synced.Size)
		if err := after.Read(after.Extent(synced.File.Number, synced.Offset, synced.Size), got); err != nil || string(got) != "kept whole" {
			t.Fatalf("seed %d: read %q, %v", seed, got, err)
		}
	}
}

func TestFileGoesOnlyWhenRecoveryCanDoWithoutIt(t *testing.T) {
	disk := vfs.NewMem()
	s := must(Open(disk, 1)) // Each extent has a file.
	live, settled, moved, transient := must(s.Write(true, []byte("a"))), must(s.Write(true, []byte("b"))),
		must(s.Write(true, []byte("c"))), must(s.Write(false, []byte("d")))
	checkpoint := func(listed ...Extent) *Survey {
		survey := s.Survey()
		for _, e := range listed {
			survey.List(e)
		}
		survey.Prepare()
		return survey
	}
	wantFiles := func(when string, extents ...Extent) {
		t.Helper()
		must(s.Collect())
		var want []string
		for _, e := range extents {
			want = append(want, e.File.Name()[len(Dir)+1:])
		}
		if got := must(disk.List(Dir)); !slices.Equal(got, want) {
			t.Fatalf("%s, the files are %v, want %v", when, got, want)
		}
	}

	checkpoint(live, settled, moved).Commit()
	settled.Release()
	moved.Supersede()
	transient.Release()
	wantFiles("while the manifest names them", live, settled, moved)
	checkpoint(live)
	wantFiles("while either manifest may be on disk", live, settled, moved)
	failure := errors.New("the journal has failed")
	if err := s.Abandon(func() error { return failure }); !errors.Is(err, failure) {
		t.Fatalf("Abandon returned %v", err)
	}
	wantFiles("until the journal is durable", live, settled, moved)
	if err := s.Abandon(func() error { return nil }); err != nil {
		t.Fatal(err)
	}
	wantFiles("once the journal says what is gone", live, moved)
	checkpoint(live).Commit()
	wantFiles("after the next manifest", live)
}

func TestWithNoRoomForTheJournalOnlyFilesThatHoldNoMoveAreAbandoned(t *testing.T) {
	s, err := Open(vfs.NewMem(), 1)
	if err != nil {
		t.Fatal(err)
	}
	acked, moved := s.Extent(1, 0, 10), s.Extent(2, 0, 10)
	moved.Entangle()
	acked.Release()
	moved.Release()
	for _, settled := range []error{vfs.ErrNoSpace, nil} {
		if err := s.Abandon(func() error { return settled }); err != nil || acked.File.listed || moved.File.listed != (settled != nil) {
			t.Fatalf("after %v: got %v, and kept %v and %v", settled, err, acked.File.listed, moved.File.listed)
		}
	}
}

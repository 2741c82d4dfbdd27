package spool_test

import (
	"errors"
	"io"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/spool"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func TestAFileHoldsTheAppendsThatSucceeded(t *testing.T) {
	disk, room := vfs.NewMem(), true
	f := spool.Open(disk, func() bool { return room }).File()
	first := f.Append([]byte("a"), []byte("b"))

	room = false
	if err := f.Append([]byte("refused")); !errors.Is(err, spool.ErrNoRoom) {
		t.Errorf("without room: %v", err)
	}
	room = true
	writes, broken := 0, errors.New("broken")
	disk.SetHook(func(op vfs.Op, _ string) error {
		if op == vfs.OpWrite {
			if writes++; writes == 2 {
				return broken
			}
		}
		return nil
	})
	if err := f.Append([]byte("half"), []byte("written")); !errors.Is(err, broken) {
		t.Errorf("with a failed write: %v", err)
	}

	last := f.Append([]byte("c"))
	if got, err := io.ReadAll(f); string(got) != "abc" || errors.Join(first, last, err) != nil {
		t.Errorf("read %q, %v", got, errors.Join(first, last, err))
	}
}

func TestNothingOutlivesItsOwnerOrTheProcess(t *testing.T) {
	disk := vfs.NewMem()
	open := func() *spool.Spool { return spool.Open(disk, func() bool { return true }) }
	wantFiles := func(want int) {
		t.Helper()
		if names, err := disk.List(spool.Dir); err != nil || len(names) != want {
			t.Errorf("the files are %v, %v; want %d", names, err, want)
		}
	}
	s := open()
	removed, left := s.File(), s.File()
	if err := errors.Join(removed.Append([]byte("a")), left.Append([]byte("b"))); err != nil {
		t.Fatal(err)
	}
	removed.Remove()
	wantFiles(1)
	open()
	wantFiles(0)
}

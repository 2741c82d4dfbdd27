package journal

import (
	"errors"
	"slices"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// noSpace returns this system's error for a full disk.
func noSpace(t *testing.T) error {
	fs := vfs.NewMem()
	fs.SetCapacity(0)
	err := vfs.WriteAtomic(fs, "file", []byte{1})
	if !vfs.IsNoSpace(err) {
		t.Fatalf("got %v", err)
	}
	return err
}

func diskUse(t *testing.T, fs vfs.FS) int64 {
	free, total, err := fs.Space()
	must(t, err)
	return int64(total - free)
}

func TestReleasedFilesAreRecycledAndTrimmedAway(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, smallFiles)
		var created atomic.Int32
		fs.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpCreate {
				created.Add(1)
			}
			return nil
		})
		for round := range 10 {
			if round == 4 {
				created.Store(0)
			}
			appendSynced(t, j, slices.Repeat([]int{50000}, 8)...)
			synctest.Wait()
			j.Release(j.End())
		}
		if created.Load() > 1 {
			t.Fatalf("a steady load created %d files", created.Load())
		}

		appendSynced(t, j, 4<<20)
		synctest.Wait()
		from := j.End()
		if j.Release(from); diskUse(t, fs) > (maxFreeFiles+reserveFiles+2)*smallFiles.FileSize {
			t.Fatalf("%d bytes in use after Release", diskUse(t, fs))
		}
		j.Trim()
		synctest.Wait()
		if diskUse(t, fs) > smallFiles.FileSize*3/2 {
			t.Fatalf("%d bytes in use after Trim", diskUse(t, fs))
		}
		entries := appendSynced(t, j, 100, 200<<10)
		expectReplay(t, fs.Crash(seeded(0)), from, entries)
	})
}

func TestAnIdleJournalKeepsOneFileAndItsReserveWhereverItEnds(t *testing.T) {
	for groups := 1; groups <= 40; groups++ { // A block each, to past the end of the third file.
		synctest.Test(t, func(t *testing.T) {
			fs := vfs.NewMem()
			j, _ := open(t, fs, 0, smallFiles)
			appendSynced(t, j, slices.Repeat([]int{10}, groups)...)
			j.Idle()
			synctest.Wait()
			j.Release(j.End())
			j.Trim()
			synctest.Wait()
			if files := fileNames(t, fs); len(files) != 1+reserveFiles {
				t.Fatalf("after %d groups it keeps %v", groups, files)
			}
			expectReplay(t, fs.Crash(seeded(0)), j.End(), nil)
		})
	}
}

func TestAFullDiskStarvesTheJournalUntilThereIsRoom(t *testing.T) {
	for name, relieve := range map[string]func(*vfs.Mem, *Journal){
		"space":   func(fs *vfs.Mem, _ *Journal) { fs.SetCapacity(1 << 30) },
		"release": func(_ *vfs.Mem, j *Journal) { j.Release(j.Durable()) },
	} {
		t.Run(name, func(t *testing.T) {
			synctest.Test(t, func(t *testing.T) {
				fs := vfs.NewMem()
				fs.SetCapacity(512 << 10)
				j, _ := open(t, fs, 0, smallFiles)
				for !j.Starved() {
					appendSynced(t, j, 5000)
					synctest.Wait()
				}
				if !j.Congested() {
					t.Fatal("starved, but not congested")
				}

				// The reserve takes acks, and then they wait.
				acks, woken := 0, make(notices, 1)
				for ; j.Durable() == j.End(); acks++ {
					j.Append([]byte("ack"))
					time.Sleep(starvedDelay + time.Second)
				}
				if want := int(smallFiles.FileSize / blockSize); acks < want {
					t.Fatalf("the reserve took %d acks, want %d", acks, want)
				}
				from := j.Durable()
				j.Notify(from, woken)
				<-woken
				must(t, j.Err())

				relieve(fs, j)
				must(t, j.Wait(j.End()))
				if synctest.Wait(); j.Starved() {
					t.Fatal("still starved")
				}
				expectReplay(t, fs.Crash(seeded(0)), from, []entry{{[]byte("ack"), j.End()}})
			})
		})
	}
}

func TestSlowAcksOnAFullDiskLeaveTheReserveForTheSyncThatFreesSpace(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		fs.SetCapacity(512 << 10)
		j, _ := open(t, fs, 0, smallFiles)
		for !j.Starved() {
			appendSynced(t, j, 5000)
			synctest.Wait()
		}
		for range 200 {
			j.Append([]byte("ack"))
			time.Sleep(time.Second)
		}
		j.Notify(j.End(), make(notices, 1))
		if synctest.Wait(); j.Durable() != j.End() {
			t.Fatal("the reserve is spent")
		}
	})
}

func TestAJournalOpensOnAFullDiskAndSaysWhatCloseCouldNotWrite(t *testing.T) {
	fs, entries, _ := closedJournal(t)
	fs.SetCapacity(0)
	j, replayed := open(t, fs, 0, smallFiles)
	must(t, history{entries: entries, durable: j.End()}.check(replayed))
	entries = append(entries, appendSynced(t, j, 10)...)

	j.Append(make([]byte, 1<<20))
	if err := j.Close(); !vfs.IsNoSpace(err) {
		t.Fatalf("Close returned %v", err)
	}
	expectReplay(t, fs, 0, entries)
}

func TestAShortageAtAnyStepOfPreparingAFilePasses(t *testing.T) {
	for op, cause := range map[vfs.Op]error{
		vfs.OpCreate: syscall.EMFILE, vfs.OpOpen: syscall.EMFILE,
		vfs.OpAllocate: noSpace(t), vfs.OpRename: noSpace(t), vfs.OpSyncDir: noSpace(t),
	} {
		synctest.Test(t, func(t *testing.T) {
			fs := vfs.NewMem()
			j, _ := open(t, fs, 0, smallFiles)
			var calls atomic.Int32
			fs.SetHook(func(current vfs.Op, _ string) error {
				if current == op && calls.Add(1)%4 != 0 {
					return cause
				}
				return nil
			})
			entries := appendSynced(t, j, 100<<10, 100<<10, 10)
			must(t, errors.Join(j.Err(), j.Close()))
			expectReplay(t, fs.Crash(seeded(0)), 0, entries)
		})
	}
}

func TestOnlyARunOfSmallGroupsWritesZeros(t *testing.T) {
	for size, wantZeroWrites := range map[int]int32{100: 1, smallGroupSize + 1: 0} {
		const groups = 4 * smallGroupRun
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, Options{})
		var writes atomic.Int32
		fs.SetHook(func(op vfs.Op, _ string) error {
			if op == vfs.OpWrite {
				writes.Add(1)
			}
			return nil
		})
		entries := appendSynced(t, j, slices.Repeat([]int{size}, groups)...)
		if got := writes.Load() - groups; got != wantZeroWrites {
			t.Errorf("records of %d bytes: %d writes of zeros, want %d", size, got, wantZeroWrites)
		}
		expectReplay(t, fs.Crash(seeded(0)), 0, entries)
	}
}

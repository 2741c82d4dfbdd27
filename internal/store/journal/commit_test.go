package journal

import (
	"errors"
	"fmt"
	"sync/atomic"
	"syscall"
	"testing"
	"testing/synctest"
	"time"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// notices is a Waiter that passes on what it is told.
type notices chan bool

func (n notices) Synced(alone bool) { n <- alone }

// onSync calls f before each sync of records.
func onSync(fs *vfs.Mem, f func()) {
	fs.SetHook(func(op vfs.Op, name string) error {
		if op == vfs.OpSync && name != newFileName {
			f()
		}
		return nil
	})
}

func TestUnwantedRecordsWaitForCompany(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, Options{})
		var syncs atomic.Int32
		onSync(fs, func() { syncs.Add(1) })
		expect := func(after time.Duration, want int32, durable bool) {
			t.Helper()
			time.Sleep(after)
			synctest.Wait()
			if syncs.Load() != want || (j.Durable() == j.End()) != durable {
				t.Fatalf("%d syncs, want %d; durable up to %d of %d", syncs.Load(), want, j.Durable(), j.End())
			}
		}

		j.Append([]byte("rides along"))
		expect(lazyDelay/2, 0, false)
		start := time.Now()
		appendSynced(t, j, 10)
		if time.Since(start) > 0 {
			t.Fatal("a wanted sync waited for a timer")
		}
		expect(0, 1, true)

		j.Append([]byte("goes alone, and no sooner for the first one's timer"))
		expect(lazyDelay-1, 1, false)
		expect(1, 2, true)

		j.Append(make([]byte, lazyBytes))
		expect(0, 3, true)
		expect(time.Hour, 3, true)
	})
}

func TestArrivalsDuringASyncShareTheNext(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, Options{})
		proceed, woken := make(chan struct{}), make(notices, 3)
		onSync(fs, func() { <-proceed })
		for range 3 {
			j.Notify(j.Append([]byte("record")), woken)
			synctest.Wait()
		}
		if len(woken) > 0 || j.Durable() > 0 {
			t.Fatal("durable before the sync")
		}
		proceed <- struct{}{}
		proceed <- struct{}{}
		if got := fmt.Sprint(<-woken, <-woken, <-woken); got != "true false false" {
			t.Fatalf("alone: %s", got)
		}

		// What is durable needs no sync, which would block here.
		j.Notify(j.Durable(), woken)
		<-woken

		if j.Append(make([]byte, congestionBytes)); !j.Congested() {
			t.Fatal("not congested behind a stalled disk")
		}
		close(proceed)
		if must(t, j.Wait(j.End())); j.Congested() {
			t.Fatal("congested with nothing to write")
		}
	})
}

func TestAppendAndNotifyDoNotAllocate(t *testing.T) {
	j, _ := open(t, realDisk(t), 0, Options{})
	must(t, j.Wait(j.Append([]byte("takes the first file"))))
	must(t, j.supply.fill()) // Preparing files allocates, and would be counted.
	record, woken := make([]byte, 1024), make(notices, 1)
	if n := testing.AllocsPerRun(50, func() { j.Notify(j.Append(record), woken); <-woken }); n > 0 {
		t.Fatalf("%v allocations for each record", n)
	}
}

func TestAFailedWriteOrSyncIsFinal(t *testing.T) {
	for _, op := range []vfs.Op{vfs.OpWrite, vfs.OpSync, vfs.OpSyncDir, vfs.OpRename} {
		for n := range int32(8) {
			cause := error(syscall.EIO)
			if n%2 == 1 && (op == vfs.OpWrite || op == vfs.OpSync) {
				cause = noSpace(t) // Space that was allocated and then is not there is a failure too.
			}
			fs := vfs.NewMem()
			var failures, calls atomic.Int32
			options := smallFiles
			options.OnFailure = func(error) { failures.Add(1) }
			j, _ := open(t, fs, 0, options)
			fs.SetHook(func(current vfs.Op, name string) error {
				if current == op && name != newFileName && calls.Add(1) == n+1 {
					return cause // Only once: a retry would succeed.
				}
				return nil
			})

			var h history
			for err := error(nil); err == nil; err = j.Wait(j.End()) {
				data := randomBytes(seeded(len(h.entries)), 6000)
				h.entries = append(h.entries, entry{data, j.Append(data)})
			}
			h.durable = j.Durable()
			late := j.Wait(j.Append(make([]byte, 100<<10)))
			for _, err := range []error{late, j.Close(), j.Err()} {
				if !errors.Is(err, cause) {
					t.Fatalf("%v %d: got %v", op, n, err)
				}
			}
			if failures.Load() != 1 || j.Durable() != h.durable || len(j.pending.full) > 0 {
				t.Fatalf("%v %d: %d reports, durable %d then %d, %d batches kept",
					op, n, failures.Load(), h.durable, j.Durable(), len(j.pending.full))
			}
			_, replayed := open(t, fs.Crash(seeded(int(n))), 0, smallFiles)
			must(t, h.check(replayed))
		}
	}
}

func TestAClosedJournalAnswersItsWaiters(t *testing.T) {
	j, _ := open(t, vfs.NewMem(), 0, Options{OnFailure: func(err error) { t.Error(err) }})
	before := j.Append([]byte("before"))
	must(t, j.Close())
	must(t, j.Wait(before))
	if err := j.Wait(j.Append([]byte("after"))); !errors.Is(err, ErrClosed) {
		t.Fatalf("got %v", err)
	}
}

package crash_test

import (
	"errors"
	"flag"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/check"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var failEvery = flag.Int64("fail-every", 61, "fail every nth file operation of the workload, each in a run of its own")

// One operation of a running broker fails, with an I/O error or for lack of space.
// The broker goes on or stops, and either way breaks no promise.
func TestAFailedFileOperationBreaksNoPromise(t *testing.T) {
	t.Parallel()
	full := vfs.NewMem()
	full.SetCapacity(0)
	causes := []error{vfs.ErrBadSector, vfs.WriteAtomic(full, "probe", []byte{0})}
	step, outcomes := *failEvery, map[string]int{}
	if testing.Short() {
		step *= 3
	}
	for n, reached := int64(1), true; reached; n += step {
		reached = false
		for _, cause := range causes {
			t.Run(fmt.Sprint(n, " full=", vfs.IsNoSpace(cause)), func(t *testing.T) {
				if outcome := failOnce(t, n, cause); outcome != "" {
					outcomes[outcome]++
					reached = true
				}
			})
		}
	}
	t.Log(outcomes)
}

// failOnce says what failed and what became of the broker, or nothing if the
// workload has fewer than n operations.
func failOnce(t *testing.T, n int64, cause error) (outcome string) {
	rng, disk := rand.New(rand.NewPCG(1, 0)), vfs.NewMem()
	p := &powerTest{t: t, rng: rng, reached: map[string]int{}, sizes: broker.Sizes{JournalFile: 64 * kib, Segment: 8 * kib, Block: 2 * kib, Checkpoint: 32 * kib}}
	p.client = newClient("", rng, &p.clock)
	var log bt.Log
	node := bt.OpenNode(t, broker.Options{FS: disk, MemoryBudget: 96 * kib, Sizes: p.sizes, Logger: slog.New(slog.NewTextHandler(&log, nil))})
	var calls atomic.Int64
	var failed atomic.Pointer[string]
	disk.SetHook(func(op vfs.Op, name string) error {
		if (op.Mutates() || op == vfs.OpRead) && calls.Add(1) == n {
			failed.Store(new(fmt.Sprintf("%s %.7s", op, name)))
			return cause
		}
		return nil
	})

	// A node that has failed is closed, as serve does.
	core, httpAddr, worked := node.Core, node.ServeAPI(t), make(chan struct{})
	var closer sync.WaitGroup
	var stopped error
	closer.Go(func() {
		select {
		case <-core.Failed():
		case <-worked:
		}
		stopped = node.Close()
	})
	steps := 25
	err := p.client.work(node.Broker, httpAddr, func() bool { steps--; return steps > 0 })
	close(worked)
	closer.Wait()
	disk.SetHook(nil)
	if failed.Load() == nil {
		bt.Must(t, errors.Join(err, stopped))
		return ""
	}
	if outcome = *failed.Load(); stopped != nil && !errors.Is(stopped, cause) || err != nil && stopped == nil && outcome != "read segment" {
		t.Fatalf("after a failed %s, the client got %v and the broker stopped with %v. The log:\n%s", outcome, err, stopped, log.String())
	}
	now, left := p.clock.Load(), disk.Crash(rng)
	if r, err := check.Run(t.Context(), check.Options{FS: left}); err != nil || r.Status != check.Sound {
		t.Fatalf("after a failed %s, a check gives %+v, %v", outcome, r, err)
	}
	p.check(outage{cut{now, now}, "a failed " + outcome, left})
	return fmt.Sprint(outcome, ": stopped=", stopped != nil)
}

package crash_test

import (
	"bytes"
	"fmt"
	"log/slog"
	"math/rand/v2"
	"path"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/leveret-mq/leveret/internal/broker"
	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const kib = 1 << 10

// A broker lives three times. In each life the power is cut before every file
// operation that could matter, from its recovery to its stop, and each disk that
// leaves is recovered and checked. One of them is where the next life starts, so
// crashes come on top of crashes, during recovery too.
func TestPowerCutAtEveryFileOperationBreaksNoPromise(t *testing.T) {
	bt.Seeds(t, 3, 1, func(t *testing.T, rng *rand.Rand) {
		p := &powerTest{t: t, rng: rng, reached: map[string]int{}, sizes: broker.Sizes{
			JournalFile: bt.Pick[int64](rng, 64*kib, 128*kib),
			Segment:     bt.Pick[int64](rng, 8*kib, 32*kib),
			Block:       bt.Pick[int64](rng, 512, 2*kib, 8*kib),
			Checkpoint:  bt.Pick[int64](rng, 12*kib, 32*kib),
		}}
		p.client = newClient("", rng, &p.clock)
		disk, steps := vfs.NewMem(), []int{120, 40, 40}
		if testing.Short() {
			steps = []int{40, 20}
		}
		for life, count := range steps {
			outages := p.live(disk, count, life == 0 && !testing.Short())
			for _, o := range outages {
				p.check(o)
			}
			// The last ones come after a clean stop, which is worth a life too.
			next := outages[len(outages)-1-rng.IntN(bt.Pick(rng, 1, len(outages)/4, len(outages)/4))]
			p.client.endAt(next.cut)
			if disk = next.disk; life > 0 {
				p.client.witness("the stop may have been clean", (*oracle).forgetMovedDeliveries)
			}
		}
		t.Log(p.reached)
		if !testing.Short() {
			p.wantReached(paging, checkpoint, compaction, recycling, cutInRecovery, "rejected", "expired", "maxlen", "delivery_limit",
				lost, strays, mended, recovered)
		}
	})
}

// What a run must have come across, besides each reason for a dead letter.
const (
	paging        = "read back"
	checkpoint    = "checkpoint"
	compaction    = "compaction"
	recycling     = "recycled journal file"
	cutInRecovery = "cut in recovery"
)

type powerTest struct {
	t      *testing.T
	rng    *rand.Rand
	sizes  broker.Sizes
	clock  atomic.Int64
	client *client

	mu      sync.Mutex
	reached map[string]int
}

// outage is what one power cut left.
type outage struct {
	cut
	before string // the operation
	disk   *vfs.Mem
}

func (p *powerTest) open(disk *vfs.Mem, log *bt.Log) *bt.Node {
	return bt.OpenNode(p.t, broker.Options{FS: disk, MemoryBudget: 96 * kib, Sizes: p.sizes, Logger: slog.New(slog.NewTextHandler(log, nil))})
}

// live runs a broker on the disk for some steps, or with thorough until it has
// also compacted a segment, and returns what each power cut would have left.
func (p *powerTest) live(disk *vfs.Mem, steps int, thorough bool) (outages []outage) {
	var recovering atomic.Bool
	recovering.Store(p.client.published > 0)
	rng, newFiles := rand.New(rand.NewPCG(p.rng.Uint64(), 0)), 0
	hook := func(op vfs.Op, name string) error {
		if op == vfs.OpSync {
			time.Sleep(200 * time.Microsecond) // A real disk gives a hasty answer the time to arrive.
		}
		p.mu.Lock()
		defer p.mu.Unlock()
		if op.Mutates() {
			o := outage{cut: cut{told: p.clock.Load()}, before: fmt.Sprint(op, " ", name), disk: disk.Crash(rng)}
			o.sent = p.clock.Load()
			outages = append(outages, o)
		}
		switch dir := path.Dir(name); {
		case op.Mutates() && recovering.Load():
			p.reached[cutInRecovery]++
		case op == vfs.OpRead && dir == segment.Dir:
			p.reached[paging]++
		case op == vfs.OpRename && name == manifest.Name:
			p.reached[checkpoint]++
		case op == vfs.OpRemove && dir == segment.Dir && holdsFirstMessage(outages[len(outages)-1].disk, name):
			p.reached[compaction]++
		case op == vfs.OpCreate && dir == "journal":
			newFiles++
		case op == vfs.OpRename && dir == "journal" && newFiles == 0:
			p.reached[recycling]++
		case op == vfs.OpRename && dir == "journal":
			newFiles--
		}
		return nil
	}

	var log bt.Log
	disk.SetHook(hook)
	node := p.open(disk, &log)
	recovering.Store(false)
	bt.Must(p.t, p.client.work(node.Broker, node.ServeAPI(p.t), func() bool {
		steps--
		return steps > 0 || thorough && steps > -1000 && p.count(compaction) == 0
	}))
	bt.Must(p.t, node.Close())
	disk.SetHook(nil)
	wantNoComplaint(p.t, log.String())
	now := p.clock.Load()
	return append(outages, outage{cut{now, now}, "nothing", disk.Crash(rng)})
}

// holdsFirstMessage reports whether a segment has the one message that is never
// settled. Such a file can go only by being compacted.
func holdsFirstMessage(disk *vfs.Mem, name string) bool {
	data, err := vfs.ReadFile(disk, name)
	return err == nil && bytes.Contains(data, []byte(keeper))
}

func (p *powerTest) count(what string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.reached[what]
}

func (p *powerTest) wantReached(all ...string) {
	for _, what := range all {
		if p.count(what) == 0 {
			p.t.Errorf("the run never came to this: %s", what)
		}
	}
}

// check recovers a copy of what the outage left.
func (p *powerTest) check(o outage) {
	failed := true
	var log bt.Log
	defer func() {
		if failed {
			p.t.Logf("that was after a power cut before %q, with sizes %+v. The log:\n%s", o.before, p.sizes, log.String())
		}
	}()
	node := p.open(o.disk.Crash(p.rng), &log) // All of it is synced, so this loses nothing.
	found := inspect(p.t, node.Broker, node.ServeAPI(p.t), "")
	bt.Must(p.t, p.client.check(o.cut, found))
	bt.Must(p.t, node.Close())
	wantNoComplaint(p.t, log.String())
	p.reached["power cut"]++
	for _, s := range found.messages {
		if s.death != "" {
			p.reached[s.death]++
		}
		if s.queue == lost || s.queue == strays || s.queue == mended || s.queue == recovered {
			p.reached[s.queue]++
		}
	}
	failed = false
}

package journal

import (
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// history is what a journal has been given, and what it has promised.
type history struct {
	from    Position
	entries []entry // after from
	durable Position
}

// check fails unless replayed is a start of the entries that has all durable ones.
func (h history) check(replayed []entry) error {
	if len(replayed) > len(h.entries) || !slices.EqualFunc(replayed, h.entries[:len(replayed)], entry.equal) {
		return fmt.Errorf("the %d records replayed are not the first of the %d appended", len(replayed), len(h.entries))
	}
	if rest := h.entries[len(replayed):]; len(rest) > 0 && rest[0].end <= h.durable {
		return fmt.Errorf("lost the record at %d, though %d was durable", rest[0].end, h.durable)
	}
	return nil
}

// aftermath is a disk, and the history that led to it.
type aftermath struct {
	disk *vfs.Mem
	history
}

var errKilled = errors.New("killed")

// life is one run of a journal, in which the power is cut, on a copy of the disk,
// before every operation.
type life struct {
	mu sync.Mutex
	aftermath
	journal  *Journal
	tearing  *rand.Rand
	cuts     []aftermath
	killAt   vfs.Op
	survives int // operations of kind killAt, after which all fail
}

func (l *life) beforeOperation(op vfs.Op, _ string) error {
	l.mu.Lock()
	defer l.mu.Unlock()
	if op == l.killAt {
		l.survives--
	}
	if l.survives < 0 {
		return errKilled
	}
	if op.Mutates() {
		l.noteDurable()
		l.cuts = append(l.cuts, aftermath{l.disk.Crash(l.tearing), l.history})
	}
	return nil
}

func (l *life) noteDurable() {
	if l.journal != nil {
		l.durable = l.journal.Durable()
	}
}

func (l *life) run(t *testing.T, rng *rand.Rand) {
	l.disk.SetHook(l.beforeOperation)
	j, replayed, err := tryOpen(l.disk, l.from, smallFiles)
	if errors.Is(err, errKilled) {
		return
	}
	must(t, err)
	l.mu.Lock()
	err = l.check(replayed)
	l.entries, l.journal = replayed, j
	l.mu.Unlock()
	must(t, err)

	for range 40 {
		l.step(rng)
	}
	if err := j.Close(); !errors.Is(err, errKilled) {
		must(t, err)
	}
	l.noteDurable()
}

func (l *life) step(rng *rand.Rand) {
	j := l.journal
	switch action := rng.IntN(20); {
	case action < 11:
		data := randomBytes(rng, 1+rng.IntN([]int{50, 5000, 5000, 50000}[rng.IntN(4)]))
		l.mu.Lock()
		l.entries = append(l.entries, entry{data, j.Append(data)})
		l.mu.Unlock()
	case action < 17:
		_ = j.Wait(j.End()) // Close reports a failure too.
	case action < 19:
		l.mu.Lock()
		for n := rng.IntN(12); n > 0 && len(l.entries) > 0 && l.entries[0].end <= j.Durable(); n-- {
			l.from, l.entries = l.entries[0].end, l.entries[1:]
		}
		l.mu.Unlock()
		j.Release(l.from)
	default:
		j.Trim()
	}
}

// Each life starts from what the last one left: a power cut at some operation,
// or a killed process, whose unsynced writes are still there to be lost.
func TestPowerCutsLoseNothingDurableAndReviveNothing(t *testing.T) {
	for seed := range 12 {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			rng := seeded(seed)
			start := aftermath{disk: vfs.NewMem()}
			for range 8 {
				l := &life{
					aftermath: start, tearing: seeded(rng.Int()),
					killAt: []vfs.Op{vfs.OpSync, vfs.OpSyncDir, vfs.OpWrite}[rng.IntN(3)], survives: rng.IntN(50),
				}
				l.run(t, rng)
				for _, cut := range l.cuts {
					j, replayed, err := tryOpen(cut.disk.Crash(l.tearing), cut.from, smallFiles)
					must(t, err)
					must(t, errors.Join(j.Close(), cut.check(replayed)))
				}
				start = l.aftermath
				if pick := rng.Uint(); l.survives >= 0 {
					start = l.cuts[pick%uint(len(l.cuts))]
				}
			}
		})
	}
}

// failFrom fails every operation from the nth of kind op on.
func failFrom(fs *vfs.Mem, op vfs.Op, n int, err error) {
	var mu sync.Mutex
	fs.SetHook(func(current vfs.Op, name string) error {
		mu.Lock()
		defer mu.Unlock()
		if current == op && name != newFileName {
			n--
		}
		if n <= 0 {
			return err
		}
		return nil
	})
}

// Syncs are the moments at which a kill leaves the most unsynced.
func TestOpenSyncsWhatAKilledProcessLeft(t *testing.T) {
	for n := 1; n <= 8; n++ {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, smallFiles)
		failFrom(fs, vfs.OpSync, n, errKilled)
		for j.Err() == nil {
			_ = j.Wait(j.Append(make([]byte, 9000))) // The loop ends with the failure.
		}
		if err := j.Close(); !errors.Is(err, errKilled) {
			t.Fatalf("Close returned %v", err)
		}
		fs.SetHook(nil)

		j, entries := open(t, fs, 0, smallFiles)
		for range 2 {
			for seed := range 8 {
				expectReplay(t, fs.Crash(seeded(seed)), 0, entries)
			}
			entries = append(entries, appendSynced(t, j, 10)...)
		}
	}
}

func TestATornGroupNeverComesBack(t *testing.T) {

	fs := vfs.NewMem()
	options := Options{FileSize: 8 << 20}
	j, _ := open(t, fs, 0, options)
	kept := appendSynced(t, j, 10)
	must(t, j.Close())
	name := fileNames(t, fs)[0]
	id, _ := parseName(name)
	f := &file{fileID: id}
	must(t, f.open(fs))
	// One group of two batches follows the record and the mark of Close.
	torn := tail{file: f, offset: 2 * blockSize, position: blockSize}
	for range 2 {
		data := vfs.AlignedBuffer(blockSize)[:headerSize+lengthSize+1]
		data[headerSize] = 1
		must(t, torn.write(data, header{synced: 2 * blockSize}))
	}
	flipByte(t, fs, name, 2*blockSize) // The first is lost, the second whole.

	// A new batch takes the place of the first, and so leads up to the second.
	j, _ = open(t, fs, 0, options)
	kept = append(kept, appendSynced(t, j, 1)...)
	expectReplay(t, fs.Crash(seeded(0)), 0, kept)
}

package journal

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// entry is a record and the position just past it.
type entry struct {
	data []byte
	end  Position
}

func (e entry) equal(other entry) bool { return e.end == other.end && bytes.Equal(e.data, other.data) }

var smallFiles = Options{FileSize: 64 << 10}

func must(t testing.TB, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

func seeded(seed int) *rand.Rand { return rand.New(rand.NewPCG(uint64(seed), 0)) }

func randomBytes(rng *rand.Rand, size int) []byte {
	data := make([]byte, size+8)
	for i := 0; i < size; i += 8 {
		binary.LittleEndian.PutUint64(data[i:], rng.Uint64())
	}
	return data[:size]
}

func tryOpen(fs vfs.FS, from Position, o Options) (j *Journal, replayed []entry, err error) {
	j, err = Open(fs, from, o, func(record []byte, end Position) error {
		replayed = append(replayed, entry{bytes.Clone(record), end})
		return nil
	})
	return j, replayed, err
}

func open(t testing.TB, fs vfs.FS, from Position, o Options) (*Journal, []entry) {
	t.Helper()
	j, replayed, err := tryOpen(fs, from, o)
	must(t, err)
	t.Cleanup(func() { _ = j.Close() })
	return j, replayed
}

// expectReplay opens the journal, and closes it again.
func expectReplay(t testing.TB, fs vfs.FS, from Position, want []entry) {
	t.Helper()
	j, got := open(t, fs, from, smallFiles)
	if !slices.EqualFunc(got, want, entry.equal) {
		t.Fatalf("from %d: replayed %d records, which are not the %d expected", from, len(got), len(want))
	}
	must(t, j.Close())
}

// appendSynced appends a record of each size, and waits for each.
func appendSynced(t testing.TB, j *Journal, sizes ...int) (entries []entry) {
	t.Helper()
	rng := seeded(int(j.End()))
	for _, size := range sizes {
		data := randomBytes(rng, size)
		entries = append(entries, entry{data, j.Append(data)})
		must(t, j.Wait(j.End()))
	}
	return entries
}

func fileNames(t testing.TB, fs vfs.FS) (names []string) {
	t.Helper()
	bases, err := fs.List(Dir)
	must(t, err)
	for _, base := range bases {
		if strings.HasSuffix(base, ".log") {
			names = append(names, Dir+"/"+base)
		}
	}
	return names
}

func realDisk(t testing.TB) vfs.FS {
	t.Helper()
	fs, err := vfs.OS(t.TempDir())
	must(t, err)
	return fs
}

func TestReplayStartsAtAnyRecord(t *testing.T) {
	fs := vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	rng := seeded(1)
	var entries []entry
	// Records that end at, and just around, the end of a block and of a buffer.
	for _, edge := range []int{blockSize, j.pending.bufferSize} {
		for slack := -2; slack <= lengthSize+1; slack++ {
			for _, size := range []int{edge - headerSize - lengthSize - slack, 1}[:1+rng.IntN(2)] {
				data := randomBytes(rng, size)
				entries = append(entries, entry{data, j.Append(data)})
			}
			must(t, j.Wait(j.End()))
		}
	}
	entries = append(entries, appendSynced(t, j, 200<<10, 1)...)
	must(t, j.Close())

	expectReplay(t, fs.Crash(rng), 0, entries)
	for i, e := range entries {
		expectReplay(t, fs.Crash(rng), e.end, entries[i+1:])
	}
}

func TestRecordsSurviveRestartsOnARealDisk(t *testing.T) {
	fs := realDisk(t)
	var entries []entry
	// The size of files may change between runs.
	for _, fileSize := range []int64{1, 0, 64 << 10, 0} {
		j, _ := open(t, fs, 0, Options{FileSize: fileSize})
		if len(entries) > 0 && (j.End() != entries[len(entries)-1].end || j.Durable() != j.End()) {
			t.Fatalf("reopened at %d, durable %d, after %d", j.End(), j.Durable(), entries[len(entries)-1].end)
		}
		size := 5 << 20
		if fileSize > 0 {
			size = 100 << 10
		}
		entries = append(entries, appendSynced(t, j, append(slices.Repeat([]int{100}, 20), size)...)...)
		entries = append(entries, entry{[]byte("unwanted"), j.Append([]byte("unwanted"))})
		must(t, j.Close())
	}
	expectReplay(t, fs, 0, entries)
}

func TestConcurrentRecordsStayWholeAndInOrder(t *testing.T) {
	fs := vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	written := make([][]entry, 8)
	var appenders sync.WaitGroup
	for i := range written {
		appenders.Go(func() {
			rng := seeded(i)
			for range 200 {
				data := randomBytes(rng, 1+rng.IntN(3000))
				cut := rng.IntN(len(data))
				r := j.Begin(len(data))
				r.Write(data[:cut])
				r.Write(data[cut:])
				end := r.End()
				written[i] = append(written[i], entry{data, end})
				if rng.IntN(4) == 0 && (j.Wait(end) != nil || j.Durable() < end) {
					t.Errorf("position %d is not durable after Wait", end)
				}
				if rng.IntN(50) == 0 {
					j.Trim()
				}
			}
		})
	}
	appenders.Wait()
	must(t, j.Close())
	entries := slices.Concat(written...)
	slices.SortFunc(entries, func(a, b entry) int { return int(a.end) - int(b.end) })
	expectReplay(t, fs, 0, entries)
}

func TestAnErrorFromReplayEndsOpen(t *testing.T) {
	fs := vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	entries := appendSynced(t, j, 10, 10)
	must(t, j.Close())

	refused, calls := errors.New("refused"), 0
	_, err := Open(fs, 0, smallFiles, func([]byte, Position) error { calls++; return refused })
	if !errors.Is(err, refused) || calls != 1 {
		t.Fatalf("got %v after %d calls", err, calls)
	}
	expectReplay(t, fs, 0, entries)
}

func TestARecordMustHaveItsDeclaredSize(t *testing.T) {
	for _, written := range []int{9, 11} {
		j, _ := open(t, vfs.NewMem(), 0, smallFiles)
		r := j.Begin(10)
		r.Write(make([]byte, written))
		func() {
			defer r.mu.Unlock()
			defer func() {
				if recover() == nil {
					t.Fatalf("%d bytes passed for 10", written)
				}
			}()
			r.End()
		}()
	}
}

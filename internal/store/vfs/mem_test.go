package vfs

import (
	"bytes"
	"errors"
	"io/fs"
	"maps"
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

// outcomes returns, sorted, what observe makes of many power cuts.
func outcomes(m *Mem, observe func(*Mem) string) []string {
	seen := map[string]bool{}
	for seed := range uint64(1000) {
		seen[observe(m.Crash(rand.New(rand.NewPCG(seed, 0))))] = true
	}
	return slices.Sorted(maps.Keys(seen))
}

func expectOutcomes(t *testing.T, m *Mem, observe func(*Mem) string, want ...string) {
	t.Helper()
	if got := outcomes(m, observe); !slices.Equal(got, want) {
		t.Fatalf("a crash can leave %q, want %q", got, want)
	}
}

func TestACrashTearsUnsyncedWritesAtSectors(t *testing.T) {
	m := NewMem()
	must(t, WriteAtomic(m, "file", bytes.Repeat([]byte("a"), 3*sectorSize)))
	f, err := m.Open("file")
	must(t, err)
	sectors := func(after *Mem) string {
		data, err := ReadFile(after, "file")
		must(t, err)
		var letters []byte
		for sector := range slices.Chunk(data, sectorSize) {
			if bytes.Count(sector, sector[:1]) != sectorSize {
				t.Fatal("a sector is torn within")
			}
			letters = append(letters, max(sector[0], '0'))
		}
		return string(letters)
	}
	write(t, f, bytes.Repeat([]byte("b"), 2*sectorSize), sectorSize)
	write(t, f, bytes.Repeat([]byte("c"), sectorSize), 2*sectorSize)
	expectOutcomes(t, m, sectors, "aaa", "aab", "aac", "aba", "abb", "abc")
	must(t, f.Sync())
	expectOutcomes(t, m, sectors, "abc")

	write(t, f, bytes.Repeat([]byte("d"), sectorSize), 3*sectorSize)
	expectOutcomes(t, m, sectors, "abc", "abc0", "abcd")
}

func TestACrashLosesUnsyncedNamesInAnyOrder(t *testing.T) {
	m := NewMem()
	must(t, errors.Join(m.MkdirAll("dir"), WriteAtomic(m, "dir/a", nil), WriteAtomic(m, "dir/x", nil)))
	names := func(after *Mem) string {
		names, err := after.List("dir")
		if errors.Is(err, fs.ErrNotExist) {
			return "none"
		}
		return strings.Join(names, "")
	}
	expectOutcomes(t, m, names, "ax", "none")
	must(t, errors.Join(m.SyncDir("."), m.Rename("dir/a", "dir/b"), m.Rename("dir/b", "dir/c"), m.Remove("dir/x")))
	expectOutcomes(t, m, names, "a", "ax", "b", "bx", "c", "cx")
	must(t, m.SyncDir("dir"))
	expectOutcomes(t, m, names, "c")
}

func TestACrashedCopyIsIndependentAndFollowsItsSeed(t *testing.T) {
	m := NewMem()
	must(t, WriteAtomic(m, "file", make([]byte, 20*pageSize)))
	_, err := m.Lock()
	must(t, err)
	f, err := m.Open("file")
	must(t, err)
	write(t, f, bytes.Repeat([]byte("x"), 20*pageSize), 0)
	for seed := range uint64(20) {
		first, second := m.Crash(rand.New(rand.NewPCG(seed, 0))), m.Crash(rand.New(rand.NewPCG(seed, 0)))
		want, err := ReadFile(first, "file")
		must(t, err)
		write(t, f, []byte{byte(seed)}, 1)
		expectContent(t, second, "file", string(want))
		_, err = second.Lock()
		must(t, err)
	}
}

func TestWriteAtomicLeavesTheOldOrTheNew(t *testing.T) {
	m := NewMem()
	must(t, WriteAtomic(m, "file", []byte("old")))
	content := func(after *Mem) string {
		data, err := ReadFile(after, "file")
		must(t, err)
		return string(data)
	}
	m.SetHook(func(op Op, _ string) error {
		if op == OpSyncDir {
			expectOutcomes(t, m, content, "new", "old")
		} else {
			expectOutcomes(t, m, content, "old")
		}
		return nil
	})
	must(t, WriteAtomic(m, "file", []byte("new")))
	expectOutcomes(t, m, content, "new")

	refused := errors.New("refused")
	for _, failing := range []Op{OpCreate, OpWrite, OpSync, OpRename} {
		m.SetHook(func(op Op, _ string) error { return map[Op]error{failing: refused}[op] })
		expectError(t, WriteAtomic(m, "file", []byte("newer")), refused)
		expectContent(t, m, "file", "new")
	}
}

func TestCapacityLimitsGrowthAlone(t *testing.T) {
	m := NewMem()
	m.SetCapacity(100)
	must(t, WriteAtomic(m, "file", make([]byte, 60)))
	if err := WriteAtomic(m, "other", make([]byte, 41)); !IsNoSpace(err) {
		t.Fatalf("got %v", err)
	}
	if free, total, _ := m.Space(); free != 40 || total != 100 {
		t.Fatalf("%d free of %d", free, total)
	}
	f, err := m.Open("file")
	must(t, err)
	must(t, f.Allocate(100))
	write(t, f, make([]byte, 100), 0)
	must(t, errors.Join(m.Remove("file"), WriteAtomic(m, "other", make([]byte, 100))))
}

func TestADirectFileRefusesWhatIsNotAligned(t *testing.T) {
	m := NewMem()
	must(t, WriteAtomic(m, "file", nil))
	f, err := m.OpenDirect("file")
	must(t, err)
	buffer := AlignedBuffer(2 * BlockSize)
	for offset, p := range map[int64][]byte{0: buffer[:1], 1: buffer, BlockSize: buffer[1:][:BlockSize]} {
		_, err := f.WriteAt(p, offset)
		expectError(t, err, errMisaligned)
	}
}

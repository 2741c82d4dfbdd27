package journal

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

func editFile(t testing.TB, fs vfs.FS, name string, edit func([]byte) []byte) {
	t.Helper()
	data, err := vfs.ReadFile(fs, name)
	must(t, err)
	must(t, vfs.WriteAtomic(fs, name, edit(data)))
}

func flipByte(t testing.TB, fs vfs.FS, name string, offset int64) {
	t.Helper()
	editFile(t, fs, name, func(data []byte) []byte { data[offset] ^= 0x40; return data })
}

func expectDamage(t *testing.T, fs vfs.FS, from Position, mention string) {
	t.Helper()
	for range 2 { // A refusal must leave the evidence in place.
		if _, _, err := tryOpen(fs, from, smallFiles); !errors.Is(err, ErrDamaged) || !strings.Contains(err.Error(), mention) {
			t.Fatalf("got %v, want damage that mentions %q", err, mention)
		}
	}
}

// closedJournal returns a journal of several files, and the names of those in use.
func closedJournal(t testing.TB) (fs *vfs.Mem, entries []entry, used []string) {
	fs = vfs.NewMem()
	j, _ := open(t, fs, 0, smallFiles)
	entries = appendSynced(t, j, 100, 5000, 100, 30000, 1, 9000, 9000, 100, 20000, 100)
	must(t, j.supply.fill()) // Close does not wait for the reserve.
	must(t, j.Close())
	for _, name := range fileNames(t, fs) {
		if len(batchesIn(t, fs, name)) > 0 {
			used = append(used, name)
		}
	}
	if len(used) < 3 {
		t.Fatalf("only %d files are in use", len(used))
	}
	return fs, entries, used
}

func batchesIn(t testing.TB, fs vfs.FS, name string) map[int64]header {
	data, err := vfs.ReadFile(fs, name)
	must(t, err)
	id, _ := parseName(name)
	batches := map[int64]header{}
	for offset := 0; offset < len(data); offset += blockSize {
		if h, ok := decodeHeader(data[offset:], id); ok {
			batches[int64(offset)] = h
		}
	}
	return batches
}

func TestAFlippedByteIsReportedWithItsPlace(t *testing.T) {
	whole, entries, used := closedJournal(t)
	last := entries[len(entries)-1].end
	for _, name := range used {
		for offset, h := range batchesIn(t, whole, name) {
			for _, within := range []int64{0, 5, 8, 12, 16, 24, 32, 40, headerSize - 1 + int64(h.length)} {
				fs := whole.Crash(seeded(0))
				flipByte(t, fs, name, offset+within)
				if h.length == 0 && h.position >= last {
					expectReplay(t, fs, 0, entries) // Only the mark of Close is lost.
				} else {
					expectDamage(t, fs, 0, fmt.Sprintf("%s at offset %d:", name, offset))
				}
			}
		}
	}
}

func TestAMissingOrShortFileIsReported(t *testing.T) {
	whole, entries, used := closedJournal(t)
	for _, from := range []Position{0, entries[0].end} {
		for _, name := range used {
			number, _, _ := strings.Cut(name, "-")
			fs := whole.Crash(seeded(0))
			must(t, fs.Remove(name))
			expectDamage(t, fs, from, number)

			for _, size := range []int{0, blockSize} {
				fs = whole.Crash(seeded(0))
				editFile(t, fs, name, func(data []byte) []byte { return data[:size] })
				expectDamage(t, fs, from, number)
			}
		}
	}
	expectDamage(t, vfs.NewMem(), entries[0].end, "missing")
	expectDamage(t, whole, entries[len(entries)-1].end+blockSize, used[len(used)-1])
}

func TestADeletedJournalDoesNotPassForANewOne(t *testing.T) {
	fs, _, _ := closedJournal(t)
	for _, name := range fileNames(t, fs) {
		must(t, fs.Remove(name))
	}
	expectDamage(t, fs, 0, "missing")
}

func TestDamageToWhatWasReleasedIsHarmless(t *testing.T) {
	fs, entries, used := closedJournal(t)
	flipByte(t, fs, used[0], headerSize+10)
	expectReplay(t, fs, entries[0].end, entries[1:])
	must(t, fs.Remove(used[0]))
	expectReplay(t, fs, entries[7].end, entries[8:])
}

// FuzzOpen overwrites part of a journal, and may give the batch there checksums
// that match, so as to reach the checks behind them.
func FuzzOpen(f *testing.F) {
	whole, entries, used := closedJournal(f)
	f.Add(uint8(0), uint8(0), uint16(8), []byte{0xff, 0xff, 0xff, 0xff}, true, uint8(0))
	f.Add(uint8(0), uint8(0), uint16(headerSize), []byte{0, 0, 0, 0}, true, uint8(0))
	f.Add(uint8(0), uint8(0), uint16(headerSize), []byte{0, 0, 0, 0x70}, true, uint8(0))
	f.Add(uint8(1), uint8(0), uint16(12), []byte{3}, true, uint8(2))
	f.Add(uint8(2), uint8(1), uint16(100), []byte("noise"), false, uint8(1))
	f.Fuzz(func(t *testing.T, file, block uint8, within uint16, noise []byte, resign bool, skip uint8) {
		fs, name := whole.Crash(seeded(0)), used[int(file)%len(used)]
		editFile(t, fs, name, func(data []byte) []byte {
			batch := data[int(block)*blockSize%len(data):]
			copy(batch[int(within)%len(batch):], noise)
			if h, _ := decodeHeader(batch, fileID{}); resign {
				h.payloadSum = checksum(batch[headerSize:min(int64(len(batch)), headerSize+int64(h.length))])
				h.encode(batch)
			}
			return data
		})
		var from Position
		want := entries
		for range int(skip) % len(entries) {
			from, want = want[0].end, want[1:]
		}

		j, got, err := tryOpen(fs, from, smallFiles)
		if errors.Is(err, ErrDamaged) {
			return
		}
		must(t, err)
		if !resign {
			must(t, history{entries: want}.check(got))
		}
		// Whatever was accepted is a journal that can be carried on.
		got = slices.Concat(got, appendSynced(t, j, 100))
		must(t, j.Close())
		expectReplay(t, fs, from, got)
	})
}

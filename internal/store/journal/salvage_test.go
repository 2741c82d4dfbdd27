package journal

import (
	"bytes"
	"slices"
	"testing"
	"testing/synctest"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

type salvaged struct {
	entries []entry
	holes   []Hole
}

func (s *salvaged) Record(record []byte, end Position) error {
	s.entries = append(s.entries, entry{bytes.Clone(record), end})
	return nil
}

func (s *salvaged) Hole(h Hole)            { s.holes = append(s.holes, h) }
func (*salvaged) Suspect([]byte, Position) {}

func TestSalvageLosesOnlyTheRecordsThatADamagedBatchHasPartOf(t *testing.T) {
	whole, entries, used := closedJournal(t)
	last := entries[len(entries)-1].end
	for skipped, from := range []Position{0, entries[0].end, entries[1].end} {
		for _, name := range used {
			for offset, h := range batchesIn(t, whole, name) {
				for _, within := range []int64{8, headerSize - 1 + int64(h.length)} {
					fs, got := whole.Crash(seeded(0)), new(salvaged)
					flipByte(t, fs, name, offset+within)
					_, err := Salvage(fs, from, got)
					must(t, err)
					var want []entry
					for i, e := range entries[skipped:] {
						// Each record begins a batch, since the one before it was waited for.
						begins := Position(wholeBlocks(int64(append([]entry{{end: from}}, entries[skipped:]...)[i].end)))
						if h.length == 0 || e.end <= h.position || begins >= h.next() {
							want = append(want, e)
						}
					}
					if !slices.EqualFunc(got.entries, want, entry.equal) {
						t.Fatalf("from %d, with %s damaged at %d: got %d records, want %d", from, name, offset+within, len(got.entries), len(want))
					}
					needed := h.position >= from && h.position < last
					if needed && (len(got.holes) != 1 || got.holes[0].File != name || got.holes[0].Offset != offset || got.holes[0].Bytes != int64(h.next()-h.position)) {
						t.Fatalf("from %d, with %s damaged at %d: the holes are %+v", from, name, offset+within, got.holes)
					}
				}
			}
		}
	}
}

func TestSalvageFindsARecordThatBeginsInTheMiddleOfABatch(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, smallFiles)
		var entries []entry
		for i := range 10 { // One group of several batches, of 8 KiB each.
			data := randomBytes(seeded(i), 5000)
			entries = append(entries, entry{data, j.Append(data)})
		}
		must(t, j.Close())
		flipByte(t, fs, fileNames(t, fs)[1], 100) // It has parts of the second to the fourth.
		got := new(salvaged)
		_, err := Salvage(fs, 0, got)
		must(t, err)
		if !slices.EqualFunc(got.entries, slices.Delete(entries, 1, 4), entry.equal) {
			t.Fatalf("got %d records, and the holes %+v", len(got.entries), got.holes)
		}
	})
}

func TestDamageToTheLastWriteOfAnIdleJournalIsNotTakenForACrash(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		fs := vfs.NewMem()
		j, _ := open(t, fs, 0, smallFiles)
		appendSynced(t, j, 100)
		j.Idle()
		synctest.Wait()
		left := fs.Crash(seeded(0))
		flipByte(t, left, fileNames(t, left)[0], headerSize+10)
		expectDamage(t, left, 0, "at offset 0:")
	})
}

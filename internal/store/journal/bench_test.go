package journal

import (
	"fmt"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// releaser releases the journal as a broker's checkpoints do.
type releaser struct{ last Position }

func (r *releaser) keepUp(j *Journal) {
	if durable := j.Durable(); durable-r.last >= 128<<20 {
		j.Release(durable)
		r.last = durable
	}
}

// BenchmarkStream appends to a new journal with about 5 MiB unconfirmed, each
// record a run of 1 KiB messages, and each message in four pieces.
func BenchmarkStream(b *testing.B) {
	for _, messages := range []int{1, 64, 256} {
		b.Run(fmt.Sprintf("record=%dKiB", messages), func(b *testing.B) {
			j, _ := open(b, realDisk(b), 0, Options{})
			message := randomBytes(seeded(0), 1024)
			window := make([]Position, 5120/messages)
			var checkpoints releaser
			b.SetBytes(int64(messages * len(message)))
			b.ReportAllocs()
			for i := 0; b.Loop(); i++ {
				slot := &window[i%len(window)]
				must(b, j.Wait(*slot))
				r := j.Begin(messages * len(message))
				for range messages {
					r.Write(message[:8])
					r.Write(message[8:24])
					r.Write(message[24:64])
					r.Write(message[64:])
				}
				*slot = r.End()
				j.Notify(*slot, nobody{})
				checkpoints.keepUp(j)
			}
		})
	}
}

type nobody struct{}

func (nobody) Synced(bool) {}

// BenchmarkOneByOne waits for each record, beside the limit: a bare loop over a
// file whose blocks have all been written before.
func BenchmarkOneByOne(b *testing.B) {
	b.Run("journal", func(b *testing.B) {
		j, _ := open(b, realDisk(b), 0, Options{})
		record, woken := randomBytes(seeded(0), 1024), make(notices, 1)
		var checkpoints releaser
		b.ReportAllocs()
		for b.Loop() {
			j.Notify(j.Append(record), woken)
			<-woken
			checkpoints.keepUp(j)
		}
	})
	b.Run("bare", func(b *testing.B) {
		fs := realDisk(b)
		must(b, vfs.WriteAtomic(fs, "bare", make([]byte, defaultFileSize)))
		f, err := fs.OpenDirect("bare")
		must(b, err)
		defer f.Close()
		block := vfs.AlignedBuffer(blockSize)
		for offset := int64(0); b.Loop(); offset += blockSize {
			_, err := f.WriteAt(block, offset%defaultFileSize)
			must(b, err)
			must(b, f.Sync())
		}
	})
}

func BenchmarkReplay(b *testing.B) {
	const total = 300 << 20
	for _, size := range []int{256, 128 << 10} {
		b.Run(fmt.Sprintf("record=%dB", size), func(b *testing.B) {
			fs := realDisk(b)
			j, _ := open(b, fs, 0, Options{})
			record := randomBytes(seeded(0), size)
			for range total / size {
				if end := j.Append(record); j.Congested() {
					must(b, j.Wait(end))
				}
			}
			must(b, j.Close())
			b.SetBytes(total)
			b.ReportAllocs()
			for b.Loop() {
				count := 0
				j, err := Open(fs, 0, Options{}, func([]byte, Position) error { count++; return nil })
				must(b, err)
				if must(b, j.Close()); count != total/size {
					b.Fatalf("replayed %d records", count)
				}
			}
		})
	}
}

// BenchmarkFirstRecord goes from an empty directory to one durable record.
func BenchmarkFirstRecord(b *testing.B) {
	for b.Loop() {
		j, _ := open(b, realDisk(b), 0, Options{})
		must(b, j.Wait(j.Append([]byte("first"))))
		must(b, j.Close())
	}
}

package backup_test

import (
	"bytes"
	"errors"
	"io"
	"math/rand/v2"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync/atomic"
	"testing"

	amqp "github.com/rabbitmq/amqp091-go"
	"golang.org/x/sync/errgroup"

	"github.com/leveret-mq/leveret/internal/backup"
	"github.com/leveret-mq/leveret/internal/broker"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/segment"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// fine sizes bring a checkpoint, a new segment and a recycled journal file every few messages.
var fine = broker.Sizes{JournalFile: 64 << 10, Segment: 32 << 10, Block: 4 << 10, Checkpoint: 128 << 10}

type writerFunc func([]byte) (int, error)

func (f writerFunc) Write(p []byte) (int, error) { return f(p) }

func numbered(n int) []byte { return brokertest.Body(n, 100+n%7*500) }

// load commits numbered messages, each to both queues in one transaction, until stop is set.
func load(ch *brokertest.Channel, committed *atomic.Int64, stop *atomic.Bool) error {
	for n := 0; !stop.Load(); n++ {
		for _, queue := range []string{"a", "b"} {
			if err := ch.Publish("", queue, false, false, amqp.Publishing{DeliveryMode: amqp.Persistent, Body: numbered(n)}); err != nil {
				return err
			}
		}
		if err := ch.TxCommit(); err != nil {
			return err
		}
		committed.Add(1)
	}
	return nil
}

func TestBackupUnderLoadIsOneMomentWithAllThatWasConfirmed(t *testing.T) {
	brokertest.Seeds(t, 4, 1, func(t *testing.T, rng *rand.Rand) {
		disk := vfs.NewMem()
		var checkpoints atomic.Int64
		disk.SetHook(func(op vfs.Op, name string) error {
			if op == vfs.OpRename && strings.HasPrefix(name, manifest.Name) {
				checkpoints.Add(1)
			}
			return nil
		})
		node := brokertest.OpenNode(t, broker.Options{FS: disk, Sizes: fine})
		ch := node.Channel(t)
		ch.DeclareQueue("a", brokertest.Durable, nil)
		ch.DeclareQueue("b", brokertest.Durable, nil)
		var committed atomic.Int64
		var stop atomic.Bool
		var publisher errgroup.Group
		publishing := node.Dial(t).TxChannel()
		publisher.Go(func() error { return load(publishing, &committed, &stop) })
		reach := func(what string, count *atomic.Int64, n int64) {
			brokertest.Eventually(t, what, func() bool { return count.Load() >= n }, true)
		}
		reach("commits", &committed, 150+rng.Int64N(200))
		taken := rng.IntN(50)
		for n := range taken {
			brokertest.Must(t, ch.Take("a", string(numbered(n))).Ack(false))
		}

		ch.Inspect("a") // the acks have arrived
		before := int(committed.Load())
		moment, err := node.Core.Moment()
		brokertest.Must(t, err)
		after := int(committed.Load()) + 1 // one may have been synced and not yet answered

		// While the archive's reader dawdles, the node forgets all that is in it.
		var archive bytes.Buffer
		brokertest.Must(t, backup.Write(writerFunc(func(p []byte) (int, error) {
			if archive.Len() == 0 {
				ch.Purge("a")
				ch.Purge("b")
				reach("checkpoints", &checkpoints, checkpoints.Load()+4)
				stop.Store(true)
			}
			return archive.Write(p)
		}), "node", moment))
		moment.Close()
		brokertest.Must(t, publisher.Wait())

		restored := vfs.NewMem()
		_, err = backup.RestoreInto(&archive, restored)
		brokertest.Must(t, err)
		again := brokertest.OpenNode(t, broker.Options{FS: restored.Crash(rng), Sizes: fine})
		total := again.Stats(t, "b").Ready
		if total < before || total > after {
			t.Fatalf("restored %d messages, where the moment had %d to %d", total, before, after)
		}
		var bodies []string
		for n := range total {
			bodies = append(bodies, string(numbered(n)))
		}
		again.Channel(t).WantQueue("a", bodies[taken:]...)
		again.Channel(t).WantQueue("b", bodies...)
	})
}

func TestAbandonedBackupHoldsNoFiles(t *testing.T) {
	disk := vfs.NewMem()
	node := brokertest.OpenNode(t, broker.Options{FS: disk, Sizes: fine})
	ch := node.Channel(t)
	ch.Put(ch.DeclareQueue("q", brokertest.Durable, nil), slices.Repeat([]string{string(brokertest.Body(0, 10_000))}, 100)...)
	moment, err := node.Core.Moment()
	brokertest.Must(t, err)
	gone := errors.New("the client has gone")
	if err := backup.Write(writerFunc(func([]byte) (int, error) { return 0, gone }), "node", moment); !errors.Is(err, gone) {
		t.Fatalf("got %v", err)
	}
	moment.Close()
	ch.Purge("q")
	brokertest.Must(t, node.Close())
	names, err := disk.List(segment.Dir)
	brokertest.Must(t, err)
	brokertest.Equal(t, "segments", len(names), 0)
}

// files is a source whose files are names and contents in turn.
type files []string

func (f files) Copy(each func(string, int64, io.Reader) error) error {
	for file := range slices.Chunk(f, 2) {
		if err := each(file[0], int64(len(file[1])), strings.NewReader(file[1])); err != nil {
			return err
		}
	}
	return nil
}

var sample = files{"manifest", "m", "journal/01-ab.log", strings.Repeat("j", 600), "segments/1.seg", "s"}

func archiveOf(t *testing.T, source files) []byte {
	var archive bytes.Buffer
	brokertest.Must(t, backup.Write(&archive, "node", source))
	return archive.Bytes()
}

func wantEmpty(t *testing.T, dir vfs.FS) {
	t.Helper()
	if names, err := dir.List("."); err != nil || len(names) > 0 {
		t.Fatalf("it left %q (%v)", names, err)
	}
}

func TestEveryTruncationIsNoticedAndLeavesNothing(t *testing.T) {
	archive := archiveOf(t, sample)
	for size := len(archive) - 1; size >= 0; size -= 1 + size%7 {
		dir := vfs.NewMem()
		if _, err := backup.RestoreInto(bytes.NewReader(archive[:size]), dir); !errors.Is(err, backup.ErrCutShort) && size >= 512 || err == nil {
			t.Fatalf("the first %d bytes: %v", size, err)
		}
		wantEmpty(t, dir)
	}
}

func TestDamageIsNoticedUnlessItIsToPadding(t *testing.T) {
	archive := archiveOf(t, sample)
	for i, b := range archive {
		if b == 0 && i%16 != 0 {
			continue
		}
		damaged, dir := bytes.Clone(archive), vfs.NewMem()
		damaged[i] ^= 0x41
		padding := b == 0 || i%512 == 155 // a space ends the checksum of a tar header
		if _, err := backup.RestoreInto(bytes.NewReader(damaged), dir); err != nil {
			wantEmpty(t, dir)
			continue
		}
		for file := range slices.Chunk(sample, 2) {
			if got, _ := vfs.ReadFile(dir, file[0]); !padding || string(got) != file[1] {
				t.Fatalf("a change to byte %d went unnoticed", i)
			}
		}
	}
}

func TestArchiveWithOtherFilesIsRefused(t *testing.T) {
	for _, source := range []files{
		{"manifest", "m", "../outside", "x"},
		{"manifest", "m", "lock", "x"},
		{"manifest", "m", "manifest", "again"},
		{"segments/1.seg", "no manifest"},
	} {
		if _, err := backup.Verify(bytes.NewReader(archiveOf(t, source))); !errors.Is(err, backup.ErrDamaged) {
			t.Errorf("%q: got %v", source, err)
		}
	}
	if _, err := backup.Verify(bytes.NewReader(bytes.Repeat(archiveOf(t, sample), 2))); !errors.Is(err, backup.ErrDamaged) {
		t.Errorf("two archives in one file: got %v", err)
	}
}

func TestFailedRestoreRemovesTheDirectoriesThatItMade(t *testing.T) {
	parent, archive := t.TempDir(), archiveOf(t, sample)
	for _, dir := range []string{parent, filepath.Join(parent, "new", "data")} {
		if _, err := backup.Restore(bytes.NewReader(archive[:3000]), dir); !errors.Is(err, backup.ErrCutShort) {
			t.Fatalf("got %v", err)
		}
		if left, err := os.ReadDir(parent); err != nil || len(left) > 0 {
			t.Fatalf("it left %v (%v)", left, err)
		}
	}
}

func TestNoBrokerStartsOnARestoreThatWasKilled(t *testing.T) {
	dir, rng := vfs.NewMem(), rand.New(rand.NewPCG(1, 2))
	var states []*vfs.Mem
	dir.SetHook(func(op vfs.Op, _ string) error {
		if op.Mutates() {
			states = append(states, dir.Crash(rng))
		}
		return nil
	})
	_, err := backup.RestoreInto(bytes.NewReader(archiveOf(t, sample)), dir)
	brokertest.Must(t, err)
	refused := 0
	for _, state := range states {
		if _, err := vfs.ReadFile(state, manifest.Restoring); err == nil {
			_, err := broker.Open(broker.Options{FS: state})
			brokertest.Equal(t, "the refusal", err != nil && strings.Contains(err.Error(), "did not finish"), true)
			refused++
		} else if _, err := vfs.ReadFile(state, manifest.Name); err == nil {
			last, _ := vfs.ReadFile(state, "segments/1.seg")
			brokertest.Equal(t, "the last file, once there is a manifest", string(last), "s")
		}
	}
	brokertest.Equal(t, "some were refused", refused > 0, true)
}

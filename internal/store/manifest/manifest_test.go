package manifest

import (
	"bytes"
	"errors"
	"io/fs"
	"reflect"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var sample = Manifest{From: 1 << 40, Topology: []byte("the topology"), Queues: []byte("the queues"), Cluster: []byte("the groups"), Clock: []byte("the time")}

func written(t *testing.T) *vfs.Mem {
	t.Helper()
	disk := vfs.NewMem()
	if _, err := Read(disk); !errors.Is(err, fs.ErrNotExist) {
		t.Fatalf("an empty directory gave %v", err)
	}
	if err := Write(disk, sample); err != nil {
		t.Fatal(err)
	}
	return disk
}

func TestManifestReadsBack(t *testing.T) {
	if got, err := Read(written(t)); err != nil || !reflect.DeepEqual(got.Manifest, sample) {
		t.Fatalf("got %+v, %v", got, err)
	}
}

func TestAnyFlippedBitOrCutIsRefused(t *testing.T) {
	data, err := vfs.ReadFile(written(t), Name)
	if err != nil {
		t.Fatal(err)
	}
	for bit := range 8 * len(data) {
		flipped := bytes.Clone(data)
		flipped[bit/8] ^= 1 << (bit % 8)
		if _, err := Parse(flipped); err == nil {
			t.Fatalf("flipping bit %d went unnoticed", bit)
		}
	}
	for cut := range data {
		if _, err := Parse(data[:cut:cut]); err == nil {
			t.Fatalf("cutting it to %d bytes went unnoticed", cut)
		}
	}
}

func TestEitherFileMendsTheOther(t *testing.T) {
	older := Manifest{From: 1}.Encode()
	for _, name := range []string{Name, Copy} {
		for harm, content := range map[string][]byte{"missing": nil, "damaged": []byte("noise"), "behind": older} {
			if name == Name && harm == "behind" {
				continue // It is replaced first.
			}
			disk := written(t)
			err := disk.Remove(name)
			if content != nil {
				err = vfs.WriteAtomic(disk, name, content)
			}
			found, readErr := Read(disk)
			aside, mendErr := found.Mend(disk)
			if err := errors.Join(err, readErr, mendErr); err != nil || !reflect.DeepEqual(found.Manifest, sample) {
				t.Fatalf("with %s %s: got %+v, %v", name, harm, found.Manifest, err)
			}
			if after, err := Read(disk); err != nil || !after.alike {
				t.Errorf("with %s %s, the files still differ (%v)", name, harm, err)
			}
			if kept, _ := vfs.ReadFile(disk, aside); harm == "damaged" && !bytes.Equal(kept, content) {
				t.Errorf("the damaged %s was not kept in %q", name, aside)
			}
		}
	}
}

func TestCopyThatAFullDiskRefusesIsNotLeftBehindTheManifest(t *testing.T) {
	disk, next := written(t), Manifest{From: 1 << 41, Topology: make([]byte, 1000), Queues: []byte{}, Cluster: []byte{}}
	disk.SetCapacity(1500)
	if err := Write(disk, next); err != nil {
		t.Fatal(err)
	}
	if found, err := Read(disk); err != nil || found.From != next.From || !errors.Is(found.CopyErr, fs.ErrNotExist) {
		t.Fatalf("got position %d, %v, and for the copy %v", found.From, err, found.CopyErr)
	}
}

func TestManifestIsReplacedOnADiskWithNoByteFree(t *testing.T) {
	disk, next := written(t), sample
	disk.SetCapacity(int64(2 * len(sample.Encode())))
	next.From++
	if err := Write(disk, next); err != nil {
		t.Fatal(err)
	}
	if found, err := Read(disk); err != nil || found.From != next.From || !found.alike {
		t.Fatalf("got position %d, %v, and for the copy %v", found.From, err, found.CopyErr)
	}
}

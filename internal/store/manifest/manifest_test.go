package manifest

import (
	"bytes"
	"errors"
	"io/fs"
	"reflect"
	"testing"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

var sample = Manifest{From: 1 << 40, Topology: []byte("the topology"), Queues: []byte("the queues"), Cluster: []byte("the groups")}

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
	if got, err := Read(written(t)); err != nil || !reflect.DeepEqual(got, sample) {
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

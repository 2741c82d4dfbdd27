// Package manifest reads and replaces the file from which recovery starts.
//
//	"leveret\n" | format version u32 | journal position u64 | topology | queues | cluster | clock | CRC-32C u32
//
// Integers are little-endian, the four sections are length-prefixed, and the
// checksum covers all that precedes it. The first twelve bytes and the checksum
// keep their meaning in every version, and the version speaks for the whole directory.
package manifest

import (
	"bytes"
	"encoding/binary"
	"fmt"
	"hash/crc32"

	"github.com/leveret-mq/leveret/internal/store/codec"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const (
	// Name is the manifest's name in the data directory.
	Name = "manifest"
	// Copy is a second file with the same content.
	Copy = Name + ".copy"
	// Restoring is its name while a backup is being restored.
	Restoring = Name + ".restoring"
	// Repairing exists while a repair replaces the manifest and the journal.
	Repairing = Name + ".repairing"
	// Version is the format of the data directory that this build writes.
	Version = 1

	magic = "leveret\n"
)

// ErrDamaged means that the manifest fails its checksum.
var ErrDamaged = fmt.Errorf("%s is %w: its checksum does not match", Name, vfs.ErrDamaged)

var castagnoli = crc32.MakeTable(crc32.Castagnoli)

// Manifest is a checkpoint: with the journal from From on, it gives the node's
// whole durable state.
type Manifest struct {
	From     journal.Position
	Topology []byte
	Queues   []byte
	// Cluster is empty on a node that stands alone.
	Cluster []byte
	Clock   []byte
}

// Size is about the length of the file.
func (m Manifest) Size() int64 {
	return int64(len(m.Topology) + len(m.Queues) + len(m.Cluster) + len(m.Clock))
}

// Encode returns the file's content.
func (m Manifest) Encode() []byte {
	w := append(make(codec.Writer, 0, m.Size()+64), magic...)
	w = binary.LittleEndian.AppendUint32(w, Version)
	w.Word(uint64(m.From))
	w.Bytes(m.Topology)
	w.Bytes(m.Queues)
	w.Bytes(m.Cluster)
	w.Bytes(m.Clock)
	return binary.LittleEndian.AppendUint32(w, crc32.Checksum(w, castagnoli))
}

// Parse returns the manifest that a file holds. Its sections share data.
func Parse(data []byte) (Manifest, error) {
	const head = len(magic) + 4
	end := len(data) - 4
	if end < head || !bytes.HasPrefix(data, []byte(magic)) {
		return Manifest{}, fmt.Errorf("%s is %w, or was not written by Leveret", Name, vfs.ErrDamaged)
	}
	if crc32.Checksum(data[:end], castagnoli) != binary.LittleEndian.Uint32(data[end:]) {
		return Manifest{}, ErrDamaged
	}
	if v := binary.LittleEndian.Uint32(data[len(magic):]); v > Version {
		return Manifest{}, fmt.Errorf("its format version %d is newer than this build's %d: run a newer Leveret", v, Version)
	}
	r := codec.Reader{Rest: data[head:end]}
	m := Manifest{From: journal.Position(r.Word()), Topology: r.Bytes(), Queues: r.Bytes(), Cluster: r.Bytes(), Clock: r.Bytes()}
	if r.Err != nil {
		return Manifest{}, fmt.Errorf("%s is %w: %w", Name, vfs.ErrDamaged, r.Err)
	}
	return m, nil
}

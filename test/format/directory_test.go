package format_test

import (
	"archive/tar"
	"bytes"
	"compress/gzip"
	"encoding/binary"
	"errors"
	"hash/crc32"
	"io"
	"io/fs"
	"maps"
	"os"
	"path"
	"slices"
	"strings"
	"testing"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/journal"
	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// files is the content of a directory, by path.
type files map[string][]byte

func filesOf(t testing.TB, disk vfs.FS) files {
	all := files{}
	for _, dir := range []string{".", "journal", "segments"} {
		names, err := disk.List(dir)
		if !errors.Is(err, fs.ErrNotExist) {
			bt.Must(t, err)
		}
		for _, name := range names {
			if name = path.Join(dir, name); name != "journal" && name != "segments" {
				all[name], err = vfs.ReadFile(disk, name)
				bt.Must(t, err)
			}
		}
	}
	return all
}

// onto writes the files to a disk, and returns it.
func (all files) onto(t testing.TB, disk vfs.FS) vfs.FS {
	for name, content := range all {
		bt.Must(t, disk.MkdirAll(path.Dir(name)))
		bt.Must(t, disk.SyncDir("."))
		bt.Must(t, vfs.WriteAtomic(disk, name, content))
	}
	return disk
}

// within returns the files of a subdirectory.
func (all files) within(dir string) files {
	some := files{}
	for name, content := range all {
		if name, ok := strings.CutPrefix(name, dir+"/"); ok {
			some[name] = content
		}
	}
	return some
}

// recovery returns what a start would read: the manifest, and the records since.
func (all files) recovery(t testing.TB) (m manifest.Manifest, records [][]byte) {
	m, err := manifest.Parse(all[manifest.Name])
	bt.Must(t, err)
	j, err := journal.Open(all.onto(t, vfs.NewMem()), m.From, journal.Options{FileSize: 16 << 10}, func(record []byte, _ journal.Position) error {
		records = append(records, bytes.Clone(record))
		return nil
	})
	bt.Must(t, err)
	bt.Must(t, j.Close())
	return m, records
}

// sealed returns a manifest of any version and content.
func sealed(version uint32, body []byte) []byte {
	file := append(binary.LittleEndian.AppendUint32([]byte("leveret\n"), version), body...)
	return binary.LittleEndian.AppendUint32(file, crc32.Checksum(file, crc32.MakeTable(crc32.Castagnoli)))
}

func (all files) pack(t testing.TB, archive string) {
	var packed bytes.Buffer
	compressor, err := gzip.NewWriterLevel(&packed, gzip.BestCompression)
	bt.Must(t, err)
	w := tar.NewWriter(compressor)
	for _, name := range slices.Sorted(maps.Keys(all)) {
		bt.Must(t, w.WriteHeader(&tar.Header{Name: name, Size: int64(len(all[name])), Mode: 0o600}))
		_, err := w.Write(all[name])
		bt.Must(t, err)
	}
	bt.Must(t, errors.Join(w.Close(), compressor.Close(), os.MkdirAll(path.Dir(archive), 0o755)))
	bt.Must(t, os.WriteFile(archive, packed.Bytes(), 0o644))
}

func unpack(t testing.TB, archive string) files {
	packed, err := os.ReadFile(archive)
	bt.Must(t, err)
	plain, err := gzip.NewReader(bytes.NewReader(packed))
	bt.Must(t, err)
	for all, r := (files{}), tar.NewReader(plain); ; {
		h, err := r.Next()
		if errors.Is(err, io.EOF) {
			return all
		}
		bt.Must(t, err)
		all[h.Name], err = io.ReadAll(r)
		bt.Must(t, err)
	}
}

package backup_test

import (
	"archive/tar"
	"bytes"
	"crypto/sha256"
	"errors"
	"fmt"
	"io"
	"path"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/backup"
	"github.com/leveret-mq/leveret/internal/brokertest"
	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// namesakes is a data directory's names, each of which is also its content.
type namesakes []string

func (names namesakes) Copy(each func(string, int64, io.Reader) error) (err error) {
	for _, name := range names {
		err = errors.Join(err, each(name, int64(len(name)), strings.NewReader(name)))
	}
	return err
}

// FuzzRestore restores any bytes, with the checksums of their tar headers put right.
func FuzzRestore(f *testing.F) {
	for _, names := range []namesakes{{"manifest"}, {"manifest", "journal/0000000000000000-01.log", "segments/0000000000000001.seg"}, {"../manifest"}} {
		var archive bytes.Buffer
		brokertest.Must(f, backup.Write(&archive, "leveret@host", names))
		f.Add(archive.Bytes(), false)
		f.Add(archive.Bytes(), true)
	}
	f.Fuzz(func(t *testing.T, archive []byte, sumAgain bool) {
		if archive = resealHeaders(bytes.Clone(archive)); sumAgain {
			archive = withFreshSums(archive)
		}
		const room = 1 << 20 // more than an input has: a file in it must not claim more than it brings
		disk := vfs.NewMem()
		disk.SetCapacity(room + 16*int64(len(archive)))
		restored, err := backup.RestoreInto(bytes.NewReader(archive), disk)
		if vfs.IsNoSpace(err) {
			t.Fatalf("an archive of %d bytes filled the disk", len(archive))
		}
		verified, verifyErr := backup.Verify(bytes.NewReader(archive))
		brokertest.Equal(t, "what Verify says", fmt.Sprint(verifyErr), fmt.Sprint(err))
		var found backup.Summary
		if tally(t, disk, ".", &found); err != nil {
			brokertest.Equal(t, "files left by a restore that failed", found.Files, 0)
			if !strings.Contains(err.Error(), "backup") {
				t.Fatalf("%q does not say that the backup is at fault", err)
			}
			return
		}
		found.Label = verified.Label
		brokertest.Equal(t, "what was restored", fmt.Sprint(found, verified), fmt.Sprint(restored, restored))
	})
}

// tally counts a directory's files, which must be a data directory's.
func tally(t *testing.T, disk vfs.FS, dir string, into *backup.Summary) {
	names, err := disk.List(dir)
	brokertest.Must(t, err)
	for _, name := range names {
		switch name = path.Join(dir, name); {
		case name == "journal" || name == "segments":
			tally(t, disk, name, into)
		case name == vfs.LockName:
		case dir == "." && name != "manifest":
			t.Fatalf("the restore made %q", name)
		default:
			data, err := vfs.ReadFile(disk, name)
			brokertest.Must(t, err)
			into.Files, into.Bytes = into.Files+1, into.Bytes+int64(len(data))
		}
	}
}

func resealHeaders(archive []byte) []byte {
	const blockSize, sumAt, magicAt = 512, 148, 257
	for rest := archive; len(rest) >= blockSize; rest = rest[blockSize:] {
		if string(rest[magicAt:][:5]) == "ustar" {
			copy(rest[sumAt:], "        ")
			sum := 0
			for _, b := range rest[:blockSize] {
				sum += int(b)
			}
			copy(rest[sumAt:], fmt.Sprintf("%06o\x00", sum))
		}
	}
	return archive
}

// withFreshSums overwrites the start of SHA256SUMS with the sums of what precedes it.
func withFreshSums(archive []byte) []byte {
	var sums []byte
	in := bytes.NewReader(archive)
	for entries := tar.NewReader(in); ; {
		h, err := entries.Next()
		if err != nil {
			return archive
		}
		if h.Name == "SHA256SUMS" {
			copy(archive[len(archive)-in.Len():], sums)
			return archive
		}
		sum := sha256.New()
		_, _ = io.CopyN(sum, entries, int64(len(archive))) // a fault shows in the next header
		sums = fmt.Appendf(sums, "%x  %s\n", sum.Sum(nil), h.Name)
	}
}

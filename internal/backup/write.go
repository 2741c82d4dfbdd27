// Package backup writes a node's durable state as one archive, and makes a data
// directory from one.
//
// The archive is a tar file that ordinary tools can list, unpack and check:
//
//	leveret-backup.json   the Label
//	manifest, journal/…, segments/…
//	SHA256SUMS            of all the above, as sha256sum writes them
//
// It is written in one pass, so the sums come last, and one that lacks them was
// cut short.
package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"io"
	"time"

	"github.com/leveret-mq/leveret/internal/store/manifest"
	"github.com/leveret-mq/leveret/internal/version"
)

const (
	labelName = "leveret-backup.json"
	sumsName  = "SHA256SUMS"
	// archiveFormat is the layout above.
	archiveFormat = 1
	copySize      = 256 << 10
)

// Label says what an archive is.
type Label struct {
	Format int `json:"format"`
	// DataFormat is the version of the data directory.
	DataFormat int       `json:"data_format"`
	Version    string    `json:"leveret_version"`
	Node       string    `json:"node"`
	Taken      time.Time `json:"taken"`
}

// Source is the files of a data directory at one moment.
type Source interface {
	Copy(each func(name string, size int64, content io.Reader) error) error
}

// sums is the text of SHA256SUMS, for the files so far.
type sums struct {
	text   bytes.Buffer
	buffer []byte
}

// copy moves a file's content, and adds its line.
func (s *sums) copy(to io.Writer, name string, content io.Reader) (int64, error) {
	if s.buffer == nil {
		s.buffer = make([]byte, copySize)
	}
	sum := sha256.New()
	n, err := io.CopyBuffer(io.MultiWriter(to, sum), content, s.buffer)
	fmt.Fprintf(&s.text, "%x  %s\n", sum.Sum(nil), name)
	return n, err
}

// Write writes the archive of a node's files.
func Write(w io.Writer, node string, source Source) error {
	label := Label{archiveFormat, manifest.Version, version.Number(), node, time.Now().UTC().Truncate(time.Second)}
	text, err := json.Marshal(label)
	if err != nil {
		return err
	}
	buffered := bufio.NewWriterSize(w, copySize/4)
	archive := tar.NewWriter(buffered)
	var written sums
	add := func(name string, size int64, content io.Reader) error {
		if err := archive.WriteHeader(&tar.Header{Name: name, Size: size, Mode: 0o600, ModTime: label.Taken}); err != nil {
			return err
		}
		_, err := written.copy(archive, name, content)
		return err
	}
	if err := add(labelName, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	if err := source.Copy(add); err != nil {
		return err
	}
	text = bytes.Clone(written.text.Bytes())
	if err := add(sumsName, int64(len(text)), bytes.NewReader(text)); err != nil {
		return err
	}
	if err := archive.Close(); err != nil {
		return err
	}
	return buffered.Flush()
}

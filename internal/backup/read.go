package backup

import (
	"archive/tar"
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"regexp"

	"github.com/leveret-mq/leveret/internal/store/manifest"
)

const largestLabel = 64 << 10

// Why an archive cannot be used.
var (
	ErrNotBackup = errors.New("it is not a Leveret backup")
	ErrCutShort  = errors.New("the backup is cut short")
	ErrDamaged   = errors.New("the backup is damaged")
)

// dataFile is the names that an archive may give its files. None leads out of
// the data directory.
var dataFile = regexp.MustCompile(`^(manifest|(journal|segments)/[0-9a-f][0-9a-f-]*\.(log|seg))$`)

// Summary describes an archive that was read to its end and found whole.
type Summary struct {
	Label
	Files int   `json:"files"`
	Bytes int64 `json:"bytes"`
}

// Verify reads an archive to its end, and checks all of it.
func Verify(r io.Reader) (Summary, error) {
	return read(r, func(_ string, fill func(io.Writer) error) error { return fill(io.Discard) })
}

// read calls each for the data files, which it must have fill write somewhere.
// They are known to be sound only once read has returned without an error.
func read(r io.Reader, each func(name string, fill func(io.Writer) error) error) (s Summary, err error) {
	buffered := bufio.NewReader(r)
	if magic, _ := buffered.Peek(2); string(magic) == "\x1f\x8b" { // an error comes again
		return s, fmt.Errorf("%w, but a gzip file: unpack it first", ErrNotBackup)
	}
	archive := tar.NewReader(buffered)
	var found sums
	if s.Label, err = readLabel(archive, &found); err != nil {
		return s, err
	}
	seen := map[string]bool{}
	for {
		h, err := archive.Next()
		switch {
		case err != nil:
			return s, explain(err)
		case h.Name == sumsName && seen[manifest.Name]:
			return s, checkEnd(archive, buffered, found.text.Bytes())
		case h.Typeflag != tar.TypeReg || !dataFile.MatchString(h.Name) || seen[h.Name]:
			return s, fmt.Errorf("%w: %q does not belong where it is", ErrDamaged, h.Name)
		}
		seen[h.Name], s.Files, s.Bytes = true, s.Files+1, s.Bytes+h.Size
		err = each(h.Name, func(w io.Writer) error {
			_, err := found.copy(w, h.Name, archive)
			return explain(err)
		})
		if err != nil {
			return s, err
		}
	}
}

func readLabel(archive *tar.Reader, found *sums) (label Label, err error) {
	h, err := archive.Next()
	if err = explain(err); errors.Is(err, ErrDamaged) || errors.Is(err, ErrCutShort) || err == nil && (h.Name != labelName || h.Size > largestLabel) {
		return label, ErrNotBackup
	} else if err != nil {
		return label, err
	}
	var text bytes.Buffer
	if _, err := found.copy(&text, labelName, archive); err != nil {
		return label, explain(err)
	}
	if err := json.Unmarshal(text.Bytes(), &label); err != nil {
		return label, fmt.Errorf("%w: %s: %w", ErrDamaged, labelName, err)
	}
	if label.Format > archiveFormat || label.DataFormat > manifest.Version {
		return label, fmt.Errorf("the backup is of Leveret %s, in a format that is newer than this build's", label.Version)
	}
	return label, nil
}

// checkEnd compares the archive's sums with those of what was read, and makes
// sure that nothing follows but the zeros that end a tar file.
func checkEnd(archive *tar.Reader, rest io.Reader, found []byte) error {
	listed, err := io.ReadAll(io.LimitReader(archive, int64(len(found))+1))
	if err != nil {
		return explain(err)
	}
	for line := range bytes.Lines(found) {
		var matches bool
		if listed, matches = bytes.CutPrefix(listed, line); !matches {
			return fmt.Errorf("%w: %s does not match its checksum", ErrDamaged, bytes.Fields(line)[1])
		}
	}
	if len(listed) > 0 {
		return fmt.Errorf("%w: it lacks a file that %s lists", ErrDamaged, sumsName)
	}
	// Tapes and some tools pad an archive, so the zeros may be many.
	const endMark = 2 * 512
	zeros := 0
	for block := make([]byte, endMark); err == nil; {
		var n int
		n, err = rest.Read(block)
		if zeros += n; len(bytes.Trim(block[:n], "\x00")) > 0 {
			return fmt.Errorf("%w: something follows its end", ErrDamaged)
		}
	}
	if errors.Is(err, io.EOF) && zeros >= endMark+(-len(found)&511) {
		return nil
	}
	return explain(err)
}

// explain puts the errors of reading a tar file in terms of the backup.
func explain(err error) error {
	switch {
	case errors.Is(err, io.EOF), errors.Is(err, io.ErrUnexpectedEOF):
		return ErrCutShort
	case errors.Is(err, tar.ErrHeader), errors.Is(err, tar.ErrFieldTooLong), errors.Is(err, tar.ErrInsecurePath):
		return fmt.Errorf("%w: %w", ErrDamaged, err)
	}
	return err
}

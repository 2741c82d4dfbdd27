package journal

import (
	"errors"
	"fmt"
	"io"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

// Excerpt is the journal between two positions, kept from being recycled while
// it is copied. Only its own files are held: later ones are released as ever, so
// a slow copy costs no more disk than a quick one. That leaves a gap in the
// numbers, which Open allows before its starting position.
type Excerpt struct {
	supply   *supply
	from, to Position
	files    []*file // those still pinned, in order
}

// Excerpt pins the journal from a position, which Open could start from, up to
// where it is durable now. The caller must Close the result.
func (j *Journal) Excerpt(from Position) *Excerpt {
	e := &Excerpt{supply: j.supply, from: from, to: j.Durable()}
	if e.to > 0 {
		e.files = j.supply.pin(from)
	}
	return e
}

// Copy hands over, one at a time, the files of a journal that ends where the
// excerpt does, and lets go of each. The data is valid only during the call.
// Every batch that Open would replay has been checked, since at the end of a copy
// Open would take damage for a torn write.
func (e *Excerpt) Copy(each func(name string, data []byte) error) error {
	var buffer []byte
	for last := e.to == 0; !last; {
		if len(e.files) == 0 {
			return fmt.Errorf("%w: its files end before position %d", ErrDamaged, e.to)
		}
		f := &file{fileID: e.files[0].fileID} // the original belongs to the tail or the supply
		data, err := f.readAll(e.supply.fs, buffer)
		if err != nil {
			return err
		}
		e.supply.unpin(e.files[:1])
		e.files, buffer = e.files[1:], data
		if data, last, err = e.cut(f, data); err != nil {
			return err
		}
		if err := each(f.name(), data); err != nil {
			return err
		}
	}
	return nil
}

// cut returns the part of f's data that belongs to the excerpt, and whether the
// excerpt ends in it.
func (e *Excerpt) cut(f *file, data []byte) (part []byte, last bool, err error) {
	for offset := int64(0); ; {
		rest := data[offset:]
		var h header
		ok := len(rest) >= blockSize
		if ok {
			h, ok = decodeHeader(rest, f.fileID)
		}
		// The last block of a file is the seal's.
		ok = ok && (h.flags&flagSeal != 0 || h.size()+blockSize <= int64(len(rest)))
		end := h.position + headerSize + Position(h.length)
		if !ok || end > e.from && checksum(rest[headerSize:][:h.length]) != h.payloadSum {
			return nil, false, damaged(f, offset, "a batch that was synced is corrupt or missing")
		}
		switch offset += h.size(); {
		case h.flags&flagSeal != 0:
			return data[:offset], false, nil
		case h.length > 0 && end >= e.to:
			clear(data[offset:][:blockSize])
			return data[:offset+blockSize], true, nil
		}
	}
}

// readAll reads the file, into buffer if that is large enough. The tail may be
// writing it, and a trim shortening it, but neither touches what is durable.
func (f *file) readAll(fs vfs.FS, buffer []byte) ([]byte, error) {
	if err := f.open(fs); err != nil {
		return nil, err
	}
	defer f.close()
	if int64(cap(buffer)) < f.size {
		buffer = vfs.AlignedBuffer(int(f.size))
	}
	// In pieces, so that the tail's writes get their turns at the file and the disk.
	size := 0
	for piece := range slices.Chunk(buffer[:f.size], maxBatchSize) {
		n, err := f.handle.ReadAt(piece, int64(size))
		if size += n; errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, fmt.Errorf("read %s: %w", f.name(), err)
		}
	}
	return buffer[:size], nil
}

// Close lets go of the files that have not been copied.
func (e *Excerpt) Close() {
	e.supply.unpin(e.files)
	e.files = nil
}

// pin holds the files that Open would read from p on.
func (s *supply) pin(p Position) []*file {
	s.mu.Lock()
	defer s.mu.Unlock()
	files := slices.DeleteFunc(slices.Clone(s.sealed), func(f *file) bool { return f.next < p })
	files = append(files, s.current)
	for _, f := range files {
		f.pins++
	}
	return files
}

// unpin lets go of files, and releases those that were passed over meanwhile.
func (s *supply) unpin(files []*file) {
	s.mu.Lock()
	for _, f := range files {
		f.pins--
	}
	s.mu.Unlock()
	s.release(0)
}

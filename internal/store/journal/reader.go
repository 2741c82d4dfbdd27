package journal

import (
	"encoding/binary"
	"errors"
	"fmt"
	"slices"

	"github.com/leveret-mq/leveret/internal/store/vfs"
)

const windowSize = 2 * maxBatchSize

// window reads a file forwards in large pieces.
type window struct {
	file   *file
	offset int64  // of data in file
	data   []byte // the start of the buffer
}

// blocks returns size bytes at offset, valid until the next call. They are whole
// blocks within f, and no more than windowSize.
func (w *window) blocks(f *file, offset, size int64) ([]byte, error) {
	skip := offset - w.offset
	if f != w.file || skip < 0 || skip > int64(len(w.data)) {
		w.file, w.offset, w.data, skip = f, offset, w.data[:0], 0
	}
	if skip+size > int64(len(w.data)) {
		kept := w.data[skip:]
		length := int(min(windowSize, f.size-offset))
		if cap(w.data) < length {
			w.data = vfs.AlignedBuffer(length)
		}
		w.offset, w.data, skip = offset, w.data[:length], 0
		have := copy(w.data, kept)
		if err := readFull(f, w.data[have:], offset+int64(have)); err != nil {
			return nil, err
		}
	}
	return w.data[skip : skip+size], nil
}

func readFull(f *file, p []byte, offset int64) error {
	if n, err := f.handle.ReadAt(p, offset); n < len(p) {
		return fmt.Errorf("read %s at offset %d: %w", f.name(), offset, err)
	}
	return nil
}

var errBadLength = errors.New("a record has an impossible length")

// assembler turns the payloads of batches back into records.
type assembler struct {
	replay  func(record []byte, end Position) error
	end     Position   // of the last whole record
	partial []byte     // the start of a record that spans batches
	missing int        // bytes that it lacks
	heir    *assembler // while it looks for the first record after a hole
}

// feed replays the records that end in payload, which starts at position.
func (a *assembler) feed(payload []byte, position Position) error {
	for len(payload) > 0 {
		if a.missing == 0 {
			if len(payload) < lengthSize {
				return errBadLength
			}
			length := binary.LittleEndian.Uint32(payload)
			if length == 0 || length > MaxRecordSize {
				return errBadLength
			}
			a.missing, a.partial = int(length), a.partial[:0]
			payload, position = payload[lengthSize:], position+lengthSize
		}
		record := payload[:min(a.missing, len(payload))]
		payload, position = payload[len(record):], position+Position(len(record))
		if len(record) < a.missing || len(a.partial) > 0 {
			a.grow(len(record))
			a.partial = append(a.partial, record...)
			a.missing -= len(record)
			if a.missing > 0 {
				return nil
			}
			record = a.partial
		}
		a.missing, a.end = 0, position
		if err := a.replay(slices.Clip(record), position); err != nil {
			return err
		}
	}
	return nil
}

// grow makes room for size more bytes. The room follows the bytes that are
// there, in a few large steps, since the rest of the record may have been cut.
func (a *assembler) grow(size int) {
	if need := len(a.partial) + size; need > cap(a.partial) {
		room := min(8*int64(need), int64(len(a.partial)+a.missing))
		a.partial = append(make([]byte, 0, room), a.partial...)
	}
}

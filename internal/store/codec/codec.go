// Package codec holds the few primitives that journal records and the manifest
// are made of: varints, 64-bit words and length-prefixed strings.
package codec

import (
	"encoding/binary"
	"errors"
)

// ErrMalformed means that stored bytes passed their checksum and still make no sense.
var ErrMalformed = errors.New("malformed stored data")

// Writer appends values to itself.
type Writer []byte

// Byte appends one byte.
func (w *Writer) Byte(v byte) { *w = append(*w, v) }

// Bool appends a byte that is 0 or 1.
func (w *Writer) Bool(v bool) {
	if v {
		w.Byte(1)
	} else {
		w.Byte(0)
	}
}

// Uint appends a varint.
func (w *Writer) Uint(v uint64) { *w = binary.AppendUvarint(*w, v) }

// Int appends a varint that is not negative.
func (w *Writer) Int(v int64) { w.Uint(uint64(v)) }

// Word appends eight bytes, little-endian.
func (w *Writer) Word(v uint64) { *w = binary.LittleEndian.AppendUint64(*w, v) }

// Bytes appends a length and that many bytes.
func (w *Writer) Bytes(v []byte) {
	w.Uint(uint64(len(v)))
	*w = append(*w, v...)
}

// Text appends a string as Bytes does.
func (w *Writer) Text(v string) {
	w.Uint(uint64(len(v)))
	*w = append(*w, v...)
}

// Reader takes values off the front of Rest. After a failure it returns zeros,
// so a caller may read a whole structure and check Err once.
type Reader struct {
	Rest []byte
	Err  error
}

// More reports whether anything is left to read.
func (r *Reader) More() bool { return len(r.Rest) > 0 }

// Fail stops the reading with ErrMalformed.
func (r *Reader) Fail() { r.Rest, r.Err = nil, ErrMalformed }

// Byte reads one byte.
func (r *Reader) Byte() byte {
	if b := r.Take(1); b != nil {
		return b[0]
	}
	return 0
}

// Bool reads what Writer.Bool wrote.
func (r *Reader) Bool() bool { return r.Byte() != 0 }

// Uint reads a varint.
func (r *Reader) Uint() uint64 {
	v, n := binary.Uvarint(r.Rest)
	if n <= 0 {
		r.Fail()
		return 0
	}
	r.Rest = r.Rest[n:]
	return v
}

// Int reads a varint that must fit an int64.
func (r *Reader) Int() int64 { return r.UpTo(1<<63 - 1) }

// UpTo reads a varint that must not pass limit.
func (r *Reader) UpTo(limit int64) int64 {
	v := r.Uint()
	if limit < 0 || v > uint64(limit) {
		r.Fail()
		return 0
	}
	return int64(v)
}

// Count reads the length of a list whose items take a byte or more each.
func (r *Reader) Count() int { return int(r.UpTo(int64(len(r.Rest)))) }

// Word reads eight bytes.
func (r *Reader) Word() uint64 {
	if b := r.Take(8); b != nil {
		return binary.LittleEndian.Uint64(b)
	}
	return 0
}

// Bytes reads a length and returns that many bytes, without copying them.
func (r *Reader) Bytes() []byte { return r.Take(r.Count()) }

// Text reads what Writer.Text wrote.
func (r *Reader) Text() string { return string(r.Bytes()) }

// Take returns the next n bytes, without copying them.
func (r *Reader) Take(n int) []byte {
	if n > len(r.Rest) {
		r.Fail()
		return nil
	}
	b := r.Rest[:n:n]
	r.Rest = r.Rest[n:]
	return b
}

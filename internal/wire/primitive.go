package wire

import (
	"bytes"
	"encoding/binary"
	"errors"
	"fmt"
	"unicode/utf8"
)

// MaxShortString is the most bytes that a name, key or other short string
// holds. Check text that did not come from a frame against it: the Append
// functions cut a longer one, so that their output is always well-formed.
const MaxShortString = 255

var be = binary.BigEndian

type text interface{ ~string | ~[]byte }

func appendShortString[T text](dst []byte, s T) []byte {
	n := min(len(s), MaxShortString)
	return append(append(dst, byte(n)), s[:n]...)
}

func appendLongString[T text](dst []byte, s T) []byte {
	return append(be.AppendUint32(dst, uint32(len(s))), s...)
}

// bit returns an octet with the given bit set to v.
func bit(v bool, position uint) byte {
	if v {
		return 1 << position
	}
	return 0
}

var errTruncated = errors.New("the frame ends inside a field")

// decoder reads fields in order. It keeps the first error, and from there on
// yields zero values, so that callers check once, in finish.
type decoder struct {
	rest []byte
	err  error
}

func (d *decoder) fail(err error) {
	if d.err == nil {
		d.rest, d.err = nil, err
	}
}

func (d *decoder) take(n uint64) []byte {
	if n > uint64(len(d.rest)) {
		d.fail(errTruncated)
		return nil
	}
	taken := d.rest[:n]
	d.rest = d.rest[n:]
	return taken
}

func (d *decoder) octet() uint8     { return uint8(unsigned(d.take(1))) }
func (d *decoder) short() uint16    { return uint16(unsigned(d.take(2))) }
func (d *decoder) long() uint32     { return uint32(unsigned(d.take(4))) }
func (d *decoder) longLong() uint64 { return unsigned(d.take(8)) }

func (d *decoder) shortString() string { return string(d.take(uint64(d.octet()))) }
func (d *decoder) longBytes() []byte   { return d.take(uint64(d.long())) }

func (d *decoder) shortText() string {
	s := d.shortString()
	if !utf8.ValidString(s) {
		d.fail(fmt.Errorf("short string %q is not UTF-8", s))
	}
	return s
}

// table returns a validated copy of a table, nil if it is empty.
func (d *decoder) table() Table {
	t := d.longBytes()
	if err := validateTable(t, 1, nil); err != nil {
		d.fail(err)
	}
	if len(t) == 0 {
		return nil
	}
	return bytes.Clone(t)
}

func (d *decoder) finish() error {
	if len(d.rest) > 0 {
		return errLeftOver(len(d.rest))
	}
	return d.err
}

func errLeftOver(n int) error { return fmt.Errorf("%d bytes follow the last field", n) }

// unsigned reads a big-endian number of up to eight bytes.
func unsigned(b []byte) uint64 {
	var n uint64
	for _, octet := range b {
		n = n<<8 | uint64(octet)
	}
	return n
}

// malformed turns what is wrong with part of a frame into the peer's error.
func malformed(part any, cause error) error {
	if cause == nil {
		return nil
	}
	return Errorf(FrameError, "malformed %v: %v", part, cause)
}

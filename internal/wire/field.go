package wire

import (
	"bytes"
	"fmt"
	"math"
)

// The types of field. They are RabbitMQ's, which clients follow, and not the
// specification's: there s is a short string and U exists.
const (
	TagBool      = 't'
	TagInt8      = 'b'
	TagUint8     = 'B'
	TagInt16     = 's'
	TagUint16    = 'u'
	TagInt32     = 'I'
	TagUint32    = 'i'
	TagInt64     = 'l'
	TagLongLong  = 'L' // read as TagInt64
	TagFloat32   = 'f'
	TagFloat64   = 'd'
	TagDecimal   = 'D'
	TagString    = 'S'
	TagBytes     = 'x'
	TagArray     = 'A'
	TagTable     = 'F'
	TagTimestamp = 'T'
	TagVoid      = 'V'
)

var fieldLayouts = [256]layout{
	TagVoid: fixed0,
	TagBool: fixed1, TagInt8: fixed1, TagUint8: fixed1,
	TagInt16: fixed2, TagUint16: fixed2,
	TagInt32: fixed4, TagUint32: fixed4, TagFloat32: fixed4,
	TagDecimal: fixed5,
	TagInt64:   fixed8, TagLongLong: fixed8, TagFloat64: fixed8, TagTimestamp: fixed8,
	TagString: longPrefix, TagBytes: longPrefix, TagArray: longPrefix, TagTable: longPrefix,
}

// Field is one value of a table or array. Data is a view of its encoding,
// without any length prefix. Each accessor also reports whether the field is of
// its type.
type Field struct {
	Tag  byte
	Data []byte
}

// Int returns an integer of any width.
func (f Field) Int() (int64, bool) {
	switch f.Tag {
	case TagInt8:
		return int64(int8(unsigned(f.Data))), true
	case TagInt16:
		return int64(int16(unsigned(f.Data))), true
	case TagInt32:
		return int64(int32(unsigned(f.Data))), true
	case TagUint8, TagUint16, TagUint32, TagInt64, TagLongLong:
		return int64(unsigned(f.Data)), true
	}
	return 0, false
}

// Float returns a floating-point number of either width.
func (f Field) Float() (float64, bool) {
	switch f.Tag {
	case TagFloat32:
		return float64(math.Float32frombits(uint32(unsigned(f.Data)))), true
	case TagFloat64:
		return math.Float64frombits(unsigned(f.Data)), true
	}
	return 0, false
}

// Text returns a long string or a byte array.
func (f Field) Text() ([]byte, bool) { return f.dataIf(f.Tag == TagString || f.Tag == TagBytes) }

// Bool returns a boolean.
func (f Field) Bool() (value, ok bool) {
	data, ok := f.dataIf(f.Tag == TagBool)
	return unsigned(data) != 0, ok
}

// Table returns a nested table.
func (f Field) Table() (Table, bool) { return f.dataIf(f.Tag == TagTable) }

// Array returns an array.
func (f Field) Array() (Array, bool) { return f.dataIf(f.Tag == TagArray) }

func (f Field) dataIf(ok bool) ([]byte, bool) {
	if !ok {
		return nil, false
	}
	return f.Data, true
}

// Canonical returns the field in the form that it shares with exactly the
// fields Equal to it, for use as a key: one tag for each family of types, and
// either a number or bytes.
func (f Field) Canonical() (tag byte, number uint64, data []byte) {
	if data, ok := f.Text(); ok {
		return TagString, 0, data
	}
	if n, ok := f.Int(); ok {
		return TagInt64, uint64(n), nil
	}
	if x, ok := f.Float(); ok {
		return TagFloat64, math.Float64bits(x), nil
	}
	if v, ok := f.Bool(); ok {
		return TagBool, uint64(bit(v, 0)), nil
	}
	return f.Tag, 0, f.Data
}

// Equal compares as the headers exchange and redeclaring do. Integers are equal
// by value whatever their width, and so are floats; a long string equals a byte
// array; 1 equals neither 1.0 nor "1". Tables and arrays need the same bytes.
func (f Field) Equal(other Field) bool {
	tag, number, data := f.Canonical()
	otherTag, otherNumber, otherData := other.Canonical()
	return tag == otherTag && number == otherNumber && bytes.Equal(data, otherData)
}

// String returns the value as an error text shows it, without quotes.
func (f Field) String() string {
	if text, ok := f.Text(); ok {
		return string(text)
	}
	if f.Tag == TagVoid {
		return "void"
	}
	return fmt.Sprint(f.Value())
}

package wire

import "time"

// Tables and arrays are built by appending, as in t = t.AppendBool("a", true).
// A table's entry is a name followed by what an array's item is.

// Append adds f as it is.
func (a Array) Append(f Field) Array {
	if fieldLayouts[f.Tag] == longPrefix {
		return appendLongString(append(a, f.Tag), f.Data)
	}
	return append(append(a, f.Tag), f.Data...)
}

// AppendString adds a long string.
func (a Array) AppendString(s string) Array { return appendLongString(append(a, TagString), s) }

// AppendBytes adds a long string, not a byte array.
func (a Array) AppendBytes(s []byte) Array { return a.Append(Field{TagString, s}) }

// AppendInt64 adds a signed 64-bit integer.
func (a Array) AppendInt64(n int64) Array { return be.AppendUint64(append(a, TagInt64), uint64(n)) }

// AppendBool adds a boolean.
func (a Array) AppendBool(v bool) Array { return append(a, TagBool, bit(v, 0)) }

// AppendTimestamp adds a time, in whole seconds.
func (a Array) AppendTimestamp(v time.Time) Array {
	return be.AppendUint64(append(a, TagTimestamp), uint64(v.Unix()))
}

// AppendTable adds a table.
func (a Array) AppendTable(v Table) Array { return a.Append(Field{TagTable, v}) }

// AppendArray adds an array.
func (a Array) AppendArray(v Array) Array { return a.Append(Field{TagArray, v}) }

// named starts an entry, for one of Array's methods to finish.
func (t Table) named(name string) Array { return appendShortString(t, name) }

// Append adds f as it is.
func (t Table) Append(name string, f Field) Table { return Table(t.named(name).Append(f)) }

// AppendString adds a long string.
func (t Table) AppendString(name, s string) Table { return Table(t.named(name).AppendString(s)) }

// AppendBytes adds a long string, not a byte array.
func (t Table) AppendBytes(name string, s []byte) Table { return Table(t.named(name).AppendBytes(s)) }

// AppendInt64 adds a signed 64-bit integer.
func (t Table) AppendInt64(name string, n int64) Table { return Table(t.named(name).AppendInt64(n)) }

// AppendBool adds a boolean.
func (t Table) AppendBool(name string, v bool) Table { return Table(t.named(name).AppendBool(v)) }

// AppendTimestamp adds a time, in whole seconds.
func (t Table) AppendTimestamp(name string, v time.Time) Table {
	return Table(t.named(name).AppendTimestamp(v))
}

// AppendTable adds a table.
func (t Table) AppendTable(name string, v Table) Table { return Table(t.named(name).AppendTable(v)) }

// AppendArray adds an array.
func (t Table) AppendArray(name string, v Array) Table { return Table(t.named(name).AppendArray(v)) }

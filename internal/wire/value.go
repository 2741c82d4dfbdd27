package wire

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"time"
)

// Decimal is the number Value / 10^Scale.
type Decimal struct {
	Scale uint8
	Value int32
}

// Value returns a copy of the field as a Go value: a bool, an integer or float
// of the field's width, a Decimal, string, []byte, time.Time in UTC, []any,
// map[string]any, or nil for void.
func (f Field) Value() any {
	switch f.Tag {
	case TagString:
		return string(f.Data)
	case TagBytes:
		return bytes.Clone(f.Data)
	case TagTable:
		return Table(f.Data).Map()
	case TagArray:
		items := []any{}
		for item := range Array(f.Data).All() {
			items = append(items, item.Value())
		}
		return items
	}
	return f.scalar()
}

func (f Field) scalar() any {
	n := unsigned(f.Data)
	x, _ := f.Float()
	switch f.Tag {
	case TagBool:
		return n != 0
	case TagInt8:
		return int8(n)
	case TagUint8:
		return uint8(n)
	case TagInt16:
		return int16(n)
	case TagUint16:
		return uint16(n)
	case TagInt32:
		return int32(n)
	case TagUint32:
		return uint32(n)
	case TagInt64, TagLongLong:
		return int64(n)
	case TagFloat32:
		return float32(x)
	case TagFloat64:
		return x
	case TagDecimal:
		return Decimal{uint8(n >> 32), int32(n)}
	case TagTimestamp:
		return time.Unix(int64(n), 0).UTC()
	}
	return nil
}

// Map returns the [Field.Value] of each name. It is never nil.
func (t Table) Map() map[string]any {
	m := map[string]any{}
	for name, f := range t.All() {
		if _, repeated := m[string(name)]; !repeated {
			m[string(name)] = f.Value()
		}
	}
	return m
}

// TableOf encodes m in order of name. It takes the types that [Field.Value]
// returns, and also int and json.Number: a 64-bit integer if it is written as
// one and fits, else a double. Its errors have the code PreconditionFailed.
func TableOf(m map[string]any) (Table, error) {
	t, err := tableOf(m, 1)
	if err != nil {
		return nil, Errorf(PreconditionFailed, "invalid table: %v", err)
	}
	return t, nil
}

func tableOf(m map[string]any, depth int) (Table, error) {
	if depth > MaxNesting {
		return nil, errTooDeep
	}
	var t Table
	for _, name := range slices.Sorted(maps.Keys(m)) {
		if len(name) > MaxShortString {
			return nil, fmt.Errorf("name %.20q... is longer than the limit of %d bytes", name, MaxShortString)
		}
		f, err := fieldOf(m[name], depth)
		if err != nil {
			if depth == 1 {
				err = fmt.Errorf("field %q: %w", name, err)
			}
			return nil, err
		}
		t = t.Append(name, f)
	}
	return t, nil
}

func arrayOf(items []any, depth int) (Array, error) {
	if depth > MaxNesting {
		return nil, errTooDeep
	}
	var a Array
	for _, item := range items {
		f, err := fieldOf(item, depth)
		if err != nil {
			return nil, err
		}
		a = a.Append(f)
	}
	return a, nil
}

// fieldOf encodes a value of a table or array of the given depth.
func fieldOf(value any, depth int) (Field, error) {
	switch v := value.(type) {
	case nil:
		return Field{Tag: TagVoid}, nil
	case string:
		return Field{TagString, []byte(v)}, nil
	case []byte:
		return Field{TagBytes, v}, nil
	case map[string]any:
		t, err := tableOf(v, depth+1)
		return Field{TagTable, t}, err
	case []any:
		a, err := arrayOf(v, depth+1)
		return Field{TagArray, a}, err
	case time.Time:
		return fixedField(TagTimestamp, v.Unix())
	case int:
		return fixedField(TagInt64, int64(v))
	case json.Number:
		if n, err := v.Int64(); err == nil {
			return fixedField(TagInt64, n)
		}
		x, err := v.Float64()
		if err != nil {
			return Field{}, fmt.Errorf("number %s does not fit a double", v)
		}
		return fixedField(TagFloat64, x)
	}
	if tag := fixedTag(value); tag != 0 {
		return fixedField(tag, value)
	}
	return Field{}, fmt.Errorf("no field type holds a %T", value)
}

func fixedField(tag byte, value any) (Field, error) {
	data, err := binary.Append(nil, be, value)
	return Field{tag, data}, err
}

// fixedTag returns the tag of a value whose encoding is its big-endian bytes,
// and 0 for any other.
func fixedTag(value any) byte {
	switch value.(type) {
	case bool:
		return TagBool
	case int8:
		return TagInt8
	case uint8:
		return TagUint8
	case int16:
		return TagInt16
	case uint16:
		return TagUint16
	case int32:
		return TagInt32
	case uint32:
		return TagUint32
	case int64:
		return TagInt64
	case float32:
		return TagFloat32
	case float64:
		return TagFloat64
	case Decimal:
		return TagDecimal
	}
	return 0
}

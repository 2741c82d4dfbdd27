package wire

import (
	"bytes"
	"errors"
	"fmt"
	"iter"
	"slices"
)

// MaxNesting is how deep tables and arrays may nest, counting the outermost.
const MaxNesting = 64

// Table is an encoded field table without its length prefix: any number of
//
//	length:1 name tag:1 value
//
// Names may repeat, and the first counts. The zero Table is empty.
type Table []byte

// Array is an encoded field array without its length prefix: any number of
//
//	tag:1 value
type Array []byte

var (
	errTooDeep    = fmt.Errorf("tables and arrays nest deeper than the limit of %d", MaxNesting)
	errShortField = errors.New("a table or array ends inside a field")
)

// Validate checks every tag and length in t, and its depth.
func (t Table) Validate() error { return malformed("table", validateTable(t, 1, nil)) }

// validateTable checks a table at the given depth. If it is a message's headers,
// it notes CC and BCC in summary, to save routing a walk of its own.
func validateTable(t []byte, depth int, summary *Summary) (err error) {
	for at := 0; at < len(t); {
		tagAt := at + 1 + int(t[at])
		if tagAt >= len(t) {
			return errShortField
		}
		if name := t[at+1 : tagAt]; len(name) <= len("BCC") && summary != nil {
			summary.HasCC = summary.HasCC || string(name) == "CC"
			summary.HasBCC = summary.HasBCC || string(name) == "BCC"
		}
		if at, err = validateField(t, tagAt, depth); err != nil {
			return err
		}
	}
	return nil
}

// validateField checks the field at b[at:], where b is a table or array of the
// given depth, and returns where it ends.
func validateField(b []byte, at, depth int) (end int, err error) {
	tag := b[at]
	start, end := fieldLayouts[tag].span(b, at+1)
	switch {
	case end <= len(b) && tag != TagTable && tag != TagArray:
	case fieldLayouts[tag] == unknownLayout:
		err = fmt.Errorf("unknown field type %q", tag)
	case end > len(b):
		err = errShortField
	case depth == MaxNesting:
		err = errTooDeep
	case tag == TagTable:
		err = validateTable(b[start:end], depth+1, nil)
	default:
		for start < end && err == nil {
			start, err = validateField(b[:end], start, depth+1)
		}
	}
	return end, err
}

// fieldAt returns the field at b[at:] and where it ends, or 0 if none is there.
func fieldAt(b []byte, at int) (f Field, end int) {
	if at >= len(b) {
		return Field{}, 0
	}
	start, end := fieldLayouts[b[at]].span(b, at+1)
	if end > len(b) {
		return Field{}, 0
	}
	return Field{b[at], b[start:end:end]}, end
}

// All yields each name and field in order, repeated names included.
func (t Table) All() iter.Seq2[[]byte, Field] {
	return func(yield func([]byte, Field) bool) {
		for at := 0; at < len(t); {
			tagAt := at + 1 + int(t[at])
			f, end := fieldAt(t, tagAt)
			if end == 0 || !yield(t[at+1:tagAt:tagAt], f) {
				return
			}
			at = end
		}
	}
}

// All yields each item in order.
func (a Array) All() iter.Seq[Field] {
	return func(yield func(Field) bool) {
		for at := 0; ; {
			f, end := fieldAt(a, at)
			if end == 0 || !yield(f) {
				return
			}
			at = end
		}
	}
}

// Get returns the first field of that name, or the zero Field, which is of no
// type.
func (t Table) Get(name string) (Field, bool) {
	for n, f := range t.All() {
		if string(n) == name {
			return f, true
		}
	}
	return Field{}, false
}

// Sorted returns a copy of t in order of name, so that tables with the same
// entries have the same bytes. Repeated names and nested tables keep their order.
func (t Table) Sorted() Table {
	type entry struct {
		name  []byte
		field Field
	}
	var entries []entry
	for name, f := range t.All() {
		entries = append(entries, entry{name, f})
	}
	slices.SortStableFunc(entries, func(a, b entry) int { return bytes.Compare(a.name, b.name) })
	sorted := slices.Grow(Table(nil), len(t))
	for _, e := range entries {
		sorted = sorted.Append(string(e.name), e.field)
	}
	return sorted
}

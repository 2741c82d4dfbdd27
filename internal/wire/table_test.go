package wire

import (
	"bytes"
	"encoding/json"
	"strings"
	"testing"
	"time"
)

type fieldExample struct {
	encoded string
	value   any
}

func (e fieldExample) field() Field {
	f, _ := fieldAt([]byte(e.encoded), 0)
	return f
}

var everyField = []fieldExample{
	{"t\x01", true},
	{"b\xfe", int8(-2)},
	{"B\xfe", uint8(254)},
	{"s\xff\xfe", int16(-2)},
	{"u\xff\xfe", uint16(65534)},
	{"I\xff\xff\xff\xfe", int32(-2)},
	{"i\xff\xff\xff\xfe", uint32(4294967294)},
	{"l\xff\xff\xff\xff\xff\xff\xff\xfe", int64(-2)},
	{"L\xff\xff\xff\xff\xff\xff\xff\xfe", int64(-2)},
	{"f\x3f\xc0\x00\x00", float32(1.5)},
	{"d\x3f\xf8\x00\x00\x00\x00\x00\x00", 1.5},
	{"D\x02\x00\x00\x01\x3a", Decimal{Scale: 2, Value: 314}},
	{"S\x00\x00\x00\x02hi", "hi"},
	{"x\x00\x00\x00\x02hi", []byte("hi")},
	{"A\x00\x00\x00\x03Vt\x00", []any{nil, false}},
	{"F\x00\x00\x00\x03\x01kV", map[string]any{"k": nil}},
	{"T\x00\x00\x00\x00\x00\x00\x00\x3c", time.Unix(60, 0).UTC()},
	{"V", nil},
}

func tableFrom(t *testing.T, m map[string]any) Table {
	t.Helper()
	table, err := TableOf(m)
	must(t, err)
	return table
}

func TestEveryFieldTypeIsReadAndWritten(t *testing.T) {
	for _, e := range everyField {
		table := Table("\x01n" + e.encoded)
		must(t, table.Validate())
		same(t, "decoded", table.Map(), map[string]any{"n": e.value})
		same(t, "copied", Table{}.Append("n", e.field()), table)
		same(t, "encoded", string(tableFrom(t, table.Map())), strings.Replace(string(table), "nL", "nl", 1))
		for n := 1; n < len(table); n++ {
			refused(t, table[:n].Validate(), FrameError, "ends inside a field")
			same(t, "entries of a cut table", len(table[:n].Map()), 0)
		}
	}
}

func TestBadFieldIsFoundAtAnyDepth(t *testing.T) {
	bad := Table("\x01nU\x00\x01")
	for _, table := range []Table{bad, Table{}.AppendTable("t", bad), Table{}.AppendArray("a", Array{}.AppendBool(true).AppendTable(bad))} {
		refused(t, table.Validate(), FrameError, "unknown field type 'U'")
	}
	// An item may not borrow the bytes that follow its array.
	refused(t, Table{}.AppendArray("a", Array("I\x00")).AppendInt64("b", 1).Validate(), FrameError, "ends inside")
	refused(t, Table("\x01nS\xff\xff\xff\xff").Validate(), FrameError, "ends inside")
}

func TestNestingIsLimited(t *testing.T) {
	for _, wrap := range []func(any) any{
		func(v any) any { return []any{v} },
		func(v any) any { return map[string]any{"n": v} },
	} {
		var value any
		for range MaxNesting - 1 {
			value = wrap(value)
		}
		deepest := tableFrom(t, map[string]any{"n": value})
		must(t, deepest.Validate())
		refused(t, Table{}.AppendTable("n", deepest).Validate(), FrameError, "limit of 64")
		_, err := TableOf(map[string]any{"n": wrap(value)})
		refused(t, err, PreconditionFailed, "limit of 64")
	}
}

func TestFirstOfRepeatedNamesCounts(t *testing.T) {
	table := Table{}.AppendInt64("b", 2).AppendInt64("a", 9).AppendInt64("b", 1)
	f, _ := table.Get("b")
	same(t, "Get", f.String(), "2")
	same(t, "Map", table.Map(), map[string]any{"a": int64(9), "b": int64(2)})
	same(t, "Sorted", table.Sorted(), Table{}.AppendInt64("a", 9).AppendInt64("b", 2).AppendInt64("b", 1))
	_, found := table.Get("c")
	same(t, "found", found, false)
}

func TestFieldsAreEqualWithinAFamilyOfTypes(t *testing.T) {
	classes := [][]any{
		{int8(1), uint8(1), int16(1), uint16(1), int32(1), uint32(1), int64(1)},
		{int8(-1), int16(-1), int32(-1), int64(-1)},
		{uint8(255), int16(255)},
		{float32(1), 1.0},
		{"1", []byte("1")},
		{"", []byte{}},
		{true}, {false}, {0}, {nil}, {time.Unix(1, 0)}, {Decimal{0, 1}},
		{[]any{}}, {[]any{1}}, {map[string]any{}},
	}
	field := func(v any) Field {
		f, _ := tableFrom(t, map[string]any{"n": v}).Get("n")
		return f
	}
	for i, class := range classes {
		for j, other := range classes {
			for _, a := range class {
				if b := other[len(other)-1]; field(a).Equal(field(b)) != (i == j) {
					t.Errorf("%T %v equals %T %v: want %v", a, a, b, b, i == j)
				}
			}
		}
	}
}

func TestAccessorsAnswerOnlyForTheirTypes(t *testing.T) {
	got := map[string]string{}
	for _, e := range everyField {
		f := e.field()
		for name, ok := range map[string]bool{
			"Int": second(f.Int()), "Float": second(f.Float()), "Text": second(f.Text()),
			"Bool": second(f.Bool()), "Table": second(f.Table()), "Array": second(f.Array()),
		} {
			if ok {
				got[name] += string(f.Tag)
			}
		}
	}
	same(t, "tags", got, map[string]string{"Int": "bBsuIilL", "Float": "fd", "Text": "Sx", "Bool": "t", "Table": "F", "Array": "A"})
}

func second[T any](_ T, ok bool) bool { return ok }

func TestBuiltTableEqualsEncodedMap(t *testing.T) {
	now := time.Unix(1e9, 5)
	built := Table{}.AppendArray("a", Array{}.AppendString("s")).AppendBool("b", true).AppendBytes("c", []byte("c")).
		AppendInt64("d", -1).AppendString("e", "e").AppendTable("f", nil).AppendTimestamp("g", now)
	same(t, "table", built, tableFrom(t, map[string]any{
		"a": []any{"s"}, "b": true, "c": "c", "d": -1, "e": "e", "f": map[string]any{}, "g": now,
	}))
}

func TestJSONNumberIsAnIntegerIfWrittenAsOne(t *testing.T) {
	table := tableFrom(t, map[string]any{"a": json.Number("9007199254740993"), "b": json.Number("1.0")})
	same(t, "values", table.Map(), map[string]any{"a": int64(9007199254740993), "b": 1.0})
}

func TestTableOfNamesWhatItCannotEncode(t *testing.T) {
	for cause, m := range map[string]map[string]any{
		`field "a": no field type holds a complex128`: {"a": []any{1i}},
		"1e999 does not fit":                          {"a": json.Number("1e999")},
		"limit of 255 bytes":                          {strings.Repeat("n", 256): 1},
	} {
		_, err := TableOf(m)
		refused(t, err, PreconditionFailed, cause)
	}
}

func FuzzTable(f *testing.F) {
	for _, e := range everyField {
		f.Add([]byte("\x01n" + e.encoded + "\x01a" + e.encoded))
	}
	f.Fuzz(func(t *testing.T, data []byte) {
		table := Table(data)
		var copied Table
		for name, field := range table.All() { // safe on any bytes
			copied = copied.Append(string(name), field)
			same(t, "equal to its copy", field.Equal(Field{field.Tag, bytes.Clone(field.Data)}), true)
		}
		if table.Validate() != nil {
			return
		}
		same(t, "copy", string(copied), string(table))
		same(t, "length when sorted", len(table.Sorted()), len(table))
		must(t, table.Sorted().Validate())
		must(t, tableFrom(t, table.Map()).Validate())
	})
}

package wire

import (
	"errors"
	"math/rand/v2"
	"reflect"
	"strings"
	"testing"
)

// same fails unless got and want are deeply equal; nil and empty differ.
func same[T any](t *testing.T, what string, got, want T) {
	t.Helper()
	if !reflect.DeepEqual(got, want) {
		t.Fatalf("%s:\n got %#v\nwant %#v", what, got, want)
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// refused fails unless err is an *Error with that code whose detail has cause.
func refused(t *testing.T, err error, code ReplyCode, cause string) {
	t.Helper()
	if e, ok := errors.AsType[*Error](err); !ok || e.Code != code || !strings.Contains(e.Detail, cause) {
		t.Fatalf("got %v, want %v naming %q", err, code, cause)
	}
}

// payloadOf checks that frame is one whole frame on channel 258.
func payloadOf(t *testing.T, frame []byte, wantType byte) []byte {
	t.Helper()
	typ, channel, size := ParseFrameHeader(frame)
	same(t, "type, channel, length and end",
		[]int{int(typ), int(channel), len(frame), int(frame[len(frame)-1])},
		[]int{int(wantType), testChannel, int(size) + FrameOverhead, FrameEnd})
	return frame[FrameHeaderSize : len(frame)-1]
}

const testChannel = 0x0102

// source makes seeded random values.
type source struct{ *rand.Rand }

func newSource() source { return source{rand.New(rand.NewPCG(9, 1))} }

func (s source) flip() bool { return s.IntN(2) == 0 }

// text favours the shortest and the longest short string.
func (s source) text() string {
	b := make([]byte, []int{0, 1, 5, 20, MaxShortString}[s.IntN(5)])
	for i := range b {
		b[i] = byte(s.IntN(128))
	}
	return string(b)
}

func (s source) table() (t Table) {
	for range s.IntN(3) {
		t = t.Append(s.text(), everyField[s.IntN(len(everyField))].field())
	}
	return t
}

// fill sets v, a method, BasicProperties or part of one, at random.
func (s source) fill(v reflect.Value) {
	switch v.Kind() {
	case reflect.Struct:
		for i := range v.NumField() {
			s.fill(v.Field(i))
		}
	case reflect.Pointer:
		if s.flip() {
			v.Set(reflect.New(v.Type().Elem()))
			s.fill(v.Elem())
		}
	case reflect.Bool:
		v.SetBool(s.flip())
	case reflect.String:
		v.SetString(s.text())
	case reflect.Slice:
		v.SetBytes(s.table())
	default:
		v.SetUint(s.Uint64())
	}
}

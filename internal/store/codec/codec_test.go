package codec

import (
	"errors"
	"math"
	"testing"
)

func TestValuesReadBackAndAnyCutFails(t *testing.T) {
	type values struct {
		flag       bool
		large      uint64
		n          int64
		word       uint64
		text, data string
	}
	want := values{true, math.MaxUint64, math.MaxInt64, 1 << 63, "text", "\x00data"}
	var w Writer
	w.Bool(want.flag)
	w.Uint(want.large)
	w.Int(want.n)
	w.Word(want.word)
	w.Text(want.text)
	w.Bytes([]byte(want.data))
	for cut := range len(w) + 1 {
		r := Reader{Rest: w[:cut:cut]}
		got := values{r.Bool(), r.Uint(), r.Int(), r.Word(), r.Text(), string(r.Bytes())}
		if whole := cut == len(w); r.More() || whole != (r.Err == nil) || whole != (got == want) {
			t.Fatalf("%d of %d bytes gave %+v, %v", cut, len(w), got, r.Err)
		}
	}
}

// A count is what callers allocate by.
func TestNumbersPastTheirLimitsFail(t *testing.T) {
	for name, read := range map[string]func(*Reader) int64{
		"Count": func(r *Reader) int64 { return int64(r.Count()) },
		"Int":   (*Reader).Int,
		"UpTo":  func(r *Reader) int64 { return r.UpTo(10) },
	} {
		var w Writer
		w.Uint(1 << 63)
		w.Text("more")
		r := Reader{Rest: w}
		if got := read(&r); got != 0 || !errors.Is(r.Err, ErrMalformed) || r.More() {
			t.Errorf("%s gave %d, %v", name, got, r.Err)
		}
	}
}

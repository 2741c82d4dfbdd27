package route

import (
	"errors"
	"fmt"
	"math"
	"runtime"
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/wire"
)

type values = map[string]any

func table(m values) wire.Table {
	t, err := wire.TableOf(m)
	if err != nil {
		panic(err)
	}
	return t
}

func newMatcher(tb testing.TB, kind string) Matcher[int] {
	tb.Helper()
	m, ok := New[int](kind)
	if !ok {
		tb.Fatalf("no matcher for %s", kind)
	}
	return m
}

// expectMatch checks a message against an exchange with one binding.
func expectMatch(t *testing.T, kind string, b binding, m message, want bool) {
	t.Helper()
	matcher := newMatcher(t, kind)
	matcher.Bind(b.key, b.args, 7)
	if got := matcher.Match([]byte(m.key), m.headers, nil); len(got) > 1 || (len(got) == 1) != want {
		t.Errorf("binding %.80q %v, message %.80q %v: got %v, want a match: %v", b.key, b.args.Map(), m.key, m.headers.Map(), got, want)
	}
}

func TestUnknownExchangeTypeHasNoMatcher(t *testing.T) {
	for _, kind := range []string{"", "Direct", "x-consistent-hash"} {
		if _, ok := New[int](kind); ok {
			t.Errorf("%q has a matcher", kind)
		}
	}
}

func TestTopicMatchesWholeWords(t *testing.T) {
	for pattern, keys := range map[string]map[string]bool{
		"":          {"": true, "a": false, ".": false},
		"#":         {"": true, "a.b": true, ".": true},
		"*":         {"": false, "a": true, "#": true, "a.b": false},
		"#.*":       {"": false, "a": true, "a.b.c": true},
		"a.#":       {"a": true, "a.": true, "ab": false},
		"#.a":       {"a": true, "a.a.a": true, "a.b": false},
		"#.#":       {"": true, "a": true, "a.b": true},
		"a.*":       {"a.": true, "a": false, "A.b": false},
		"a.*.b":     {"a..b": true, "a.b": false},
		"*.*":       {".": true},
		"a.#.b":     {"a.b": true, "a.b.b": true, "a.b.c": false},
		"#.a.#.b.#": {"a.b": true, "a.a.b.b": true, "b.a": false},
		"a*":        {"a*": true, "ab": false},
		"a.b":       {"a.*": false, "#": false},
	} {
		for key, want := range keys {
			expectMatch(t, Topic, binding{key: pattern}, message{key: key}, want)
		}
	}
}

// Backtracking would not finish these.
func TestTopicCopesWithPatternsAndKeysFullOfWildcards(t *testing.T) {
	for _, c := range []struct{ pattern, key string }{
		{strings.Repeat("#.", 127), strings.Repeat("a.", 127)},
		{strings.Repeat("#.", 127), strings.Repeat("#.", 127)},
		{strings.Repeat("#.a.", 63), strings.Repeat("a.", 127)},
		{strings.Repeat("#.*.", 63), strings.Repeat(".", 5000)}, // a CC key can be this long
	} {
		expectMatch(t, Topic, binding{key: c.pattern + "z"}, message{key: c.key + "z"}, true)
		expectMatch(t, Topic, binding{key: c.pattern + "z"}, message{key: c.key + "y"}, false)
	}
}

func TestHeadersMatchByMode(t *testing.T) {
	for _, c := range []struct {
		args, headers values
		want          bool
	}{
		{values{"a": 1, "b": 2}, values{"a": 1, "b": 2, "c": 3}, true},
		{values{"a": 1, "b": 2}, values{"a": 1}, false},
		{values{"x-match": "any", "a": 1, "b": 2}, values{"b": 2}, true},
		{values{"x-match": "any", "a": 1, "b": 2}, values{"a": 1, "b": 2}, true},
		{values{"x-match": "any", "a": 1, "b": 2}, values{"a": 2}, false},
		{values{"x-match": "all", "x-a": 1}, nil, true},
		{values{"x-match": "any", "x-a": 1}, values{"x-a": 1}, false},
		{values{"x-match": "all-with-x", "x-a": 1}, nil, false},
		{values{"x-match": "all-with-x", "x-a": 1}, values{"x-a": 1}, true},
		{values{"x-match": "any-with-x", "x-a": 1}, values{"x-a": 1}, true},
		{values{"x-match": "any-with-x"}, values{"x-match": "any-with-x"}, false},
		{values{"a": nil}, values{"a": "anything"}, true},
		{values{"a": nil}, values{"b": nil}, false},
		{values{"a": int8(1)}, values{"a": uint32(1)}, true},
		{values{"a": "1"}, values{"a": []byte("1")}, true},
		{values{"a": 1}, values{"a": 1.0}, false},
		{values{"a": 1}, values{"a": "1"}, false},
	} {
		expectMatch(t, Headers, binding{args: table(c.args)}, message{headers: table(c.headers)}, c.want)
	}
}

func TestOnlyAHeadersExchangeChecksXMatch(t *testing.T) {
	for _, mode := range []any{"all", "any", "all-with-x", "any-with-x"} {
		if err := CheckBinding(Headers, table(values{"x-match": mode})); err != nil {
			t.Errorf("%v: %v", mode, err)
		}
	}
	for _, mode := range []any{"ALL", "", 1, nil, []byte("all")} {
		args := table(values{"x-match": mode})
		err := CheckBinding(Headers, args)
		if e, ok := errors.AsType[*wire.Error](err); !ok || e.Code != wire.PreconditionFailed || !strings.Contains(e.Detail, "x-match") {
			t.Errorf("%v: got %v, want 406 naming x-match", mode, err)
		}
		if err := CheckBinding(Topic, args); err != nil {
			t.Errorf("%v on a topic exchange: %v", mode, err)
		}
	}
}

// workload is a shape of table: its ith binding, and a message that matches it.
type workload struct {
	name, kind string
	nth        func(i int) (binding, message)
}

func byKey(pattern, key string) func(int) (binding, message) {
	return func(i int) (binding, message) {
		fill := strings.NewReplacer("N", fmt.Sprint(i), "H", fmt.Sprint(i/100), "L", fmt.Sprint(i%100)).Replace
		return binding{key: fill(pattern)}, message{key: fill(key)}
	}
}

func byHeaders(mode string, nth func(i int) (a, b int)) func(int) (binding, message) {
	return func(i int) (binding, message) {
		a, b := nth(i)
		headers := table(values{"region": fmt.Sprint("r", a), "tenant": fmt.Sprint("t", b)})
		return binding{args: slices.Clone(headers).AppendString("x-match", mode)}, message{headers: headers}
	}
}

// selective are the workloads in which a message matches one binding.
var selective = []workload{
	{"direct", Direct, byKey("orders.N", "orders.N")},
	{"topic/star", Topic, byKey("orders.*.tN", "orders.eu.tN")},
	{"topic/star-and-hash", Topic, byKey("sH.*.tL.#", "sH.eu.tL.order.created")},
	{"topic/two-hashes", Topic, byKey("#.tN.#", "orders.eu.tN.created")},
	{"headers/first-shared", Headers, byHeaders("all", func(i int) (int, int) { return 0, i })},
	{"headers/second-shared", Headers, byHeaders("all", func(i int) (int, int) { return i, 0 })},
	{"headers/grid", Headers, byHeaders("all", func(i int) (int, int) { return i / 100, i % 100 })},
	{"headers/any", Headers, byHeaders("any", func(i int) (int, int) { return i, i })},
}

var workloads = append([]workload{
	{"fanout", Fanout, byKey("", "")},
	{"direct/one-key", Direct, byKey("orders", "orders")},
}, selective...)

func (w workload) bind(m Matcher[int], n int) {
	for i := range n {
		b, _ := w.nth(i)
		m.Bind(b.key, b.args, i)
	}
}

func TestMatchDoesNotAllocate(t *testing.T) {
	for _, w := range workloads {
		m := newMatcher(t, w.kind)
		w.bind(m, 200)
		_, msg := w.nth(150)
		key, out := []byte(msg.key), make([]int, 0, 200)
		// The best of many, since the race detector empties pools at random.
		fewest := math.Inf(1)
		for range 30 {
			fewest = min(fewest, testing.AllocsPerRun(1, func() { out = m.Match(key, msg.headers, out[:0]) }))
		}
		if fewest != 0 || !slices.Contains(out, 150) {
			t.Errorf("%s: %v allocations to find %v", w.name, fewest, out)
		}
	}
}

func liveHeap() int {
	var stats runtime.MemStats
	runtime.GC()
	runtime.GC() // the second frees what the first took from pools
	runtime.ReadMemStats(&stats)
	return int(stats.HeapAlloc)
}

func TestMemoryFollowsTheNumberOfBindings(t *testing.T) {
	const peak, kept, bytesPerBinding = 10000, 20, 400
	for _, w := range workloads {
		before := liveHeap()
		m := newMatcher(t, w.kind)
		w.bind(m, peak)
		full := liveHeap() - before
		for i := kept; i < peak; i++ {
			b, _ := w.nth(i)
			m.Unbind(b.key, b.args, i)
		}
		left := liveHeap() - before
		runtime.KeepAlive(m)
		t.Logf("%s: %d bytes a binding, %d bytes left", w.name, full/peak, left)
		if full > peak*bytesPerBinding || left > full/10 {
			t.Errorf("%s: %d bindings take %d bytes, and the last %d of them %d", w.name, peak, full, kept, left)
		}
	}
}

func BenchmarkMatch(b *testing.B) {
	for _, w := range selective {
		for _, n := range []int{10, 1000, 10000} {
			b.Run(fmt.Sprintf("%s/bindings=%d", w.name, n), func(b *testing.B) {
				m := newMatcher(b, w.kind)
				w.bind(m, n)
				// Messages range over the whole table, out of order.
				keys, headers := make([][]byte, n), make([]wire.Table, n)
				for i := range n {
					_, msg := w.nth(i * 7919 % n)
					keys[i], headers[i] = []byte(msg.key), msg.headers
				}
				var out []int
				for i := 0; b.Loop(); i++ {
					if i == n {
						i = 0
					}
					if out = m.Match(keys[i], headers[i], out[:0]); len(out) != 1 {
						b.Fatalf("matched %v", out)
					}
				}
			})
		}
	}
}

func BenchmarkUnbindAndBind(b *testing.B) {
	for _, w := range workloads {
		for _, n := range []int{100, 100000} {
			b.Run(fmt.Sprintf("%s/bindings=%d", w.name, n), func(b *testing.B) {
				m := newMatcher(b, w.kind)
				w.bind(m, n)
				middle, _ := w.nth(n / 2)
				for b.Loop() {
					m.Unbind(middle.key, middle.args, n/2)
					m.Bind(middle.key, middle.args, n/2)
				}
			})
		}
	}
}

package route

import (
	"slices"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/wire"
)

// FuzzMatchers binds two keys with any arguments, and compares each kind of
// matcher with its plain rule.
func FuzzMatchers(f *testing.F) {
	some := wire.Table{}.AppendString("k", "v").AppendInt64("x-n", 1)
	f.Add("a.*.#", "#.b.#", []byte(some), "a.b.c", []byte(some))
	f.Add("", "#..*", []byte(slices.Clone(some).AppendString("x-match", "any-with-x")), "..", []byte(wire.Table{}.AppendInt64("x-n", 1)))
	f.Fuzz(func(t *testing.T, first, second string, args []byte, key string, headers []byte) {
		const mostWords = 10 // the plain rule takes exponential time
		msg, bound := message{key, headers}, []binding{{first, args}, {second, nil}}
		if msg.headers.Validate() != nil || bound[0].args.Validate() != nil ||
			max(strings.Count(first, "."), strings.Count(second, "."), strings.Count(key, ".")) >= mostWords {
			return
		}
		for kind, rule := range rules {
			if CheckBinding(kind, args) != nil {
				continue
			}
			m, want := newMatcher(t, kind), []int(nil)
			for handle, b := range bound {
				if m.Bind(b.key, b.args, handle); rule(b, msg) {
					want = append(want, handle)
				}
			}
			got := m.Match([]byte(key), msg.headers, nil)
			if slices.Sort(got); !slices.Equal(got, want) {
				t.Fatalf("%s matches bindings %v, want %v", kind, got, want)
			}
			for handle, b := range bound {
				m.Unbind(b.key, b.args, handle)
			}
			if !holdsNothing(m) {
				t.Fatalf("after the last Unbind, %s holds %+v", kind, m)
			}
		}
	})
}

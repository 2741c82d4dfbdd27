package route

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"sync"
	"testing"

	"github.com/leveret-mq/leveret/internal/wire"
)

type binding struct {
	key  string
	args wire.Table
}

type message struct {
	key     string
	headers wire.Table
}

// rules say, plainly and slowly, whether one binding matches a message.
var rules = map[string]func(binding, message) bool{
	Fanout:  func(binding, message) bool { return true },
	Direct:  func(b binding, m message) bool { return b.key == m.key },
	Topic:   func(b binding, m message) bool { return wordsMatch(patternWords(b.key), patternWords(m.key)) },
	Headers: headersMatch,
}

func wordsMatch(pattern, key []string) bool {
	switch {
	case len(pattern) == 0:
		return len(key) == 0
	case pattern[0] == "#":
		return wordsMatch(pattern[1:], key) || len(key) > 0 && wordsMatch(pattern, key[1:])
	}
	return len(key) > 0 && (pattern[0] == "*" || pattern[0] == key[0]) && wordsMatch(pattern[1:], key[1:])
}

func headersMatch(b binding, m message) bool {
	modeField, _ := b.args.Get("x-match")
	mode := string(modeField.Data)
	hits, misses := 0, 0
	for nameBytes := range b.args.All() {
		name := string(nameBytes)
		if name == "x-match" || strings.HasPrefix(name, "x-") && !strings.HasSuffix(mode, "-with-x") {
			continue
		}
		want, _ := b.args.Get(name)
		if got, ok := m.headers.Get(name); ok && (want.Tag == wire.TagVoid || want.Equal(got)) {
			hits++
		} else {
			misses++
		}
	}
	if strings.HasPrefix(mode, "any") {
		return hits > 0
	}
	return misses == 0
}

// model drives a matcher at random beside a plain list of its bindings. Words,
// names and values are few, so that bindings overlap and messages match.
type model struct {
	*rand.Rand
	kind    string
	matcher Matcher[int]
	bound   []binding // by handle
	live    []int
	names   []string
}

func pick[T any](r *rand.Rand, from ...T) T { return from[r.IntN(len(from))] }

func (m *model) key() string {
	words := make([]string, m.IntN(7))
	for i := range words {
		words[i] = pick(m.Rand, "a", "a", "b", "", "*", "#", "#", "a#")
	}
	return strings.Join(words, ".")
}

var fields = table(values{
	"1": int8(1), "2": 1, "3": uint16(1), "4": 1.0, "5": "1", "6": []byte("1"), "7": "", "8": nil, "9": nil,
})

func (m *model) table(most int) (t wire.Table) {
	for range m.IntN(most + 1) {
		f, _ := fields.Get(fmt.Sprint(1 + m.IntN(9)))
		t = t.Append(pick(m.Rand, m.names...), f)
	}
	return t
}

func (m *model) bind() {
	b := binding{m.key(), m.table(3)}
	if mode := pick(m.Rand, "", "all", "any", "all-with-x", "any-with-x"); mode != "" {
		b.args = b.args.AppendString("x-match", mode)
	}
	if len(m.bound) > 0 && m.IntN(4) == 0 {
		b = m.bound[0] // crowd one spot
	}
	m.matcher.Bind(b.key, b.args, len(m.bound))
	m.live, m.bound = append(m.live, len(m.bound)), append(m.bound, b)
}

func (m *model) unbind() {
	i := m.IntN(len(m.live))
	handle := m.live[i]
	m.live = slices.Delete(m.live, i, i+1)
	for range 2 { // the second time does nothing
		m.matcher.Unbind(m.bound[handle].key, m.bound[handle].args, handle)
	}
}

// check matches a few messages at once, after what is already in out.
func (m *model) check(t *testing.T) {
	var wg sync.WaitGroup
	for range 2 {
		msg := message{pick(m.Rand, m.key(), m.bound[0].key), m.table(2 * len(m.names))}
		wg.Go(func() {
			want := []int{-1, -1}
			for _, handle := range m.live {
				if rules[m.kind](m.bound[handle], msg) {
					want = append(want, handle)
				}
			}
			got := m.matcher.Match([]byte(msg.key), msg.headers, []int{-1, -1})
			if slices.Sort(got[2:]); !slices.Equal(got, want) {
				t.Errorf("key %q, headers %q:\n got %v\nwant %v", msg.key, msg.headers, got, want)
			}
		})
	}
	wg.Wait()
}

func TestMatchersAgreeWithAScanOfTheirBindings(t *testing.T) {
	for kind := range rules {
		for seed := range uint64(8) {
			t.Run(fmt.Sprintf("%s/seed=%d", kind, seed), func(t *testing.T) {
				m := model{Rand: rand.New(rand.NewPCG(seed, 0)), kind: kind, matcher: newMatcher(t, kind), names: []string{"x-a", ""}}
				for i := range seed % 4 * 8 {
					m.names = append(m.names, fmt.Sprint("h", i))
				}
				for _, size := range []int{150, 10, 60, 0} {
					for len(m.live) != size && !t.Failed() {
						if growing, against := len(m.live) < size, m.IntN(5) == 0; growing != against || len(m.live) == 0 {
							m.bind()
						} else {
							m.unbind()
						}
						m.check(t)
					}
				}
				if !t.Failed() && !holdsNothing(m.matcher) {
					t.Errorf("after the last Unbind the matcher holds %+v", m.matcher)
				}
			})
		}
	}
}

func holdsNothing(m Matcher[int]) bool {
	switch m := m.(type) {
	case *fanout[int]:
		return cap(m.bound.members) == 0 && m.bound.position == nil
	case *direct[int]:
		return m.byKey.empty()
	case *topic[int]:
		return m.root.leaf() && m.root.bound.empty()
	case *headers[int]:
		return m.names.empty() && m.root.next.empty() && m.root.bound.empty()
	}
	return false
}

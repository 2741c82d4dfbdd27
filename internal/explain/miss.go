package explain

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/agnivade/levenshtein"

	"github.com/leveret-mq/leveret/internal/route"
	"github.com/leveret-mq/leveret/internal/topology"
	"github.com/leveret-mq/leveret/internal/wire"
)

// mostMisses is how many bindings Nearest returns.
const mostMisses = 5

// Miss is a binding that does not match a message, and the first reason why.
type Miss struct {
	Binding *topology.Binding
	Kind    MissKind
	// Word counts the key's words from 1, and Header names a header.
	Word   int
	Header string
	// Got is what the message has there, and Want what the binding asks for.
	Got, Want string
	// Distance orders misses. Slip says that this one looks like a mistake,
	// rather than a binding for other messages.
	Distance int
	Slip     bool
}

// MissKind is a way in which a binding fails to match.
type MissKind string

// The kinds of miss.
const (
	OtherKey        MissKind = "other-key"
	LetterCase      MissKind = "letter-case"
	WhiteSpace      MissKind = "white-space"
	NotTopic        MissKind = "not-topic"
	PartialWildcard MissKind = "partial-wildcard"
	OtherWord       MissKind = "other-word"
	ExtraWord       MissKind = "extra-word"
	MissingWord     MissKind = "missing-word"
	HeaderMissing   MissKind = "header-missing"
	HeaderValue     MissKind = "header-value"
	HeaderType      MissKind = "header-type"
	NoConditions    MissKind = "no-conditions"
)

// String says why the binding does not match.
func (m Miss) String() string {
	switch m.Kind {
	case LetterCase:
		return "only the case differs, and keys are case-sensitive"
	case WhiteSpace:
		return "only white space at the start or the end differs"
	case NotTopic:
		return "* and # are wildcards only in a topic exchange, and this one is direct"
	case PartialWildcard:
		return fmt.Sprintf("%q is plain text: a wildcard must be a whole word", m.Want)
	case OtherWord:
		return fmt.Sprintf("word %d is %q, not %q", m.Word, m.Got, m.Want)
	case ExtraWord:
		return fmt.Sprintf("the binding has no place for word %d, %q", m.Word, m.Got)
	case MissingWord:
		return fmt.Sprintf("the key lacks %q as word %d", m.Want, m.Word)
	case HeaderMissing:
		if m.Got != "" {
			return fmt.Sprintf("there is no header %q, only %q", m.Header, m.Got)
		}
		return fmt.Sprintf("there is no header %q", m.Header)
	case HeaderValue:
		return fmt.Sprintf("header %q is %q, not %q", m.Header, m.Got, m.Want)
	case HeaderType:
		return fmt.Sprintf("header %q is of type %s, not %s", m.Header, m.Got, m.Want)
	case NoConditions:
		return "x-match asks for any of its conditions, and it has none"
	case OtherKey:
	}
	if m.Distance == 1 {
		return "the key differs by 1 character"
	} else if m.Slip {
		return fmt.Sprintf("the key differs by %d characters", m.Distance)
	}
	return "it is for another key"
}

// Nearest returns the few that come closest of an exchange's bindings, none of
// which matches. It gives up when ctx ends.
func Nearest(ctx context.Context, bindings []*topology.Binding, key string, headers wire.Table) (nearest []Miss) {
	for _, b := range bindings {
		var m Miss
		switch kind := b.Source.Kind(); {
		case ctx.Err() != nil:
			return nil
		case kind == route.Direct:
			m = missOfKey(b.Key, key, b.Source.Name != "")
		case kind == route.Topic:
			m = missOfPattern(b.Key, key)
		case kind == route.Headers:
			m = missOfHeaders(b.Arguments(), headers)
		default:
			return nil // it was bound after the message was routed
		}
		m.Binding = b
		if i, _ := slices.BinarySearchFunc(nearest, m, nearer); i < mostMisses {
			nearest = slices.Insert(nearest[:min(len(nearest), mostMisses-1)], i, m)
		}
	}
	return nearest
}

func nearer(x, y Miss) int {
	if x.Distance != y.Distance {
		return cmp.Compare(x.Distance, y.Distance)
	}
	return byDestination(x.Binding, y.Binding)
}

// Slip returns how many characters apart two names are, and whether that is few
// enough for one to be a misspelling of the other.
func Slip(x, y string) (distance int, likely bool) {
	distance = levenshtein.ComputeDistance(x, y)
	return distance, distance <= min(max(len(x), len(y))/3, 3) || distance == 2 && swapped(x, y)
}

// swapped reports whether two names of four bytes or more differ only in the
// order of two neighbours. That is two edits, but one slip of the fingers.
func swapped(x, y string) bool {
	if len(x) != len(y) || len(x) < 4 {
		return false
	}
	for i := range len(x) - 1 {
		if x[i] != y[i] {
			return x[i] == y[i+1] && x[i+1] == y[i] && x[i+2:] == y[i+2:]
		}
	}
	return false
}

// slipOfForm finds the mistakes that are hard to see, given how to match.
func slipOfForm(bound, key string, matches func(bound, key string) bool) (m Miss, found bool) {
	m = Miss{Got: key, Want: bound, Slip: true}
	if matches(strings.ToLower(bound), strings.ToLower(key)) {
		m.Kind = LetterCase
	} else if matches(strings.TrimSpace(bound), strings.TrimSpace(key)) {
		m.Kind = WhiteSpace
	}
	return m, m.Kind != ""
}

func missOfKey(bound, key string, chosen bool) Miss {
	m, found := slipOfForm(bound, key, func(x, y string) bool { return x == y })
	switch {
	case found:
	case chosen && strings.ContainsAny(bound, "*#") && align(bound, key).Kind == "":
		m.Kind = NotTopic
	default:
		m.Kind = OtherKey
		m.Distance, m.Slip = Slip(bound, key)
	}
	return m
}

func missOfPattern(pattern, key string) Miss {
	if m, found := slipOfForm(pattern, key, func(x, y string) bool { return align(x, y).Kind == "" }); found {
		return m
	}
	return align(pattern, key)
}

// headerCost is the distance of one condition that is plainly for other messages.
const headerCost = 4

func missOfHeaders(arguments, headers wire.Table) Miss {
	unmet, oneIsEnough := route.Unmet(arguments, headers)
	best, sum := Miss{Kind: NoConditions, Distance: 2 * headerCost}, 0
	for i, name := range unmet {
		want, _ := arguments.Get(name)
		m := missOfHeader(name, want, headers)
		if sum += m.Distance; i == 0 || m.Distance < best.Distance {
			best = m
		}
	}
	if !oneIsEnough && len(unmet) > 1 {
		best.Distance, best.Slip = sum, false
	}
	return best
}

func missOfHeader(name string, want wire.Field, headers wire.Table) Miss {
	m := Miss{Kind: HeaderMissing, Header: name, Distance: headerCost + 1}
	got, present := headers.Get(name)
	switch {
	case !present:
		for other := range headers.All() {
			if distance, slip := Slip(strings.ToLower(name), strings.ToLower(string(other))); slip && distance < m.Distance {
				m.Got, m.Distance, m.Slip = string(other), distance, true
			}
		}
	case got.String() == want.String():
		m.Kind, m.Got, m.Want, m.Distance, m.Slip = HeaderType, typeOf(got), typeOf(want), 0, true
	default:
		const longest = wire.MaxShortString // beyond which the comparison would cost too much
		m.Kind, m.Got, m.Want = HeaderValue, fmt.Sprintf("%.*s", longest, got), fmt.Sprintf("%.*s", longest, want)
		m.Distance, m.Slip = Slip(m.Got, m.Want)
		m.Distance = min(m.Distance, headerCost)
	}
	return m
}

// typeOf names the family of types within which the matcher compares.
func typeOf(f wire.Field) string {
	tag, _, _ := f.Canonical()
	return map[byte]string{
		wire.TagString: "string", wire.TagInt64: "integer", wire.TagFloat64: "float", wire.TagBool: "boolean", wire.TagDecimal: "decimal",
		wire.TagTimestamp: "timestamp", wire.TagArray: "array", wire.TagTable: "table", wire.TagVoid: "void",
	}[tag]
}

package explain

import "strings"

// The distances of a word too many or too few, and at most of another word.
const (
	gapCost  = 3
	wordCost = 2*gapCost - 1
)

// align finds the fewest changes that would make a topic pattern match a key, and
// returns the first of them with the distance of all. The Kind is empty if there
// are none.
func align(pattern, key string) Miss {
	want, got := words(pattern), words(key)
	// rest[j] is the answer for the pattern from word i on and the key from word j
	// on, and next[j] that for the pattern from word i+1 on.
	rest, next := make([]Miss, len(got)+1), make([]Miss, len(got)+1)
	for i := len(want); i >= 0; i-- {
		for j := len(got); j >= 0; j-- {
			var best Miss
			offered := false
			offer := func(change, then Miss) {
				if change.Kind == "" {
					change = then
				} else if then.Kind != "" {
					change.Distance, change.Slip = change.Distance+then.Distance, false
				}
				if !offered || change.Distance < best.Distance {
					best, offered = change, true
				}
			}
			if i < len(want) && want[i] == "#" {
				if offer(Miss{}, next[j]); j < len(got) {
					offer(Miss{}, rest[j+1])
				}
			} else {
				if i < len(want) && j < len(got) {
					offer(missOfWord(want[i], got[j], j+1), next[j+1])
				}
				if j < len(got) {
					offer(Miss{Kind: ExtraWord, Word: j + 1, Got: got[j], Distance: gapCost}, rest[j+1])
				}
				if i < len(want) {
					offer(Miss{Kind: MissingWord, Word: j + 1, Want: want[i], Distance: gapCost}, next[j])
				}
			}
			rest[j] = best
		}
		rest, next = next, rest
	}
	return next[0]
}

// words splits a key as a topic exchange does: the empty key has none.
func words(key string) []string {
	if key == "" {
		return nil
	}
	return strings.Split(key, ".")
}

func missOfWord(want, got string, word int) Miss {
	if want == "*" || want == got {
		return Miss{}
	}
	m := Miss{Kind: OtherWord, Word: word, Got: got, Want: want}
	if at := strings.IndexAny(want, "*#"); at >= 0 && strings.HasPrefix(got, want[:at]) && strings.HasSuffix(got, want[at+1:]) {
		m.Kind, m.Distance, m.Slip = PartialWildcard, 1, true
		return m
	}
	m.Distance, m.Slip = Slip(want, got)
	m.Distance = min(m.Distance, wordCost)
	return m
}

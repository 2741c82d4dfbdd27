package stats

import (
	"cmp"
	"slices"
)

// Rank returns the indexes of the n lowest keys in order, or of the n highest.
// Equal keys keep their order. It sorts only the keys that might be among those
// n, so the first pages of a long listing cost little more than one pass.
func Rank(keys []float64, descending bool, n int) []int {
	type entry struct {
		key   float64
		index int
	}
	if n = min(n, len(keys)); n <= 0 {
		return nil
	}
	best, full := make([]entry, 0, min(2*n, len(keys))), false
	trim := func() {
		slices.SortFunc(best, func(a, b entry) int {
			if a.key != b.key {
				return cmp.Compare(a.key, b.key)
			}
			return a.index - b.index
		})
		best, full = best[:n], true
	}
	// Keys often rise or fall along a listing. A stride that is coprime to its
	// length meets them in no such order, so that most are turned away at once.
	stride := 1
	if len(keys) > cap(best) {
		for stride = len(keys) * 5 / 8; gcd(stride, len(keys)) != 1; {
			stride++
		}
	}
	for i, left := 0, len(keys); left > 0; i, left = (i+stride)%len(keys), left-1 {
		e := entry{keys[i], i}
		if descending {
			e.key = -e.key
		}
		if full && (e.key > best[n-1].key || e.key == best[n-1].key && i > best[n-1].index) {
			continue
		}
		if best = append(best, e); len(best) == cap(best) && left > 1 {
			trim()
		}
	}
	trim()
	indexes := make([]int, n)
	for i, e := range best {
		indexes[i] = e.index
	}
	return indexes
}

func gcd(a, b int) int {
	for b != 0 {
		a, b = b, a%b
	}
	return a
}

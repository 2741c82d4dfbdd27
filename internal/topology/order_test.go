package topology

import (
	"maps"
	"math/rand/v2"
	"slices"
	"strconv"
	"testing"
)

func TestSortedListingFollowsEveryChange(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	var r registry[int]
	model := map[string]*int{}
	for round := range 200 {
		changes := random.IntN(40)
		if round%50 == 49 {
			changes += changesKept
		}
		for range changes {
			if name := strconv.Itoa(random.IntN(100)); random.IntN(3) == 0 {
				r.remove(name)
				delete(model, name)
			} else {
				model[name] = new(int)
				r.put(name, model[name])
			}
		}
		got := r.sorted()
		if want := slices.Sorted(maps.Keys(model)); !slices.Equal(got.Names, want) {
			t.Fatalf("round %d: names %v, want %v", round, got.Names, want)
		}
		if !slices.EqualFunc(got.Names, got.Items, func(name string, item *int) bool { return model[name] == item }) {
			t.Fatalf("round %d: an item is stale", round)
		}
	}
}

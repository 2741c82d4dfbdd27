package brokertest

import (
	"fmt"
	"math/rand/v2"
	"os"
	"strconv"
	"strings"
	"testing"
)

const seedsVariable = "LEVERET_TEST_SEEDS"

// Seeds runs test once for each seed, in parallel subtests: from 1 to usual, or
// to short under -short. LEVERET_TEST_SEEDS=200 asks for the first 200 instead,
// and LEVERET_TEST_SEEDS=57-57 for that range. A seed fixes what clients do, but
// not how the broker's goroutines interleave, so a failure may need -count.
func Seeds(t *testing.T, usual, short int, test func(t *testing.T, rng *rand.Rand)) {
	t.Helper()
	first, last := 1, usual
	if testing.Short() {
		last = short
	}
	if text := os.Getenv(seedsVariable); text != "" {
		from, to, isRange := strings.Cut(text, "-")
		if !isRange {
			from, to = "1", text
		}
		first, _ = strconv.Atoi(from)
		last, _ = strconv.Atoi(to)
		if first < 1 || last < first {
			t.Fatalf("%s is %q, not a count such as 200 or a range such as 57-60", seedsVariable, text)
		}
	}
	for seed := first; seed <= last; seed++ {
		t.Run(fmt.Sprint("seed=", seed), func(t *testing.T) {
			t.Parallel()
			test(t, rand.New(rand.NewPCG(uint64(seed), 0)))
		})
	}
}

// Pick returns one of the choices.
func Pick[T any](rng *rand.Rand, choices ...T) T { return choices[rng.IntN(len(choices))] }

// Body returns a body of at least size bytes that begins with its number, and
// has no stretch in common with another number's.
func Body(number, size int) []byte {
	unit := fmt.Sprintf("%d;", number)
	return []byte(strings.Repeat(unit, size/len(unit)+1)[:max(size, len(unit))])
}

// NumberOf returns the number that Body was given, or -1 if it did not make this body.
func NumberOf(body string) int {
	digits, _, _ := strings.Cut(body, ";")
	number, err := strconv.Atoi(digits)
	if err != nil || body != string(Body(number, len(body))) {
		return -1
	}
	return number
}

package explain

import (
	"math/rand/v2"
	"strings"
	"testing"

	"github.com/leveret-mq/leveret/internal/route"
)

func TestAlignFindsNoChangeExactlyWhenTheMatcherMatches(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	phrase := func() string {
		vocabulary, words := []string{"a", "b", "ab", "", "*", "#", "a*"}, make([]string, random.IntN(5))
		for i := range words {
			words[i] = vocabulary[random.IntN(len(vocabulary))]
		}
		return strings.Join(words, ".")
	}
	for range 20_000 {
		pattern, key := phrase(), phrase()
		matcher, _ := route.New[bool](route.Topic)
		matcher.Bind(pattern, nil, true)
		m, matches := align(pattern, key), len(matcher.Match([]byte(key), nil, nil)) > 0
		if (m.Kind == "") != matches || (m.Distance == 0) != matches {
			t.Fatalf("%q against %q: the matcher says %t, and align %+v", pattern, key, matches, m)
		}
	}
}

//nolint:misspell // The slips are what is tested.
func TestASlipIsSmallForTheLengthOfTheName(t *testing.T) {
	for pair, want := range map[[2]string]bool{
		{"orders", "order"}: true, {"order.created", "order.craeted"}: true, {"eu", "us"}: false, {"a", "b"}: false,
		{"paid", "sent"}: false, {"order.created", "order.refunded"}: false,
		{"dead", "daed"}: true, {"mail", "mali"}: true, {"dead", "dual"}: false, {"eu", "ue"}: false,
	} {
		if _, got := Slip(pair[0], pair[1]); got != want {
			t.Errorf("%q is a slip: %t, want %t", pair, got, want)
		}
	}
}

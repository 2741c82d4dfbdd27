package cli

import (
	"strings"
	"testing"
	"time"
)

func TestTimesMayBeGivenInDays(t *testing.T) {
	for text, want := range map[string]time.Duration{"7d": 168 * time.Hour, "1d12h": 36 * time.Hour, "7d0h": 168 * time.Hour, "500ms": time.Second / 2} {
		var grammar struct {
			Age     time.Duration
			Timeout *time.Duration
		}
		if _, err := newParser(&grammar).Parse([]string{"--age", text, "--timeout", text}); err != nil || grammar.Age != want || *grammar.Timeout != want {
			t.Errorf("%s is %v, with error %v; want %v", text, grammar.Age, err, want)
		}
	}
	for _, text := range []string{"7days", "10", "d", ""} {
		if _, err := parseDuration(text); err == nil || !strings.Contains(err.Error(), "such as") {
			t.Errorf("%q gave error %v, want one with examples", text, err)
		}
	}
}

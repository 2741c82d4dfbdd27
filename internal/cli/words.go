package cli

import (
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/dustin/go-humanize/english"
)

type integer interface {
	~int | ~int32 | ~int64 | ~uint32 | ~uint64
}

// count writes 1,234,567.
func count[N integer](n N) string { return humanize.Comma(int64(n)) }

// counted writes "1 message" or "1,234 messages".
func counted[N integer](n N, noun string) string {
	return count(n) + " " + english.PluralWord(int(n), noun, "")
}

// size writes 200 B or 1.5 MiB.
func size[N integer](bytes N) string { return humanize.IBytes(uint64(max(bytes, 0))) }

// rate writes a number of things a second: 0, 0.4 or 12,500.
func rate(perSecond float64) string {
	if perSecond >= 100 {
		return count(int64(perSecond + 0.5))
	}
	return strings.TrimSuffix(strconv.FormatFloat(perSecond, 'f', 1, 64), ".0")
}

// span writes a length of time to two units: 250ms, 42s, 5m3s, 2h10m or 3d4h.
func span(d time.Duration) string {
	const day = 24 * time.Hour
	switch {
	case d >= day:
		return fmt.Sprintf("%dd%dh", d/day, d%day/time.Hour)
	case d >= time.Hour:
		return fmt.Sprintf("%dh%dm", d/time.Hour, d%time.Hour/time.Minute)
	case d >= time.Second:
		return d.Truncate(time.Second).String()
	}
	return d.Truncate(time.Millisecond).String()
}

// when returns text if it applies, and otherwise nothing.
func when(applies bool, text string) string {
	if applies {
		return text
	}
	return ""
}

// joined puts a separator between the parts that are not empty.
func joined(separator string, parts ...string) string {
	return strings.Join(slices.DeleteFunc(slices.Clone(parts), func(part string) bool { return part == "" }), separator)
}

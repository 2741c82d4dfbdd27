package cli

import (
	"encoding/csv"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"
	"unicode"
	"unicode/utf8"
)

// printCSV prints plain numbers, and times in UTC.
func (r *capacityReport) printCSV(out *output) error {
	// Without this mark, Excel takes UTF-8 for the local code page.
	if slices.ContainsFunc(r.Items, func(f capacityFigures) bool { return utf8.RuneCountInString(f.VHost+f.Name) < len(f.VHost+f.Name) }) {
		fmt.Fprint(out.Out, "\uFEFF")
	}
	w := csv.NewWriter(out.Out)
	headings := []string{"kind", "vhost", "name", "since"}
	for _, m := range capacityMeasures {
		headings = append(headings, m.field+"_now", m.field+"_average", m.field+"_peak", m.field+"_peak_at")
	}
	_ = w.Write(append(headings, "drains_in", "disk_full_in")) // Error has the first failure
	write := func(kind string, f *capacityFigures) {
		if f == nil {
			return
		}
		cells := []string{kind, csvText(f.VHost), csvText(f.Name), csvTime(r.Since)}
		for _, u := range f.usages() {
			cells = append(cells, csvNumber(&u.Now), csvNumber(&u.Average), strconv.FormatInt(u.Peak, 10), csvTime(u.PeakAt))
		}
		_ = w.Write(append(cells, csvNumber(f.DrainsIn), csvNumber(f.DiskFullIn)))
	}
	write("node", r.Node)
	write("vhost", r.Total)
	for i := range r.Items {
		write("queue", &r.Items[i])
	}
	w.Flush()
	return w.Error()
}

// csvText keeps a spreadsheet from taking a name for a formula, a number or a
// date, by putting an apostrophe before one that begins like any of them. Some
// spreadsheets also split at a semicolon, where a formula could then begin.
func csvText(name string) string {
	name = printable(name)
	for _, sign := range []string{"=", "+", "-", "@", `"`} {
		name = strings.ReplaceAll(name, ";"+sign, ";'"+sign)
	}
	first, _ := utf8.DecodeRuneInString(name)
	if name == "" || name == "/" || unicode.IsLetter(first) && !strings.EqualFold(name, "true") && !strings.EqualFold(name, "false") {
		return name
	}
	return "'" + name
}

func csvNumber(n *float64) string {
	if n == nil {
		return ""
	}
	return strconv.FormatFloat(*n, 'f', -1, 64)
}

func csvTime(t time.Time) string { return when(!t.IsZero(), t.UTC().Format(time.RFC3339)) }

package main

import (
	"fmt"
	"math"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/perf"
)

// The goals of the rows that wait for the disk assume so many syncs a second.
// On a slower disk they are a share of what it can do, if that is less.
const (
	assumedSyncs = 5000
	diskShare    = 0.9
)

// absent stands for a figure that was not measured.
const absent = "–"

// A verdict is the figures of a metric, in words.
type verdict struct {
	leveret, rabbitMQ, ratio, goal, met string
}

func judge(m metric, f figures) verdict {
	leveret, rabbit := median(f.Leveret.Runs), median(f.RabbitMQ.Runs)
	ratio := leveret / rabbit
	if !m.isRate() {
		ratio = rabbit / leveret
	}
	v := verdict{leveret: m.unit.format(leveret), rabbitMQ: m.unit.format(rabbit), ratio: formatRatio(ratio)}

	met := ratio >= m.times
	v.goal = formatRatio(m.times)
	syncs := median(f.Syncs)
	switch disk := diskShare * syncs / m.syncs; {
	case m.limit > 0:
		v.goal, met = m.unit.format(m.limit), leveret <= m.limit
	case syncs < assumedSyncs && (math.IsNaN(rabbit) || disk < m.times*rabbit):
		v.goal, met = perf.FormatCount(disk)+"/s (disk)", leveret >= disk
	case math.IsNaN(ratio):
		v.met = absent
		return v
	}
	if v.met = "no"; met {
		v.met = "yes"
	}
	return v
}

func (m metric) isRate() bool { return m.unit == perSecond }

func (u unit) format(n float64) string {
	switch {
	case math.IsNaN(n):
		return absent
	case u == inBytes:
		return perf.FormatBytes(n)
	case u == inNanoseconds:
		return perf.FormatDuration(time.Duration(n))
	}
	// Runs differ too much for a fourth digit to mean anything.
	n, _ = strconv.ParseFloat(strconv.FormatFloat(n, 'g', 3, 64), 64)
	return perf.FormatCount(n)
}

func formatRatio(ratio float64) string {
	if !(ratio > 0) || math.IsInf(ratio, 0) {
		return absent
	}
	// It rounds down, so that a ratio that misses its goal never reads as the goal.
	const slack = 1e-9 // For the error in a ratio such as 1.15.
	scale := math.Pow(10, max(0, 2-math.Floor(math.Log10(ratio))))
	return strconv.FormatFloat(math.Floor(ratio*scale+slack)/scale, 'f', -1, 64) + "×"
}

const consoleFormat = "%-17s %11s %11s %7s %15s  %-4s %s"

var consoleHeading = fmt.Sprintf(consoleFormat, "", "Leveret", "RabbitMQ", "Ratio", "Goal", "Met", "Leveret's runs")

func consoleLine(m metric, f figures) string {
	var runs []string
	for _, run := range f.Leveret.Runs {
		runs = append(runs, m.unit.format(run))
	}
	note := strings.Join(runs, " / ")
	if len(f.Syncs) > 0 {
		note += "; the disk syncs " + perSecond.format(median(f.Syncs)) + "/s"
	}
	v := judge(m, f)
	return fmt.Sprintf(consoleFormat, m.name, v.leveret, v.rabbitMQ, v.ratio, v.goal, v.met, note)
}

// markdown is what goes between the markers of the page.
func (r *record) markdown() string {
	var b strings.Builder
	section := func(heading string, keep func(metric) bool, label func(metric) string) {
		for i, m := range r.measured(keep) {
			if i == 0 {
				b.WriteString("\n" + heading)
			}
			v := judge(m, r.Figures[m.name])
			fmt.Fprintf(&b, "| %s | %s | %s | %s | %s | %s |\n", label(m), v.leveret, v.rabbitMQ, v.ratio, v.goal, v.met)
		}
	}
	fmt.Fprintf(&b, "\n![The rates of Leveret and RabbitMQ on each workload](%s)\n", chartFile)
	section("| Workload | Shape | Leveret /s | RabbitMQ /s | Ratio | Goal | Met |\n|---|---|--:|--:|--:|--:|---|\n",
		metric.isRate, func(m metric) string { return "`" + m.name + "` | " + m.about })
	section("| Less is better | Leveret | RabbitMQ | Ratio | Goal | Met |\n|---|--:|--:|--:|--:|---|\n",
		func(m metric) bool { return !m.isRate() }, func(m metric) string { return m.about })

	fmt.Fprintf(&b, "\nMeasured on %v. Versions: Leveret %s; RabbitMQ %s. Dates: %s.\n", r.Machine,
		r.distinct(func(f figures) string { return f.Leveret.Version }),
		r.distinct(func(f figures) string { return f.RabbitMQ.Version }),
		r.distinct(func(f figures) string { return f.Date }))
	fmt.Fprintf(&b, "Each figure is the median of its runs, which [%s](%[1]s) lists. Memory is anonymous resident memory.\n", recordFile)
	var syncs []float64
	for _, f := range r.Figures {
		syncs = append(syncs, f.Syncs...)
	}
	if len(syncs) > 0 {
		fmt.Fprintf(&b, "A bare loop writes and syncs %s times a second on this disk. A goal marked \"disk\" is nine tenths of what that allows.\n",
			perSecond.format(median(syncs)))
	}
	return b.String() + "\n"
}

// distinct lists the values that a field has among the figures.
func (r *record) distinct(field func(figures) string) string {
	var values []string
	for _, f := range r.Figures {
		if value := field(f); value != "" {
			values = append(values, value)
		}
	}
	if len(values) == 0 {
		return absent
	}
	slices.Sort(values)
	return strings.Join(slices.Compact(values), ", ")
}

package soak_test

import (
	"bytes"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"testing"
	"text/tabwriter"
	"time"

	"github.com/prometheus/common/expfmt"
	"github.com/prometheus/common/model"

	bt "github.com/leveret-mq/leveret/internal/brokertest"
)

const mib = 1 << 20

// sample is what the broker uses at one moment.
type sample struct {
	at                                                     time.Duration
	resident, heap, objects, goroutines, descriptors, disk float64
	budget, cpu                                            float64
	messages, queues, connections                          float64
}

const lowest, median = 0, 0.5

// gauges are what must stay level. One may rise by a tenth, and its slack.
var gauges = []struct {
	name  string
	of    func(sample) float64
	slack float64
	// slow says that it takes some full cycles to settle.
	slow bool
	// quantile picks the value that stands for a part of the run.
	quantile float64
}{
	{"resident MiB", func(s sample) float64 { return s.resident / mib }, 8, true, median},
	{"heap MiB", func(s sample) float64 { return s.heap / mib }, 4, true, median},
	// Except just after a collection, nine objects in ten are garbage, which would hide a leak.
	{"heap objects", func(s sample) float64 { return s.objects }, 5000, true, lowest},
	{"budget MiB", func(s sample) float64 { return s.budget / mib }, 4, true, median},
	{"goroutines", func(s sample) float64 { return s.goroutines }, 8, false, median},
	{"descriptors", func(s sample) float64 { return s.descriptors }, 4, false, median},
	{"disk MiB", func(s sample) float64 { return s.disk / mib }, 64, true, median},
}

func (l *life) sample() sample {
	l.t.Helper()
	text, err := bt.Request(l.httpAddr, http.MethodGet, "/metrics", "")
	bt.Must(l.t, err)
	parser := expfmt.NewTextParser(model.UTF8Validation)
	families, err := parser.TextToMetricFamilies(bytes.NewReader(text))
	bt.Must(l.t, err)
	sum := func(names ...string) (total float64) {
		for _, name := range names {
			if families[name] == nil && (runtime.GOOS == "linux" || !strings.HasPrefix(name, "rabbitmq_process")) {
				l.t.Fatalf("there is no metric %s", name)
			}
			for _, m := range families[name].GetMetric() {
				total += m.GetGauge().GetValue() + m.GetCounter().GetValue()
			}
		}
		return total
	}
	return sample{
		at: time.Since(l.began), resident: sum("rabbitmq_process_resident_memory_bytes"), cpu: sum("rabbitmq_process_cpu_seconds_total"),
		heap: sum("go_memstats_heap_alloc_bytes"), objects: sum("go_memstats_heap_objects"), budget: sum("leveret_memory_used_bytes"),
		goroutines: sum("go_goroutines"), descriptors: sum("rabbitmq_process_open_fds"), disk: l.diskUsed(),
		messages: sum("rabbitmq_queue_messages", "leveret_lost_messages", "leveret_delayed_messages", "leveret_retrying_messages"),
		queues:   sum("rabbitmq_queues"), connections: sum("rabbitmq_connections"),
	}
}

func (s *soak) diskUsed() (size float64) {
	bt.Must(s.t, filepath.WalkDir(s.dir, func(_ string, entry fs.DirEntry, err error) error {
		var info fs.FileInfo
		if err == nil {
			info, err = entry.Info()
		}
		if err == nil {
			size += float64(info.Size())
		} else if errors.Is(err, fs.ErrNotExist) {
			return nil
		}
		return err
	}))
	return size
}

// watch samples the broker for that long.
func (l *life) watch(length time.Duration) (samples []sample) {
	for end := time.Now().Add(length); time.Now().Before(end) || len(samples) < parts; l.wantNoFindings() {
		time.Sleep(min(length/(4*parts), time.Second))
		samples = append(samples, l.sample())
	}
	return samples
}

// wantIdleAgain checks that clients who have left, and their messages, leave nothing behind.
func (l *life) wantIdleAgain(before sample) {
	l.t.Helper()
	queues := 0.0
	for _, f := range l.flows {
		if queues += float64(len(f.sinks)); f.through != nil {
			queues++
		}
	}
	const spare = 4 // for files and workers that come and go
	var now sample
	bt.Eventually(l.t, "what is left over", func() string {
		if now = l.sample(); now.connections > 0 || now.queues != queues || now.goroutines > before.goroutines+spare ||
			now.descriptors > before.descriptors+spare || now.budget > mib || now.disk > idleDisk {
			return fmt.Sprintf("%+v, against %+v at the start", now, before)
		}
		return "nothing"
	}, "nothing")
	l.t.Logf("emptied: %.0f goroutines, %.0f descriptors, %.0f MiB of disk", now.goroutines, now.descriptors, now.disk/mib)
}

// idleDisk allows for the journal files that are kept for reuse.
const idleDisk = 256 * mib

// parts is how many the long life is cut into. The first is for warming up.
const parts = 6

// wantLevel prints the level of each gauge in each part, and compares the last with the second.
func wantLevel(t *testing.T, samples []sample, cycle time.Duration) {
	t.Helper()
	part := func(i int) []sample { return samples[i*len(samples)/parts : (i+1)*len(samples)/parts] }
	first, last := samples[0], samples[len(samples)-1]
	settled := cycle == time.Minute && last.at-first.at >= 2*parts*cycle

	var text strings.Builder
	w := tabwriter.NewWriter(&text, 0, 0, 2, ' ', tabwriter.AlignRight)
	fmt.Fprint(w, "from\t")
	for i := range parts {
		fmt.Fprint(w, part(i)[0].at.Round(time.Second), "\t")
	}
	fmt.Fprint(w, "peak\t\n")
	for _, g := range gauges {
		var levels [parts]float64
		peak := 0.0
		fmt.Fprint(w, g.name, "\t")
		for i := range parts {
			var values []float64
			for _, s := range part(i) {
				values = append(values, g.of(s))
			}
			slices.Sort(values)
			levels[i], peak = values[int(g.quantile*float64(len(values)))], max(peak, values[len(values)-1])
			fmt.Fprintf(w, "%.0f\t", levels[i])
		}
		fmt.Fprintf(w, "%.0f\t\n", peak)
		// A leak never gives back, so it shows in both of the last two parts.
		if early, late := levels[1], min(levels[parts-2], levels[parts-1]); (settled || !g.slow) && late > early*1.1+g.slack {
			t.Errorf("%s rose from %.0f to %.0f", g.name, early, late)
		}
	}
	bt.Must(t, w.Flush())
	t.Logf("levels over the long life, in which the broker used %.0f %% of a core:\n%s", 100*(last.cpu-first.cpu)/(last.at-first.at).Seconds(), &text)
}

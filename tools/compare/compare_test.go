package main

import (
	"encoding/xml"
	"io"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func runs(leveret, rabbitMQ []float64, syncs ...float64) figures {
	return figures{Leveret: series{Runs: leveret}, RabbitMQ: series{Runs: rabbitMQ}, Syncs: syncs}
}

func TestMediansAreJudgedAgainstTheirGoals(t *testing.T) {
	type n = []float64
	for name, test := range map[string]struct {
		metric  metric
		figures figures
		want    verdict
	}{
		"met":         {metric{times: 40}, runs(n{9e6, 1, 4.123e6}, n{1e5}), verdict{"4,120,000", "100,000", "41.2×", "40×", "yes"}},
		"just missed": {metric{times: 1.15}, runs(n{11499}, n{10000}), verdict{"11,500", "10,000", "1.14×", "1.15×", "no"}},
		"no peer":     {metric{times: 2}, runs(n{10}, nil), verdict{"10", absent, absent, "2×", absent}},
		"slow disk":   {metric{times: 3.6, syncs: 2}, runs(n{460}, n{400}, 1000), verdict{"460", "400", "1.15×", "450/s (disk)", "yes"}},
		"fast disk":   {metric{times: 2.6, syncs: 1}, runs(n{5900}, n{3000}, 6000), verdict{"5,900", "3,000", "1.96×", "2.6×", "no"}},
		"over limit":  {metric{unit: inBytes, limit: 2 * kib}, runs(n{3 * kib}, nil), verdict{"3 KiB", absent, absent, "2 KiB", "no"}},
		"latency":     {metric{unit: inNanoseconds, times: 2}, runs(n{1e6}, n{3e6}), verdict{"1 ms", "3 ms", "3×", "2×", "yes"}},
	} {
		if got := judge(test.metric, test.figures); got != test.want {
			t.Errorf("%s: %v, want %v", name, got, test.want)
		}
	}
}

func TestWritingARowKeepsTheOtherRowsAndTheProse(t *testing.T) {
	dir, here := t.TempDir(), machine{CPU: "A <&> B", Cores: 2}
	read := func(name string) string {
		text, err := os.ReadFile(filepath.Join(dir, name))
		if err != nil {
			t.Fatal(err)
		}
		return string(text)
	}
	if err := os.WriteFile(filepath.Join(dir, pageFile), []byte("above\n"+beginMarker+"\nstale\n"+endMarker+"\nbelow\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	for i, name := range []string{"small", "acked", "small"} {
		r, err := loadRecord(dir, here, false)
		if err != nil {
			t.Fatal(err)
		}
		r.Figures[name] = runs([]float64{float64(111 * (i + 1))}, []float64{1})
		if err := r.write(dir); err != nil {
			t.Fatal(err)
		}
	}
	page := read(pageFile)
	if !strings.HasPrefix(page, "above\n") || !strings.HasSuffix(page, "\nbelow\n") || strings.Contains(page, "stale") {
		t.Errorf("the prose has changed:\n%s", page)
	}
	for _, text := range []string{page, read(chartFile)} {
		if strings.Contains(text, "111×") || !strings.Contains(text, "222×") || !strings.Contains(text, "333×") {
			t.Errorf("the rows are not the latest:\n%s", text)
		}
	}
	if err := xml.Unmarshal([]byte(read(chartFile)), new(struct{})); err != nil {
		t.Errorf("the chart: %v", err)
	}
	if _, err := loadRecord(dir, machine{CPU: "C"}, false); err == nil || !strings.Contains(err.Error(), "another machine") {
		t.Errorf("mixing two machines' figures gives %v", err)
	}
}

func TestARunThatCouldMisleadIsRefusedAtOnce(t *testing.T) {
	for want, o := range map[string]options{
		"conda-forge rabbitmq-server": {Runs: 1},
		"--write publishes":           {Runs: 1, OnlyLeveret: true, Write: true},
		"needs --rabbitmq-restart":    {Runs: 1, RabbitMQ: "amqp://", RabbitMQPIDFile: "pid"},
		`no row is named "smal"`:      {Runs: 1, OnlyLeveret: true, Rows: []string{"smal"}},
	} {
		if err := o.run(t.Context(), io.Discard); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%+v gives %v, want %q", o, err, want)
		}
	}
}

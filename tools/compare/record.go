package main

import (
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

const (
	recordFile = "performance.json"
	pageFile   = "performance.md"
	chartFile  = "performance.svg"

	beginMarker = "<!-- compare:begin -->"
	endMarker   = "<!-- compare:end -->"
)

// A record is the raw figures that the page and the chart are drawn from.
type record struct {
	Machine machine            `json:"machine"`
	Figures map[string]figures `json:"figures"` // By the name of the metric.
}

// figures are the runs of one metric, all taken together.
type figures struct {
	Date     string    `json:"date"`
	Leveret  series    `json:"leveret"`
	RabbitMQ series    `json:"rabbitmq,omitzero"`
	Syncs    []float64 `json:"syncs,omitempty"` // A second, of a bare loop before each Leveret run.
}

// A series is in the unit of its metric: a second, bytes or nanoseconds.
type series struct {
	Version string    `json:"version"`
	Runs    []float64 `json:"runs"`
}

// median is NaN for no runs.
func median(runs []float64) float64 {
	if len(runs) == 0 {
		return math.NaN()
	}
	sorted := slices.Sorted(slices.Values(runs))
	return (sorted[len(sorted)/2] + sorted[(len(sorted)-1)/2]) / 2
}

func rounded(runs []float64) []float64 {
	for i := range runs {
		runs[i] = math.Round(runs[i])
	}
	return runs
}

func newRecord(m machine) *record { return &record{Machine: m, Figures: map[string]figures{}} }

// loadRecord returns the saved figures, or none if afresh is set. It fails now,
// rather than after the runs, if the page could not be written.
func loadRecord(dir string, m machine, afresh bool) (*record, error) {
	if _, _, err := splitPage(dir); err != nil {
		return nil, err
	}
	r, path := newRecord(m), filepath.Join(dir, recordFile)
	text, err := os.ReadFile(path)
	if afresh || errors.Is(err, fs.ErrNotExist) {
		return r, nil
	}
	if err == nil {
		err = json.Unmarshal(text, r)
	}
	if err != nil {
		return nil, fmt.Errorf("%s: %w", path, err)
	}
	if !r.Machine.sameHardware(m) {
		return nil, fmt.Errorf("%s is of another machine (%v): measure every row with --write first", path, r.Machine)
	}
	r.Machine = m
	return r, nil
}

// splitPage returns the page up to its first marker and from its second.
func splitPage(dir string) (before, after string, err error) {
	path := filepath.Join(dir, pageFile)
	text, err := os.ReadFile(path)
	if err != nil {
		if _, dirErr := os.Stat(dir); dirErr == nil && errors.Is(err, fs.ErrNotExist) {
			return "# Performance\n\n" + beginMarker, endMarker + "\n", nil
		}
		return "", "", err
	}
	before, rest, _ := strings.Cut(string(text), beginMarker)
	_, after, found := strings.Cut(rest, endMarker)
	if !found {
		return "", "", fmt.Errorf("%s has no place for the table: add the lines %s and %s", path, beginMarker, endMarker)
	}
	return before + beginMarker, endMarker + after, nil
}

func (r *record) write(dir string) error {
	before, after, err := splitPage(dir)
	if err != nil {
		return err
	}
	raw, err := json.MarshalIndent(r, "", "  ")
	if err != nil {
		return err
	}
	write := func(name, text string) error { return os.WriteFile(filepath.Join(dir, name), []byte(text), 0o644) }
	return errors.Join(
		write(recordFile, string(raw)+"\n"),
		write(pageFile, before+"\n"+r.markdown()+after),
		write(chartFile, r.chart()),
	)
}

// measured returns the metrics that have figures, in the table's order.
func (r *record) measured(keep func(metric) bool) (metrics []metric) {
	for _, row := range table() {
		for _, m := range row.metrics {
			if _, ok := r.Figures[m.name]; ok && keep(m) {
				metrics = append(metrics, m)
			}
		}
	}
	return metrics
}

package main

import (
	"context"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/perf"
	"github.com/leveret-mq/leveret/internal/perf/client"
)

// A comparison runs rows on both brokers.
type comparison struct {
	*options
	scratch  string // Removed at the end.
	binary   string
	revision string
	machine  machine
}

func newComparison(ctx context.Context, o *options) (c *comparison, err error) {
	c = &comparison{options: o, binary: o.Leveret}
	if c.machine, err = thisMachine(); err != nil {
		return nil, err
	}
	if o.RabbitMQ != "" {
		if _, err := client.ParseURI(o.RabbitMQ); err != nil {
			return nil, fmt.Errorf("--rabbitmq: %w", err)
		}
		if o.RabbitMQRestart == "" {
			if err := connect(ctx, o.RabbitMQ); err != nil {
				return nil, fmt.Errorf("%w\n\n%s", err, gettingRabbitMQ)
			}
		}
	}
	if c.scratch, err = os.MkdirTemp(o.Scratch, "leveret-compare-"); err != nil {
		return nil, err
	}
	if c.binary == "" {
		c.binary = filepath.Join(c.scratch, "leveret")
		build := exec.CommandContext(ctx, "go", "build", "-o", c.binary, "github.com/leveret-mq/leveret/cmd/leveret")
		if output, err := build.CombinedOutput(); err != nil {
			os.RemoveAll(c.scratch)
			return nil, fmt.Errorf("build leveret: %w\n%s", err, output)
		}
		// Outside a git checkout the version that the broker gives has to do.
		revision, _ := exec.CommandContext(ctx, "git", "rev-parse", "--short", "HEAD").Output()
		c.revision = strings.TrimSpace(string(revision))
	}
	return c, nil
}

// measure returns the figures of each metric of a row.
func (c *comparison) measure(ctx context.Context, r row) (map[string]figures, error) {
	var rabbit, leveret []trial
	var disk []float64
	if !c.OnlyLeveret && !r.leveretOnce {
		var err error
		if rabbit, err = c.rabbitTrials(ctx, r); err != nil {
			return nil, fmt.Errorf("on RabbitMQ: %w", err)
		}
	}
	for len(leveret) == 0 || len(leveret) < c.Runs && !r.leveretOnce {
		if r.metrics[0].syncs > 0 {
			syncs, err := syncRate(c.scratch)
			if err != nil {
				return nil, fmt.Errorf("time the disk: %w", err)
			}
			disk = append(disk, syncs)
		}
		t, err := c.leveretTrial(ctx, r)
		if err != nil {
			return nil, fmt.Errorf("on Leveret: %w", err)
		}
		leveret = append(leveret, t)
	}

	all := map[string]figures{}
	for _, m := range r.metrics {
		f := figures{Date: time.Now().Format(time.DateOnly), Leveret: m.series(leveret), RabbitMQ: m.series(rabbit)}
		if c.revision != "" {
			f.Leveret.Version = strings.TrimSpace(f.Leveret.Version + " (" + c.revision + ")")
		}
		if m.syncs > 0 {
			f.Syncs = rounded(disk)
		}
		all[m.name] = f
	}
	return all, nil
}

func (m metric) series(trials []trial) (s series) {
	for _, t := range trials {
		if t.pid != 0 || !m.fresh {
			s.Version, s.Runs = t.result.Broker.Version, append(s.Runs, m.value(t))
		}
	}
	s.Runs = rounded(s.Runs)
	return s
}

func (c *comparison) leveretTrial(ctx context.Context, r row) (trial, error) {
	broker, err := startLeveret(ctx, c.binary, c.scratch)
	if err != nil {
		return trial{}, err
	}
	t, err := c.try(ctx, r, broker.uri, trial{pid: broker.pid(), start: broker.start})
	if log := broker.stop(); err != nil {
		return t, fmt.Errorf("%w\n%s", err, log)
	}
	return t, nil
}

// rabbitTrials restarts RabbitMQ once, so only the first trial is of a fresh broker.
func (c *comparison) rabbitTrials(ctx context.Context, r row) (trials []trial, err error) {
	runs := c.Runs
	if !slices.ContainsFunc(r.metrics, func(m metric) bool { return !m.fresh }) {
		if runs = 1; c.RabbitMQPIDFile == "" {
			return nil, nil
		}
	}
	var next trial
	if c.RabbitMQRestart != "" {
		if next, err = c.restartRabbitMQ(ctx); err != nil {
			return nil, err
		}
	}
	for range runs {
		t, err := c.try(ctx, r, c.RabbitMQ, next)
		if err != nil {
			return nil, err
		}
		trials, next = append(trials, t), trial{}
	}
	return trials, nil
}

// try completes a trial on the broker at uri.
func (c *comparison) try(ctx context.Context, r row, uri string, t trial) (_ trial, err error) {
	w := *r.workload
	if c.Duration > 0 && !w.Kind.Holds() {
		w.Warmup, w.Duration = c.Duration/4, c.Duration
	}
	t.result, err = perf.Run(ctx, w, perf.Options{URI: uri, BrokerPID: t.pid})
	if err == nil && w.Rate > 0 && (t.result.Unsent > 0 || t.result.ConfirmLatency == nil) {
		err = fmt.Errorf("it did not keep up with %d messages a second, so its latency is unknown", w.Rate)
	}
	return t, err
}

// connect opens a connection and closes it.
func connect(ctx context.Context, uri string) error {
	endpoint, err := client.ParseURI(uri)
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(ctx, perf.DefaultTimeout)
	defer cancel()
	conn, err := endpoint.Dial(ctx, client.Options{})
	if err != nil {
		return err
	}
	return conn.Close()
}

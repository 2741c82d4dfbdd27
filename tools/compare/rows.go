package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/leveret-mq/leveret/internal/perf"
)

// A row is something to run, and the figures that come of it.
type row struct {
	name     string
	workload *perf.Workload
	metrics  []metric

	// leveretOnce marks a row too long to repeat, or to ask of RabbitMQ.
	leveretOnce bool
}

// A trial is one run of a row on one broker.
type trial struct {
	result *perf.Result
	pid    int           // Set if the broker is fresh and its process is known.
	start  time.Duration // With pid: from the start of the process to the first connection.
}

// A metric is one line of the table.
type metric struct {
	name  string
	about string
	unit  unit
	value func(trial) float64

	// The goal is one of these two.
	times float64 // So many times better than RabbitMQ.
	limit float64 // No more than this.

	// syncs, if set, is how often each operation must wait for the disk.
	syncs float64
	// fresh is set if the figure needs trial.pid.
	fresh bool
}

type unit int

const (
	perSecond unit = iota
	inBytes
	inNanoseconds
)

const (
	kib = 1 << 10
	mib = 1 << 20
)

func table() []row {
	memory := func(name, about string, limit float64, value func(trial) float64) metric {
		return metric{name: name, about: about, unit: inBytes, limit: limit, value: value, fresh: true}
	}
	each := func(t trial) float64 { return t.result.MemoryEach() }
	loaded := func(t trial) float64 { return float64(t.result.Memory.Loaded) }

	oneByOne, queues, backlog := rate("one-by-one", 2.6), rate("queues", 3.6), rate("backlog", 21)
	oneByOne.metrics[0].syncs, queues.metrics[0].syncs = 1, 2
	queues.metrics = append(queues.metrics, memory("queue-memory", "Memory for each of 5,000 empty bound queues", 2*kib, each))
	backlog.metrics = append(backlog.metrics, memory("backlog-memory", "Memory with a backlog of 2 million messages", 64*mib, loaded))

	tenfold, paced, quiet := preset("backlog"), preset("safe"), preset("idle")
	tenfold.Count *= 10
	paced.Rate = 15_000
	quiet.Count = 1

	return []row{
		rate("small", 40), rate("acked", 22), rate("safe", 18), rate("safe-wide", 16), oneByOne,
		rate("fanout", 35), rate("topic", 60), rate("headers", 400), rate("priority", 40), rate("dead-letter", 75),
		rate("large", 1.15), rate("tx", 5), rate("get", 4), rate("round-trip", 4),
		rate("queue-churn", 35), rate("connect", 6.2), queues, backlog,
		{name: "backlog-tenfold", workload: tenfold, leveretOnce: true, metrics: []metric{
			memory("tenfold-memory", "Memory with a backlog of 20 million messages", 64*mib, loaded),
		}},
		{name: "idle", workload: preset("idle"), metrics: []metric{
			memory("connection-memory", "Memory for each of 5,000 idle connections with a channel", 24*kib, each),
		}},
		{name: "start", workload: quiet, metrics: []metric{
			memory("idle-memory", "Memory when idle", 10*mib, loaded),
			{
				name: "start", about: "Start to first connection, empty",
				unit: inNanoseconds, limit: float64(50 * time.Millisecond), fresh: true,
				value: func(t trial) float64 { return float64(t.start) },
			},
		}},
		{name: "latency", workload: paced, metrics: []metric{{
			name: "latency", about: "99th percentile from publish to confirm, `safe` at 15,000 a second",
			unit: inNanoseconds, times: 2,
			value: func(t trial) float64 { return float64(t.result.ConfirmLatency.P99) },
		}}},
	}
}

func preset(name string) *perf.Workload {
	w, err := perf.Lookup(name)
	if err != nil {
		panic(err)
	}
	return &w
}

// rate is the row of a workload whose goal is a multiple of RabbitMQ's rate.
func rate(name string, times float64) row {
	w := preset(name)
	return row{name: name, workload: w, metrics: []metric{{
		name: name, about: w.About, times: times,
		value: func(t trial) float64 { return t.result.Rate },
	}}}
}

func rowNames() (names []string) {
	for _, r := range table() {
		names = append(names, r.name)
	}
	return names
}

func selectRows(names []string) (rows []row, err error) {
	all := table()
	if len(names) == 0 {
		return all, nil
	}
	for _, name := range names {
		i := slices.Index(rowNames(), name)
		if i < 0 {
			return nil, fmt.Errorf("no row is named %q: choose from %s", name, strings.Join(rowNames(), ", "))
		}
		rows = append(rows, all[i])
	}
	return rows, nil
}

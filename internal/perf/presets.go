package perf

import "time"

// Presets returns the named workloads. The caller may change them.
func Presets() []Workload {
	size := func(n int) option { return func(w *Workload) { w.Size = n } }
	count := func(n int) option { return func(w *Workload) { w.Count = n } }
	confirm := func(n int) option { return func(w *Workload) { w.Confirm = n } }
	route := func(exchange string, bindings int) option {
		return func(w *Workload) { w.Exchange, w.Bindings, w.Queues = exchange, bindings, 10 }
	}
	persistent := func(w *Workload) { w.Persistent = true }
	acked := func(w *Workload) { w.Ack, w.Prefetch = AckEach, 1000 }
	safe := func(w *Workload) { w.apply(size(1024), persistent, confirm(5000), acked) }
	wide := func(w *Workload) { w.Publishers, w.Queues, w.Confirm = 100, 100, 50 }
	quorum := func(w *Workload) { w.QueueArgs = map[string]any{"x-queue-type": "quorum"} }
	hold := func(w *Workload) { w.Hold = time.Second }

	return []Workload{
		preset("small", KindStream, "16 B", size(16)),
		preset("acked", KindStream, "1 KiB, acked", size(1024), acked),
		preset("safe", KindStream, "1 KiB, persistent, 5,000 unconfirmed, acked", safe),
		preset("safe-wide", KindStream, "100 separate safe flows, 50 unconfirmed each", safe, wide),
		preset("one-by-one", KindStream, "safe, waiting for each confirm", safe, confirm(1)),
		preset("fanout", KindStream, "256 B to 10 queues", route(fanout, 0)),
		preset("topic", KindStream, "256 B, 10,000 wildcard bindings over 10 queues", route(topic, 10_000)),
		preset("headers", KindStream, "256 B, 1,000 bindings on two headers over 10 queues", route(headers, 1000)),
		preset("priority", KindStream, "256 B, 10 levels, acked", acked, func(w *Workload) { w.Priorities = 10 }),
		preset("dead-letter", KindStream, "256 B, through a queue with a 10 ms TTL",
			func(w *Workload) { w.Delay = 10 * time.Millisecond }),
		preset("large", KindStream, "1 MiB", size(1<<20)),
		preset("tx", KindStream, "100 persistent messages of 1 KiB per commit, no consumer", size(1024), persistent,
			func(w *Workload) { w.Commit, w.Consumers = 100, 0 }),
		preset("get", KindGet, "basic.get from a full queue, 16 B, one at a time", size(16)),
		preset("round-trip", KindStream, "256 B, the next sent when the last has arrived",
			func(w *Workload) { w.Window = 1 }),
		preset("queue-churn", KindChurn, "Declare an exclusive queue, bind it, delete it"),
		preset("connect", KindConnect, "Connect, open a channel, close"),
		preset("backlog", KindBacklog, "Fill with 2 million persistent messages of 256 B, then drain",
			count(2_000_000), persistent, confirm(5000)),
		preset("queues", KindQueues, "Declare and bind 5,000 durable queues, one at a time", count(5000), hold),
		preset("idle", KindIdle, "Hold 5,000 idle connections, each with a channel", count(5000), hold),
		preset("safe-quorum", KindStream, "safe, on a quorum queue", safe, quorum),
		preset("wide-quorum", KindStream, "safe-wide, on quorum queues", safe, wide, quorum),
		preset("custom", KindStream, "256 B: a plain start for a shape of your own"),
	}
}

type option func(*Workload)

func (w *Workload) apply(options ...option) {
	for _, o := range options {
		o(w)
	}
}

// preset starts from one publisher of transient messages, one durable queue
// behind a direct exchange and one auto-ack consumer.
func preset(name string, kind Kind, about string, options ...option) Workload {
	w := Workload{Name: name, About: about, Kind: kind}
	if !kind.Holds() {
		w.Warmup, w.Duration = time.Second, 4*time.Second
	}
	if kind.Sends() {
		w.Shape = Shape{Publishers: 1, Consumers: 1, Queues: 1, Channels: 1, Exchange: direct, Size: 256, Ack: AckAuto}
	}
	w.apply(options...)
	return w
}

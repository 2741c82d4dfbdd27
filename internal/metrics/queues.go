package metrics

import (
	"iter"
	"slices"
	"sync"

	"github.com/prometheus/client_golang/prometheus"
	dto "github.com/prometheus/client_model/go"

	"github.com/leveret-mq/leveret/internal/queue"
	"github.com/leveret-mq/leveret/internal/stats"
	"github.com/leveret-mq/leveret/internal/topology"
)

// aggregatedQueues is the most queues that have series at /metrics, so that its
// cost, here and in Prometheus, does not grow with the node.
const aggregatedQueues = 500

// series is one count of a queue. Its name follows a prefix that ends in "queue_".
type series struct {
	name, help string
	kind       prometheus.ValueType
	inRabbitMQ bool
	read       func(*queue.Stats) float64
}

func queueSeries() []series {
	const gauge, counter = prometheus.GaugeValue, prometheus.CounterValue
	type counts = *queue.Stats
	return []series{
		{"messages", "Messages, ready or unacked", gauge, true, func(s counts) float64 { return float64(s.Ready + s.Unacked) }},
		{"messages_ready", "Messages that await a consumer", gauge, true, func(s counts) float64 { return float64(s.Ready) }},
		{"messages_unacked", "Messages that await an ack", gauge, true, func(s counts) float64 { return float64(s.Unacked) }},
		{"messages_bytes", "Bytes of the bodies of messages", gauge, true, func(s counts) float64 { return float64(s.Bytes) }},
		{"consumers", "Consumers", gauge, true, func(s counts) float64 { return float64(s.Consumers) }},
		{"process_memory_bytes", "Memory that messages hold", gauge, true, func(s counts) float64 { return float64(s.Resident) }},
		{"messages_published_total", "Messages that entered", counter, true, func(s counts) float64 { return float64(s.Published) }},
		{"messages_delivered_ack_total", "Deliveries that needed an ack", counter, true, func(s counts) float64 { return float64(s.DeliveredAck) }},
		{"messages_delivered_total", "Deliveries that needed no ack", counter, true, func(s counts) float64 { return float64(s.DeliveredNoAck) }},
		{"get_ack_total", "Gets that needed an ack", counter, true, func(s counts) float64 { return float64(s.GotAck) }},
		{"get_total", "Gets that needed no ack", counter, true, func(s counts) float64 { return float64(s.GotNoAck) }},
		{"messages_redelivered_total", "Messages given to clients again", counter, true, func(s counts) float64 { return float64(s.Redelivered) }},
		{"messages_acked_total", "Messages acked", counter, true, func(s counts) float64 { return float64(s.Acked) }},
		{"disk_bytes", "Disk that messages take", gauge, false, func(s counts) float64 { return float64(s.Disk) }},
		{"messages_died_total", "Messages rejected, expired or pushed past a limit", counter, false, func(s counts) float64 { return float64(s.Died) }},
		{"messages_refused_total", "Messages turned away for lack of room", counter, false, func(s counts) float64 { return float64(s.Refused) }},
		{"messages_duplicate_total", "Messages not stored for being duplicates", counter, false, func(s counts) float64 { return float64(s.Duplicates) }},
		{"received_bytes_total", "Network bytes of messages and acks", counter, false, func(s counts) float64 { return float64(s.BytesIn) }},
		{"sent_bytes_total", "Network bytes of deliveries", counter, false, func(s counts) float64 { return float64(s.BytesOut) }},
	}
}

// queueTable is the queues of one answer, as they were at its start.
//
// It goes past the registry, which would hold every series of every queue at
// once: a gigabyte for a hundred thousand queues. Here each has one row, which
// every family uses in turn.
type queueTable struct {
	prefix  string
	rows    []row
	omitted *int // how many have no row, if there is a bound
}

type row struct {
	stats   queue.Stats
	value   float64
	metric  dto.Metric
	gauge   dto.Gauge
	counter dto.Counter
}

func (h *Handler) queues(e endpoint, vhosts []string) (t queueTable) {
	var queues []*topology.Queue
	switch e {
	case aggregated:
		var omitted int
		queues, omitted = h.oldest.get(h.Broker.Topology())
		t.prefix, t.omitted = "leveret_queue_", &omitted
	case perObject:
		t.prefix, queues = "rabbitmq_queue_", queuesOf(h.Broker.Topology(), vhosts)
	case detailed:
		t.prefix, queues = "rabbitmq_detailed_queue_", queuesOf(h.Broker.Topology(), vhosts)
	}
	if h.Broker.Cluster() != nil {
		// Each queue is in the answer of the one node that serves it.
		queues = slices.DeleteFunc(slices.Clone(queues), func(q *topology.Queue) bool { return !q.ServedHere() })
		if t.omitted != nil && *t.omitted > 0 {
			*t.omitted = max(h.Stats.Share().Queues-len(queues), 0)
		}
	}
	t.rows = make([]row, len(queues))
	vhostKey, queueKey, vhostLabels := new("vhost"), new("queue"), map[*topology.VHost]*dto.LabelPair{}
	for i, q := range queues {
		if vhostLabels[q.VHost] == nil {
			vhostLabels[q.VHost] = &dto.LabelPair{Name: vhostKey, Value: new(labelValue(q.VHost.Name))}
		}
		r := &t.rows[i]
		r.stats, r.gauge.Value, r.counter.Value = q.Local().Stats(), &r.value, &r.value
		r.metric.Label = []*dto.LabelPair{vhostLabels[q.VHost], {Name: queueKey, Value: new(labelValue(q.Name))}}
		r.metric.Gauge, r.metric.Counter = &r.gauge, &r.counter // the family's type chooses
	}
	return t
}

// families yields the table's families, each valid until the next.
func (t queueTable) families() iter.Seq[*dto.MetricFamily] {
	return func(yield func(*dto.MetricFamily) bool) {
		if t.omitted != nil && !yield(gaugeFamily("leveret_queues_omitted", "Queues that have no series of their own at this path", float64(*t.omitted))) {
			return
		}
		metrics := make([]*dto.Metric, len(t.rows))
		for _, s := range queueSeries() {
			for i := range t.rows {
				r := &t.rows[i]
				r.value, metrics[i] = s.read(&r.stats), &r.metric
			}
			if len(metrics) == 0 || !yield(newFamily(t.prefix+s.name, s.help, s.kind, metrics...)) {
				return
			}
		}
	}
}

func newFamily(name, help string, kind prometheus.ValueType, metrics ...*dto.Metric) *dto.MetricFamily {
	return &dto.MetricFamily{Name: &name, Help: new(help + "."), Type: kind.ToDTO(), Metric: metrics}
}

func gaugeFamily(name, help string, value float64) *dto.MetricFamily {
	return newFamily(name, help, prometheus.GaugeValue, &dto.Metric{Gauge: &dto.Gauge{Value: &value}})
}

// queuesOf returns the queues of the named vhosts, or of all.
func queuesOf(t *topology.Topology, vhosts []string) (queues []*topology.Queue) {
	for v := range t.VHosts() {
		if len(vhosts) == 0 || slices.Contains(vhosts, v.Name) {
			queues = slices.AppendSeq(queues, v.Queues())
		}
	}
	return queues
}

// oldest is the queues that have series at /metrics. The oldest are the steadiest
// choice: one that is in stays in for life. Exclusive queues are left out, since
// each connection would add series that never come back.
type oldest struct {
	mu      sync.Mutex
	version uint64
	queues  []*topology.Queue // nil until the first scrape
	omitted int
}

func (o *oldest) get(t *topology.Topology) ([]*topology.Queue, int) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if version := t.Version(); o.queues == nil || version != o.version {
		all := queuesOf(t, nil)
		count := len(all)
		all = slices.DeleteFunc(all, func(q *topology.Queue) bool { return q.Exclusive })
		ids := make([]float64, len(all))
		for i, q := range all {
			ids[i] = float64(q.ID())
		}
		o.version, o.queues = version, []*topology.Queue{}
		for _, i := range stats.Rank(ids, false, aggregatedQueues) {
			o.queues = append(o.queues, all[i])
		}
		o.omitted = count - len(o.queues)
	}
	return o.queues, o.omitted
}
